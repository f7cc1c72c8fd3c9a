import hashlib
import re
import subprocess
import tomllib

import numpy as np
import pytest
from packaging.requirements import Requirement

from c3nn.errors import InputError
from c3nn.project import init
from c3nn.provenance import record
from workflow.projects import REPOSITORY


def test_init_lays_out_the_workflow_and_can_be_repeated(tmp_path):
    folder = tmp_path / "my étude"
    init(folder)
    (folder / "Snakefile").unlink()
    init(folder)
    for name in ("Snakefile", "config/scales/smoke.yaml", "slurm/config.yaml"):
        assert (folder / name).read_bytes() == (REPOSITORY / name).read_bytes()


@pytest.mark.parametrize("name", ["config/config.yaml", "slurm", "workflow"])
def test_init_writes_nothing_where_a_file_is_in_the_way(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=f"{name}: already exists"):
        init(tmp_path)
    assert [file.read_text() for file in tmp_path.rglob("*") if file.is_file()] == ["mine"]


def test_the_pins_satisfy_the_package_and_the_conda_environment_follows_them():
    pins = (REPOSITORY / "envs/requirements.txt").read_bytes()
    versions = dict(re.findall(r"^([\w-]+)==(\S+)$", pins.decode(), re.M))
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    for needed in map(Requirement, project["dependencies"]):
        assert versions[needed.name] in needed.specifier
    assert hashlib.sha256(pins).hexdigest() in (REPOSITORY / "envs/c3nn.post-deploy.sh").read_text()
    assert f"torch=={versions['torch']}" in (REPOSITORY / "envs/escnn.yaml").read_text()


def test_every_rule_declares_what_a_cluster_and_a_rerun_need():
    text = "".join(file.read_text() for file in REPOSITORY.glob("workflow/rules/*.smk"))
    rules = dict(re.findall(r"^rule (\w+):\n((?: .*\n)+)", text, re.M))
    assert rules.keys() == {script.stem for script in REPOSITORY.glob("workflow/scripts/*.py")}
    for name, body in rules.items():
        declared = set(re.findall(r"^    (\w+):", body, re.M))
        assert declared >= {"log", "benchmark", "conda", "threads", "resources"}, name
        assert f'revision=REVISIONS["{name}"]' in body and f'"../scripts/{name}.py"' in body


def test_provenance_finds_the_seeds_versions_and_commit():
    provenance = record({"seed": 1, "maps": {"a": {"seed": 2}}}, "my simulation")
    assert provenance["seeds"] == {"seed": 1, "maps.a.seed": 2}
    assert provenance["source"] == "my simulation"
    assert provenance["versions"]["numpy"] == np.__version__
    if (REPOSITORY / ".git").exists():
        head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=REPOSITORY, text=True)
        assert provenance["commit"].removesuffix("-dirty") == head.strip()
