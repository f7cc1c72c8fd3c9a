"""Boxes through the ladder, the estimators and the commands, with their truth planted."""

import io
from functools import partial

import numpy as np
import pandas as pd
import pytest
from planted import adding, ladder_of, noise
from scipy.ndimage import gaussian_filter
from toys import c3nn as command
from toys import pair, quick

import c3nn
from c3nn.errors import InputError
from c3nn.learn.contest import METHODS
from c3nn.learn.sample import Sample
from c3nn.maps.readers import read_maps
from c3nn.maps.related import related_groups
from c3nn.report import Experiment, finding


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def boxes(rng, count=100, width=0.6, sides=(16, 16, 16), **cumulants):
    white = noise(rng, (count, 1, *sides), **cumulants)
    return gaussian_filter(white, width, mode="wrap", axes=(2, 3, 4))


def counts(rng, contrast):
    return rng.poisson(0.5 * np.exp(contrast))


HOLE = np.where(np.indices((16,) * 3).sum(axis=0) < 12, np.nan, 1)


@pytest.mark.parametrize("mask", [1, HOLE], ids=["whole", "masked"])
@pytest.mark.parametrize(
    ("orders", "second"),
    [
        ([], boxes),
        ([1], lambda rng: boxes(rng) + 0.05),
        ([2], partial(boxes, width=0.61)),
        ([3], partial(boxes, skewness=0.15)),
        ([4], partial(boxes, kurtosis=0.5)),
    ],
)
def test_the_ladder_names_the_true_orders(rng, orders, second, mask):
    assert adding(ladder_of(boxes(rng) * mask, second(rng) * mask)) == orders


def test_counts_of_one_process_differ_in_no_order_and_of_two_do(rng):
    first, second = (counts(rng, boxes(rng)) for _ in "ab")
    assert adding(ladder_of(first, second)) == []
    assert adding(ladder_of(first, counts(rng, boxes(rng, width=1) * 1.9)))[-1] >= 2


def test_the_empty_voids_of_counts_are_no_holes(rng, tmp_path):
    field = boxes(rng, 3, width=3, sides=(32,) * 3)
    galaxies = rng.poisson(np.exp(4 * field / field.std()).clip(max=60))
    np.save(tmp_path / "a.npy", galaxies.astype("u2"))
    np.testing.assert_array_equal(read_maps(tmp_path / "a.npy").maps[np.arange(3)], galaxies)


def test_a_turned_copy_of_a_box_is_found(rng):
    first, second = boxes(rng, 2, sides=(16, 18, 20))
    maps = [first, second, 3 * first.transpose(0, 3, 1, 2)[:, ::-1, :, ::-1]]
    assert related_groups(maps, maps.__getitem__).tolist() == [0, 1, 0]


@pytest.mark.parametrize("sides", [(16, 16, 16), (20, 32, 24)])
def test_what_could_be_boxes_or_channels_is_refused_until_the_user_says(rng, tmp_path, sides):
    X = boxes(rng, 6, 1.0, sides)[:, 0]
    np.save(file := tmp_path / "a.npy", X)
    for read in (lambda: read_maps(file), lambda: c3nn.C3NNClassifier().fit(X, [0, 1] * 3)):
        with pytest.raises(InputError, match=r"could be of boxes.*`dimensions`"):
            read()
    assert read_maps(file, dimensions=3).maps.shape == (6, 1, *sides)
    assert read_maps(file, dimensions=2).maps.shape == (6, *sides)
    assert read_maps(file, box_size=2 * max(sides)).cell_mpc == 2


def test_a_folder_of_boxes_is_not_taken_for_their_slices(rng, tmp_path):
    for number, box in enumerate(rng.poisson(1, (4, 16, 16, 16))):
        np.save(tmp_path / f"{number}.npy", box)
    with pytest.raises(InputError, match="could be of boxes"):
        read_maps(tmp_path)
    assert read_maps(tmp_path, dimensions=3, channels=2).maps.shape == (2, 2, 16, 16, 16)


