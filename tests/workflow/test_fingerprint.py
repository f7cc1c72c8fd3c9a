import pytest

from c3nn.workflow.fingerprint import fingerprint

FILES = {
    "script.py": "from package.learn import stages\n\nstages.train()\n",
    "package/__init__.py": "",
    "package/learn/__init__.py": "",
    "package/learn/table.txt": "table",
    "package/learn/stages.py": '''"""Stages."""
from math import floor as rounded

import package.report.plots
from . import steps

RATE = 1
UNUSED = 2
print("imported")

def train():
    """Train."""
    from package.core import Model  # a comment
    return rounded(steps.step(Model().width) * RATE)

def draw():
    return package.report.plots.plot()
''',
    "package/learn/steps.py": "def step(x):\n    return x + 3\n\ndef leap(x):\n    return x + 4\n",
    "package/core.py": "from package.base import Model\n",
    "package/base.py": "class Model:\n    width = 5\n",
    "package/report/__init__.py": "",
    "package/report/plots.py": "def plot():\n    return 6\n",
    "package/report/page.html": "page",
}


def digest(folder, old="", new=""):
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text.replace(old, new))
    return fingerprint(folder / "script.py", folder / "package")


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("stages.train()", "stages.train(0)", True),
        ("* RATE", "/ RATE", True),
        ("RATE = 1", "RATE = 0", True),
        ("x + 3", "x + 0", True),
        ("width = 5", "width = 0", True),
        ("floor", "ceil", True),
        ("imported", "loaded", True),
        ("table", "chair", True),
        ("UNUSED = 2", "UNUSED = 0", False),
        ("x + 4", "x + 0", False),
        ("return 6", "return 0", False),
        ("page", "leaf", False),
        ("a comment", "a remark", False),
        ('"""Train."""', '"""Learn."""\n', False),
    ],
)
def test_only_code_that_the_script_reaches_counts(tmp_path, old, new, counts):
    assert any(old in text for text in FILES.values())
    assert (digest(tmp_path / "before") != digest(tmp_path / "after", old, new)) == counts
