"""The product as users install it, with no checkout in sight."""

import subprocess
import sys

import numpy as np
import pytest
from toys import blurred

from workflow.projects import REPOSITORY, Project

pytestmark = pytest.mark.slow


def call(*command):
    return subprocess.check_output(list(map(str, command)), text=True)


def test_a_wheel_and_a_git_url_each_run_the_workflow(tmp_path):
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, REPOSITORY)
    call(sys.executable, "-m", "venv", tmp_path / "venv")
    python, c3nn = tmp_path / "venv/bin/python", tmp_path / "venv/bin/c3nn"
    install = [python, "-m", "pip", "install", "--no-compile"]

    def provenance_of_a_run(folder, experiment):
        call(c3nn, "init", folder)
        project = Project(folder, python=python, only=experiment)
        project.environment.pop("PYTHONDONTWRITEBYTECODE", None)
        project.run("all")
        assert "<html" in (project.results / "report.html").read_text()
        for seed in (0, 1):
            np.save(folder / f"{seed}.npy", blurred(1 + seed, seed=seed))
        fitting = [folder / "0.npy", folder / "1.npy", "--size", 5, "--out", folder / "fit"]
        assert "Order 2" in call(c3nn, "fit", *fitting)
        return project.summary(experiment)["provenance"]

    call(*install, *tmp_path.glob("*.whl"), "--constraint", REPOSITORY / "envs/requirements.txt")
    assert provenance_of_a_run(tmp_path / "from wheel", "w0_fwhm10")["commit"] is None

    call(*install, "--no-deps", "--force-reinstall", f"git+{REPOSITORY.as_uri()}")
    head = call("git", "-C", REPOSITORY, "rev-parse", "HEAD").strip()
    assert provenance_of_a_run(tmp_path / "from git", "gaussian")["commit"] == head
