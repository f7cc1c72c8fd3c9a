"""What the release stored still opens whole, through the interfaces that the manual shows.

`f59a630/` was written by that commit, on synthetic maps, and is never regenerated. Beside each
model is what `c3nn predict` then printed. The expected values are read without c3nn.
"""

import io
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

import c3nn
from c3nn import cli, report
from c3nn.learn.results import Run
from c3nn.maps.readers import read_maps
from c3nn.maps.store import open_store

RELEASED = Path(__file__).parent / "f59a630"
RESULTS = ["fit", "tuned", "masked"]


@pytest.fixture
def stored(tmp_path):
    """A copy, in case opening it migrates it."""
    return shutil.copytree(RELEASED, tmp_path / "stored")


def released_json(*parts):
    return json.loads(RELEASED.joinpath(*parts).read_text())


def assert_holds(found, expected):
    """Everything in `expected` is in `found`, to which later formats may add keys."""
    if isinstance(expected, dict):
        for key in expected.keys() - {"format"}:
            assert_holds(found[key], expected[key])
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_holds(*pair)
    else:
        assert found == expected


def assert_holds_table(found, file, rtol=1e-12):
    expected = pd.read_csv(file, dtype={"group": str})
    pd.testing.assert_frame_equal(
        found[expected.columns], expected, check_dtype=False, rtol=rtol, atol=0
    )


@pytest.mark.parametrize("model", [*RESULTS, "estimator"])
def test_predict_prints_what_it_did(stored, model, monkeypatch, capsys):
    maps = stored / ("new_masked.npy" if model == "masked" else "new.npy")
    monkeypatch.setattr(sys, "argv", ["c3nn", "predict", str(stored / model), str(maps)])
    with pytest.raises(SystemExit) as stop:
        cli.main()
    assert not stop.value.code
    printed = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert_holds_table(printed, RELEASED / f"{model}.csv", rtol=1e-4)


def test_the_estimator_predicts_what_it_did_and_can_be_saved_again(stored):
    maps, expected = np.load(stored / "new.npy"), pd.read_csv(RELEASED / "estimator.csv")
    first = c3nn.C3NNClassifier.load(stored / "estimator")
    first.save(stored / "again")
    for classifier in (first, c3nn.C3NNClassifier.load(stored / "again")):
        assert_holds(classifier.get_params(), released_json("estimator/model.json")["parameters"])
        assert list(classifier.classes_) == ["high", "low"]
        assert list(classifier.predict(maps)) == list(expected["class"])
        probability = classifier.predict_proba(maps).max(axis=1)
        np.testing.assert_allclose(probability, expected["probability"], rtol=1e-4)
        moments = expected.filter(regex=r"^c\d")
        np.testing.assert_allclose(classifier.transform(maps), moments, rtol=1e-4)


@pytest.mark.parametrize("reader", [Run, report.Experiment])
@pytest.mark.parametrize("name", RESULTS)
def test_results_open_whole(stored, name, reader):
    run = reader(stored / name)
    assert_holds(run.summary, released_json(name, "summary.json"))
    weights = load_file(RELEASED / name / "model.safetensors")["weights"]
    np.testing.assert_array_equal(run.weights, weights)
    for table in ("moments", "path", "training", "trials"):
        assert_holds_table(getattr(run, table), RELEASED / name / f"{table}.csv")


@pytest.mark.parametrize("name", RESULTS)
def test_interpretations_open_whole(stored, name):
    experiment = report.Experiment(stored / name)
    np.testing.assert_array_equal(experiment.examples, np.load(RELEASED / name / "examples.npy"))
    assert_holds_table(experiment.theory, RELEASED / name / "theory.csv")

    expected = pd.read_csv(RELEASED / name / "configurations.csv")
    for moment in released_json(name, "interpretation.json")["differences"]:
        if not moment["resolved"]:  # its shares are noise, and are left out
            own = (expected["filter"] == moment["filter"]) & (expected["order"] == moment["order"])
            expected.loc[own, ["share", "share_error"]] = np.nan
    pd.testing.assert_frame_equal(experiment.configurations[expected.columns], expected)


@pytest.mark.parametrize("name", RESULTS)
def test_round_one_is_a_state_dict_of_the_network(name):
    state = load_file(RELEASED / name / "round_one.safetensors")
    weights = state.pop("weights")
    network = c3nn.C3NN(channels=1, **released_json(name, "model.json")["model"])
    network.load_state_dict(state)
    torch.testing.assert_close(network.filter(), weights, check_dtype=False)


@pytest.mark.parametrize("name", RESULTS)
def test_the_reports_figures_are_drawn(stored, name):
    run = report.Experiment(stored / name)
    summary = run.summary
    figures = [
        report.plot_maps(run.examples, summary["classes"], summary["pixel_arcmin"]),
        report.plot_filters(run.weights, summary["pixel_arcmin"]),
        report.plot_path(run.path, summary),
        report.plot_gains(summary),
        report.plot_corner(run.moments, summary, run.theory),
        report.plot_boundaries(run.moments, run.path, summary),
        report.plot_pairs(run.configurations, 1, summary["pixel_arcmin"]),
        report.plot_configurations(run.configurations, run.weights, 1),
        report.plot_training(run.training),
        report.plot_figure8([summary]),
        *([report.plot_tuning(run.trials)] if name == "tuned" else []),
    ]
    for figure in figures:
        figure.savefig(io.BytesIO(), format="raw", dpi=20)
        assert any(axes.has_data() for axes in figure.axes)


@pytest.mark.parametrize("reader", [open_store, read_maps])
def test_the_store_opens_whole(stored, reader):
    mapset, index = reader(stored / "store"), released_json("store/store.json")
    expected = np.load(RELEASED / "store_maps.npy")
    assert mapset.maps.shape == expected.shape
    np.testing.assert_array_equal(mapset.maps[np.arange(len(expected))], expected)
    assert list(mapset.groups) == ["0"] * len(expected)
    for key in ("name", "source", "pixel_arcmin", "nside", "independent"):
        assert getattr(mapset, key) == index[key]
    for key, value in index["statistics"].items():
        np.testing.assert_array_equal(getattr(mapset.statistics, key), value)
