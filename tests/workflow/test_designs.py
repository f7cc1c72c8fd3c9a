import numpy as np
import pandas as pd
import pytest

from c3nn.errors import InputError
from c3nn.pipeline.config_layers import load
from workflow.projects import REPOSITORY, Project


def recipe(**source):
    return load(REPOSITORY / "config", {"scale": "smoke", "sources": {"design": source}}).recipe(
        "design"
    )


def test_more_skies_add_points_and_move_none():
    few, many = (each.source.design(each).values for each in (recipe(), recipe(skies=64)))
    np.testing.assert_array_equal(few, many[: len(few)])
    assert np.histogram(many[:, 0], 8, (0.15, 0.45))[0].tolist() == [8] * 8


def test_a_sky_of_a_design_is_the_lightcone_of_its_parameters():
    design = recipe(nside=16, skies_per_shard=1)
    table = design.source.design(design)
    cosmology = dict(zip(table.names, table.values[5], strict=True))
    overrides = {"cosmologies": {"w0_plus": cosmology}, "defaults": {"lightcone": {"nside": 16}}}
    overrides["sources"] = {"w0_plus": {"kind": "lightcone", "cosmology": "w0_plus"}}
    single = load(REPOSITORY / "config", {"scale": "smoke", **overrides}).recipe("w0_plus")
    expected = single.source.open(single, single.source.prepare(single), 0).read(5)
    np.testing.assert_array_equal(design.source.open(design, {}, 5).read(5).alm, expected.alm)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"ranges": {"sigma_8": [0.6, 1]}}, "sources.design.ranges: sigma_8 is not among"),
        ({"ranges": {"w0": [-0.5, -1]}}, r"ranges.w0: must be \[lowest, highest\]"),
        ({"ranges": {"omega_m": [0.05, 0.3]}}, "omega_m must exceed omega_b"),
        ({"skies": 10}, "needs 24 skies or more"),
        ({"kind": "lightcone", "cosmology": "fiducial"}, "is not a design"),
    ],
)
def test_a_faulty_design_is_refused_before_any_job(source, message):
    with pytest.raises(InputError, match=message):
        recipe(**source)


@pytest.mark.slow
def test_three_classes_go_through_the_workflow(tmp_path):
    project = Project(
        tmp_path,
        sources={"length2": {"kind": "flat_gaussian", "length": 2}},
        datasets={"length2": {"source": "length2"}},
        experiments={"three": {"classes": ["length2", "length5", "length20"]}},
        only="three",
    )
    project.run("all", "baselines")
    assert [pair["classes"] for pair in project.summary("three")["ladder"]["pairs"]] == [
        [0, 1],
        [0, 2],
        [1, 2],
    ]
    assert pd.read_csv(project.results / "baselines.csv")["test"].min() > 0.6
    assert "confusion matrix" in (project.results / "report.html").read_text(encoding="utf-8")
