import hashlib
import json
import re
import shutil
import subprocess
import tomllib

import numpy as np
import pytest
from packaging.requirements import Requirement

from c3nn.errors import InputError
from c3nn.project import init
from c3nn.provenance import record
from c3nn.revisions import REVISIONS
from workflow.projects import REPOSITORY, Project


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


def test_every_rule_declares_what_a_cluster_and_a_rerun_need(tmp_path):
    project = Project(tmp_path)
    with (tmp_path / "Snakefile").open("a") as snakefile:
        snakefile.write("""
import json
declared = {
    each.name: [bool(each.log and each.benchmark and each.conda_env), each.params.get("revision")]
    + [name for name in ("mem_mb", "runtime") if name not in each.resources]
    for each in workflow.rules if each.name != "all"
}
Path("rules.json").write_text(json.dumps(declared))
""")
    project.run("--list-rules")
    declared = json.loads((tmp_path / "rules.json").read_text())
    assert declared == {stage: [True, revision] for stage, revision in REVISIONS.items()}


def make_install(folder, **versions):
    """What `make install` does where the path holds only Pythons of these names and versions."""
    for name in ("Makefile", ".python-version", "pyproject.toml", "envs"):
        (folder / name).symlink_to(REPOSITORY / name)
    for name in ("cat", "touch"):
        (folder / name).symlink_to(shutil.which(name))
    for name, version in versions.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        script = f'case "$1" in -c) case "$2" in *\\"{version}\\"*) ;; *) exit 1;; esac;; esac'
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    command = [shutil.which("make"), "install"]
    return subprocess.run(command, cwd=folder, env={"PATH": folder}, capture_output=True, text=True)


@pytest.mark.parametrize(("venv", "rebuilt"), [("3.11", True), ("3.14", False)])
def test_make_finds_its_python_and_rebuilds_a_venv_of_another(tmp_path, venv, rebuilt):
    pythons = {"python3": "3.15", "python3.14": "3.14", ".venv/bin/python": venv}
    made = make_install(tmp_path, **pythons)
    assert made.returncode == 0
    assert ("python3.14 -m venv --clear .venv" in made.stdout) == rebuilt


def test_make_says_which_python_to_install(tmp_path):
    made = make_install(tmp_path, python3="3.15")
    assert made.stderr.startswith("c3nn needs Python 3.14: install it")
    assert made.returncode and not made.stdout


def test_provenance_finds_the_seeds_versions_and_commit():
    provenance = record({"seed": 1, "maps": {"a": {"seed": 2}}}, "my simulation")
    assert provenance["seeds"] == {"seed": 1, "maps.a.seed": 2}
    assert provenance["source"] == "my simulation"
    assert provenance["versions"]["numpy"] == np.__version__
    if (REPOSITORY / ".git").exists():
        head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=REPOSITORY, text=True)
        assert provenance["commit"].removesuffix("-dirty") == head.strip()


@pytest.mark.parametrize("limit", [[], ["--max-jobs-per-timespan", "1/1s"]])
def test_the_scheduler_sleeps_while_jobs_run_unless_the_user_limits_them(tmp_path, limit):
    project = Project(tmp_path)
    with (tmp_path / "Snakefile").open("a") as snakefile:
        snakefile.write('rule nap:\n    output: touch("{n}.nap")\n    shell: "sleep 1.2"\n')
    printed = project.run("0.nap", "1.nap", "2.nap", "--cores", 1, "--verbose", *limit)
    passes = printed.count("Ready jobs:")
    assert passes > 3 if limit else passes == 3


@pytest.mark.slow
def test_the_maps_are_made_first_and_then_the_longest_search_starts(tmp_path):
    project = Project(tmp_path, only=["gaussian", "w0_fwhm40", "w0_tuned_filters"])
    project.pretend_finished()
    printed = project.run("all", "--touch", "--forceall", "--cores", 1, "--scheduler", "greedy")
    jobs = re.findall(r"^localrule (index|tune):\n(?:.+\n)*? +wildcards: \w+=(\w+)", printed, re.M)
    assert [rule for rule, _ in jobs] == 6 * ["index"] + 3 * ["tune"]
    assert jobs[6] == ("tune", "w0_tuned_filters")
