"""Runs that are killed, starved of disk or split another way end with an unbroken run's files."""

import os
import re
import shutil
import signal
import subprocess
import time
from contextlib import suppress

import numpy as np
import pytest

from c3nn.learn.csv_files import read_table
from workflow.projects import Project

pytestmark = pytest.mark.slow

EXPERIMENT = "w0_des_y3"
SHARD_RULES = ("make_skies", "observe")
TRAINED = f"results/smoke/{EXPERIMENT}/moments.csv"


def journals(project):
    return list(project.scratch.glob("experiments/*/*.journal"))


def journal_lines(project):
    return [line for file in journals(project) for line in file.read_bytes().split(b"\n")[:-1]]


def checkpoints(project):
    return list(project.scratch.glob("experiments/*/checkpoint*"))


def timings(project):
    """The seconds that each job after `prepare` took."""
    folder = project.results / "benchmarks"
    return {
        file.relative_to(folder): float(file.read_text().splitlines()[1].split()[0])
        for file in sorted(folder.rglob("*.tsv"))
        if file.parent.name != "prepare"
    }


def moment(seed, project, unbroken):
    """A condition to wait for, and the seconds from then to the kill.

    Jobs this small are mostly start-up, so half of the moments aim at tuning and training proper.
    """
    random = np.random.default_rng(seed)
    if seed % 4 == 1:
        lines = random.integers(1, len(journal_lines(unbroken)))
        return lambda: len(journal_lines(project)) >= lines, random.uniform(0, 0.05)
    if seed % 4 == 2:
        saved = 1 + seed // 4 % 2  # the trials' checkpoint, or the next
        trained, delay = project.folder / TRAINED, random.uniform(0, 0.05)
        return lambda: len(checkpoints(project)) >= saved or trained.exists(), delay
    making_maps = seed % 4 == 0
    jobs = [job for job in timings(unbroken) if (job.parts[0] in SHARD_RULES) == making_maps]
    jobs = [job for job in jobs if job.stem != "report_scale"]  # the kill could come too late
    job = jobs[random.integers(len(jobs))]
    started = (project.results / "logs" / job).with_suffix(".log").exists
    return started, random.uniform(0, timings(unbroken)[job] / 2)


@pytest.mark.parametrize("seed", range(int(os.environ.get("C3NN_KILLS", 3))))
def test_a_killed_run_resumes_and_ends_as_an_unbroken_one(seed, prepared, unbroken, tmp_path):
    project = prepared.copy(tmp_path / "project")
    reached, delay = moment(seed, project, unbroken)
    with (tmp_path / "killed").open("w") as printed:
        options = {"stdout": printed, "stderr": subprocess.STDOUT, "start_new_session": True}
        with project.start("all", **options) as process:
            while process.poll() is None and not reached():
                time.sleep(0.002)
            time.sleep(delay)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == -signal.SIGKILL, "the run ended before the kill"
    assert not (project.results / "report.html").exists()
    before, trials = (tmp_path / "killed").read_text(), journal_lines(project)
    print(before[-600:], f"{len(trials)} journal lines, {len(checkpoints(project))} checkpoints")

    project.run("--unlock")
    after = project.run("all", "--rerun-incomplete")

    assert project.files() == unbroken.files()
    # No job that had finished ran again, no trial was lost and none was doubled.
    assert len(re.findall(r"Finished jobid: [1-9]", before + after)) <= len(timings(unbroken))
    assert journal_lines(project)[: len(trials)] == trials
    assert len(journal_lines(project)) == len(journal_lines(unbroken))


def test_a_full_disk_is_named_and_leaves_nothing_half_written(prepared, unbroken, tmp_path):
    project = prepared.copy(tmp_path / "project")
    for name in ("scratch/smoke/datasets/w0_plus_des_y3/shard_1.npy", TRAINED):
        file = project.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.with_name(f".partial.{file.name}").symlink_to("/dev/full")
        assert "Error: [Errno 28] No space left on device" in project.run("all", succeeds=False)
        assert not file.exists()
    project.run("all")
    assert project.files() == unbroken.files()


