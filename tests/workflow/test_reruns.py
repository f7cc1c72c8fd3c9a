"""What a change reruns, asked of Snakemake by dry runs over all eleven experiments."""

import shutil

import pytest

import c3nn
from workflow.projects import Project

OVERVIEW = {"figure8": set(), "orders": set(), "report_scale": set(), "all": set()}
LEARNING = ["ladder", "tune", "train", "regularize", "interpret", "report_experiment"]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A project that Snakemake takes for finished, with its own copy of c3nn. Files are empty."""
    project = Project(tmp_path_factory.mktemp("finished"))
    shutil.copytree(c3nn.__path__[0], project.folder / "c3nn")
    project.pretend_finished()
    return project


@pytest.fixture
def project(finished, tmp_path):
    return finished.copy(tmp_path / "project")


def from_rule(first, *experiments):
    return {rule: set(experiments) for rule in LEARNING[LEARNING.index(first) :]} | OVERVIEW


def test_what_no_result_depends_on_reruns_nothing(project):
    project.config |= {"threads": 8, "cluster": {"gpu": False}, "cosmologies": {"spare": {}}}
    shutil.rmtree(project.scratch)
    assert project.planned("all") == {}


def test_another_smoothing_makes_no_new_skies(project):
    project.config["datasets"] = {"w0_plus_fwhm20": {"smoothing": 15}}
    maps = {"observe": {"w0_plus_fwhm20"}, "index": {"w0_plus_fwhm20"}}
    assert project.planned("all") == maps | from_rule("ladder", "w0_fwhm20")


@pytest.mark.parametrize(
    ("change", "first"),
    [
        ({"search": {"gamma": [0.01, 1]}}, "tune"),
        ({"hyperparameters": {"gamma": 0.01}}, "train"),
        ({"title": "Another title"}, "regularize"),
    ],
)
def test_a_learning_setting_makes_no_new_maps(project, change, first):
    project.config["experiments"] = {"w0_fwhm10": change}
    assert project.planned("all") == from_rule(first, "w0_fwhm10")


def test_a_new_cosmology_and_experiment_leave_the_old_ones_alone(project):
    pair = {"sigma8_low", "sigma8_high"}
    maps = dict.fromkeys(["prepare", "make_skies", "observe", "index"], pair)
    planned = project.planned("all", configfiles=["config/examples/sigma8.yaml"])
    assert planned == maps | from_rule("ladder", "sigma8")


def test_a_surveys_density_reruns_only_its_noise(project):
    project.config["surveys"] = {"des_y3": {"density": 2}}
    maps = dict.fromkeys(["observe", "index"], frozenset({"w0_minus_des_y3", "w0_plus_des_y3"}))
    assert project.planned("all") == maps | from_rule("ladder", "w0_des_y3")


@pytest.mark.parametrize(
    ("stage", "rules"),
    [
        ("observe", ["observe", "index", *LEARNING, *OVERVIEW]),
        ("regularize", [*LEARNING[3:], *OVERVIEW]),
        ("figure8", OVERVIEW.keys() - {"orders"}),
    ],
)
def test_a_new_revision_makes_its_stage_stale(project, stage, rules):
    with (project.folder / "c3nn" / "revisions.py").open("a") as source:
        source.write(f"REVISIONS[{stage!r}] += 1\n")
    assert project.planned("all").keys() == set(rules)