@pytest.mark.parametrize(
    ("shape", "options", "cause"),
    [
        ((6, 4, 16, 16), {"dimensions": 3}, "three sides of a box"),
        ((6, 16, 16, 16, 2), {}, "three sides of a box"),
        ((6, 1, 16, 16, 16), {"dimensions": 2}, "has the shape"),
        ((6, 1, 16, 16, 16), {"pixel_arcmin": 2}, "boxes a box_size"),
        ((6, 16, 16), {"dimensions": 2, "box_size": 100}, "boxes a box_size"),
        ((6, 16, 16), {"dimensions": 4}, "dimensions"),
    ],
)
def test_what_is_no_box_is_refused(rng, tmp_path, shape, options, cause):
    np.save(tmp_path / "a.npy", rng.normal(size=shape))
    with pytest.raises(InputError, match=cause):
        read_maps(tmp_path / "a.npy", **options)


def test_fit_and_predict(rng, tmp_path, capsys):
    for name, width in (("a", 0.6), ("b", 0.8)):
        np.save(tmp_path / f"{name}.npy", boxes(rng, 40, width)[:, 0])
    np.save(tmp_path / "mask.npy", np.isfinite(HOLE))
    files, out = [tmp_path / "a.npy", tmp_path / "b.npy"], tmp_path / "out"
    options = ["--out", out, "--size", 5, "--filters", 1, "--mask", tmp_path / "mask.npy"]
    assert "`dimensions`" in command("fit", *files, *options)
    assert command("fit", *files, *options, "--dimensions", 3, "--box-size", 64) is None

    experiment = Experiment(out)
    assert "Order 2" in finding(experiment) and "Mpc/h" in finding(experiment)
    assert experiment.weights.shape == (1, 1, 5, 5, 5)
    table = experiment.configurations
    assert set(table["order"]) == {2, 3} and "z" in table
    np.testing.assert_allclose(table["separation_mpc"], 4 * table["separation_pixels"], rtol=1e-6)
    assert "16 × 16 × 16 pixels of 4 Mpc/h" in (out / "report.html").read_text()

    capsys.readouterr()
    np.save(tmp_path / "large.npy", boxes(rng, 2, 0.8, (16, 16, 32))[:, 0])
    assert command("predict", out, tmp_path / "large.npy", "--extrapolate") is None
    answers = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert answers[["z", "x", "class"]].values.tolist() == [[0, 0, "b"], [0, 16, "b"]] * 2
    assert "2 Mpc/h" in command("predict", out, files[0], "--box-size", 32)


def test_the_estimators_take_boxes_and_keep_them_in_mind(rng, tmp_path):
    sigma = rng.uniform(1, 2, 120)
    X = boxes(rng, 120, sides=(8, 10, 12))[:, 0] * sigma[:, None, None, None]
    regressor = c3nn.C3NNRegressor(size=3, order=2, dimensions=3).fit(X[20:], sigma[20:])
    regressor.save(tmp_path)
    loaded = c3nn.C3NNRegressor.load(tmp_path).set_params(extrapolate=True)
    assert abs(loaded.predict(X[:20]) - sigma[:20]).mean() < 0.06
    classifier = c3nn.C3NNClassifier(size=3, trials=1, epochs=2, padding="valid")
    assert classifier.fit(X[:, None], sigma > 1.5).score(X, sigma > 1.5) > 0.85


@pytest.mark.parametrize("method", ["two_point", "one_point", "cnn"])
def test_the_rivals_take_boxes(rng, method):
    sample = Sample(pair(*(np.float32(boxes(rng, 40, w)) for w in (0.6, 1))), quick())
    logits = METHODS[method](sample, quick())
    assert ((logits > 0) == sample.labels)[sample.test].mean() > 0.9
