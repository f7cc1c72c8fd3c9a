import re
import subprocess

import pytest

from workflow.local_slurm import cluster
from workflow.projects import Project, require

# Without accounting, sacct never answers. A real cluster needs none of these.
POLLING = [
    *("--slurm-status-command", "squeue"),
    *("--slurm-init-seconds-before-status-checks", 2),
    *("--seconds-between-status-checks", 1),
]


def test_only_an_nbody_source_that_asks_for_a_gpu_gets_one(tmp_path):
    asked = requests(Project(tmp_path, only="w0_fwhm10", defaults={"nbody": {"gpu": True}}))
    for rule in ("prepare", "make_skies"):
        assert (asked[rule]["gpu"], asked[rule]["slurm_partition"]) == ("1", "gpu")
    assert "gpu" not in asked["observe"]


def requests(project, *arguments):
    """The resources that each rule would ask for."""
    printed = project.run("all", "--dry-run", *arguments)
    jobs = re.findall(r"rule (\w+):\n(?:.*\n)*? +resources: (.*)", printed)
    return {rule: dict(re.findall(r"(\w+)=([^,]+)", resources)) for rule, resources in jobs}


def test_requests_follow_the_cluster_the_size_and_the_attempt(tmp_path):
    site = {"account": "lensing", "partition": "short", "gpu_partition": "volta"}
    project = Project(tmp_path, only="w0_fwhm10", cluster=site)
    small = requests(project)
    assert {rule for rule in small if "gpu" in small[rule]} == {"ladder", "tune", "train"}
    assert small["tune"]["slurm_partition"] == "volta"
    assert small["observe"]["slurm_partition"] == "short"

    project.config |= {"scale": "paper", "cluster": {**site, "gpu": False}}
    large, retried = requests(project), requests(project, "--attempt", 2)
    for rule in ("make_skies", "observe", "tune", "train"):
        assert "gpu" not in large[rule]
        assert (large[rule]["slurm_account"], large[rule]["slurm_partition"]) == (
            "lensing",
            "short",
        )
        for resource in ("mem_mb", "runtime"):
            assert int(small[rule][resource]) < int(large[rule][resource])
            assert int(retried[rule][resource]) == 2 * int(large[rule][resource])


@pytest.mark.slow
def test_a_real_slurm_fails_on_a_dead_gpu_and_gives_the_local_numbers_without(unbroken, tmp_path):
    require("sbatch", "munge")
    project = Project(tmp_path, **unbroken.config)
    with cluster() as project.environment:
        project.run("--profile", "slurm", "all", "--retries", 0, *POLLING, succeeds=False)
        log = (project.results / "logs/tune/w0_des_y3/0.log").read_text()
        project.config["cluster"] = {"gpu": False}
        project.run("--profile", "slurm", "all", *POLLING)
        listing = ["scontrol", "--oneliner", "show", "jobs"]
        jobs = subprocess.check_output(listing, env=project.environment, text=True).splitlines()

    assert "Slurm gave this job a GPU, and torch cannot use it" in log  # the cluster's are dummies
    on_gpus = [job for job in jobs if re.search(r"TRES=\S*gres/gpu=1|TresPerJob=gres\S+gpu", job)]
    assert on_gpus == [job for job in jobs if "JobState=COMPLETED" not in job]
    assert on_gpus and all("Partition=gpu" in job for job in on_gpus)
    assert project.numbers("w0_des_y3") == unbroken.numbers("w0_des_y3")
    for file in ("figure8.csv", "figure8.png"):
        assert (project.results / file).read_bytes() == (unbroken.results / file).read_bytes()
