import pytest

from workflow.projects import Project


@pytest.fixture(scope="session")
def prepared(tmp_path_factory):
    """One lightcone branch in two shards, with only its spectra made: they take the longest."""
    project = Project(
        tmp_path_factory.mktemp("prepared"),
        only="w0_des_y3",
        sources={w0: {"kind": "lightcone", "cosmology": w0} for w0 in ("w0_minus", "w0_plus")},
        defaults={"lightcone": {"skies_per_shard": 3}, "experiment": {"trials": 5, "epochs": 6}},
    )
    project.run("all", "--until", "prepare")
    return project


@pytest.fixture(scope="session")
def unbroken(prepared, tmp_path_factory):
    """That branch run through, locally: the numbers that every other way of running must give."""
    project = prepared.copy(tmp_path_factory.mktemp("unbroken") / "project")
    project.run("all")
    return project