def test_a_torn_journal_is_mended_and_more_trials_continue_the_study(unbroken, tmp_path):
    project = unbroken.copy(tmp_path / "project")
    (journal,), lines = journals(project), journal_lines(project)
    journal.write_bytes(journal.read_bytes()[:-40])
    project.config["experiments"] = {EXPERIMENT: {"trials": 7}}
    project.run(TRAINED)

    assert journal_lines(project)[: len(lines) - 1] == lines[:-1]
    assert len(journal_lines(project)) == len(lines) + 2
    now, then = (each.numbers(EXPERIMENT)["trials.csv"] for each in (project, unbroken))
    # The torn trial is run again in a larger cohort, which rounds otherwise.
    assert now.splitlines()[:5] == then.splitlines()[:5] and now.count("\n") == then.count("\n") + 2


def test_two_workers_share_a_new_study_of_a_changed_search_space(unbroken, tmp_path):
    search = {"gamma": [20, 30]}
    project = unbroken.copy(tmp_path / "project", workers=2)
    project.config["experiments"] = {EXPERIMENT: {"search": search}}
    project.run(TRAINED)

    trials = read_table(project.results / EXPERIMENT / "trials.csv")
    assert list(trials["trial"]) == list(range(5))
    assert trials["gamma"].between(20, 30).all() and trials["gamma"].is_unique


def test_diverging_trials_are_recorded_and_explained(unbroken, tmp_path):
    project = unbroken.copy(tmp_path / "project")
    project.config["experiments"] = {EXPERIMENT: {"search": {"learning_rate": [1e20, 1e21]}}}
    printed = project.run(TRAINED, succeeds=False)
    assert "none of the 5 tuning trials succeeded: training diverged" in printed
    assert "Traceback" not in printed


def test_cores_and_sharding_change_no_number(unbroken, tmp_path):
    project = unbroken.copy(tmp_path / "project", threads=2)
    project.config["defaults"] = {**project.config["defaults"], "lightcone": {"skies_per_shard": 4}}
    shutil.rmtree(project.scratch / "experiments")  # or the study of the same maps would be reused
    project.run(
        f"results/smoke/{EXPERIMENT}/theory.csv",
        "--cores",
        3,
        "--set-threads",
        "make_skies=3",
        "observe=3",
    )

    assert [each.name for each in journals(project)] == [each.name for each in journals(unbroken)]
    assert project.numbers(EXPERIMENT) == unbroken.numbers(EXPERIMENT)


@pytest.mark.skipif("C3NN_KILLS" not in os.environ, reason="takes long: set C3NN_KILLS")
def test_one_run_of_the_other_rules_is_killed_again_and_again(tmp_path):
    """N-body maps, galaxies, boxes, a copied ladder, comparisons, validation and inference."""
    rows = ["galaxies", "box_w0", "w0_tuned_order"]
    unbroken, project = (Project(tmp_path / name, only=rows) for name in ("unbroken", "killed"))
    targets = ["all", "validation", "inference", "--rerun-incomplete"]
    files = {"configfiles": [f"config/examples/{name}.yaml" for name in ("boxes", "galaxies")]}
    jobs = unbroken.run(*targets, **files).count("Finished jobid")

    random, kills = np.random.default_rng(0), int(os.environ["C3NN_KILLS"])
    for finished in np.sort(random.integers(0, jobs - 6, kills)):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with project.start(*targets, **files, **quiet, start_new_session=True) as process:
            timed = project.results / "benchmarks"
            while process.poll() is None and len([*timed.rglob("*.tsv")]) < finished:
                time.sleep(0.05)
            time.sleep(random.uniform(0, 5))
            os.killpg(process.pid, signal.SIGKILL)
        assert process.returncode == -signal.SIGKILL
        project.run("--unlock", **files)
    project.run(*targets, **files)
    assert project.files() == unbroken.files()
