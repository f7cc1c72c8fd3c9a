import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize(
    ("page", "last_output"),
    [
        ("python.md", "model/model.json"),
        ("tutorial.md", "predictions.csv"),
        ("inference.md", "chain.txt"),
        ("boxes.md", "which_order/report.html"),
    ],
)
def test_the_pages_code_runs(page, last_output, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {}
    text = (DOCS / page).read_text(encoding="utf-8")
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, names)
        else:
            subprocess.run(code, shell=True, check=True)
    assert (tmp_path / last_output).stat().st_size > 0


def test_the_reference_is_that_of_the_docstrings():
    written = runpy.run_path(DOCS / "write_reference.py")["reference"]()
    assert (DOCS / "reference.md").read_text(encoding="utf-8") == written, "run write_reference.py"
