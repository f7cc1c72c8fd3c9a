"""Disks that refuse flock, dead lock holders, GPUs that fail, and other people's logging."""

import fcntl
import os
import re
import signal
import subprocess
import sys

import numpy as np
import optuna
import pytest
import torch
from toys import blurred, c3nn

from c3nn.errors import InputError
from c3nn.learn.journal import finished_trials
from c3nn.pipeline.job import claim_device
from workflow.projects import Project


@pytest.mark.parametrize("errno", [524, 37])
def test_tuning_needs_no_flock_and_leaves_optunas_logging(tmp_path, monkeypatch, errno):
    def refuse(*_):
        raise OSError(errno, "no locks here")

    monkeypatch.setattr(fcntl, "flock", refuse)
    monkeypatch.setattr(fcntl, "lockf", refuse)
    monkeypatch.chdir(tmp_path)
    for seed in (0, 1):
        np.save(f"{seed}.npy", blurred(1 + seed, seed=seed))
    options = ["--size", 3, "--order", 2, "--trials", 1, "--epochs", 1]
    assert c3nn("fit", "0.npy", "1.npy", "--out", "out", *options) is None
    assert optuna.logging.get_verbosity() == optuna.logging.INFO


def test_the_lock_of_a_killed_worker_lapses(tmp_path):
    journal = tmp_path / "study.journal"
    program = f"""
import os, pathlib
from c3nn.learn.journal import _study
with _study(pathlib.Path({str(journal)!r})):
    os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == -signal.SIGKILL
    assert journal.with_suffix(".lock").exists()
    assert finished_trials(journal) == {}


def test_a_job_must_use_the_gpu_that_it_was_given_and_no_other(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(os, "environ", {})
    assert claim_device(1) == "cpu"
    os.environ["SLURM_JOB_GPUS"] = "0"
    with pytest.raises(InputError, match="torch cannot use it"):
        claim_device(1)
    assert (claim_device(None), os.environ["CUDA_VISIBLE_DEVICES"]) == ("cpu", "")


def test_local_jobs_take_turns_on_a_gpu_and_log_their_device(tmp_path):
    project = Project(tmp_path, only="gaussian")
    (tmp_path / "nvidia-smi").touch(0o755)
    project.environment["PATH"] += f"{os.pathsep}{tmp_path}"
    project.environment.pop("CUDA_VISIBLE_DEVICES", None)
    assert re.search(r"Provided resources: gpu=\D*1\b", project.run("all", "--until", "prepare"))
    logs = [log.read_text() for log in project.results.glob("logs/prepare/*")]
    assert len(logs) == 2 and all("device: cpu" in log for log in logs)
