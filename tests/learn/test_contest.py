import numpy as np
import pandas as pd
import pytest
import torch
from scipy.ndimage import gaussian_filter
from scipy.signal import correlate2d
from scipy.stats import moment
from toys import blurred, learn, pair, quick

from c3nn.learn.contest import METHODS, compare_methods, run_rival
from c3nn.learn.csv_files import write_table
from c3nn.learn.likelihood import TwoClasses
from c3nn.learn.rivals.classical import SMOOTHINGS, binned_correlations, smoothed_moments
from c3nn.learn.sample import Sample

accuracy = TwoClasses().score
MAPS = np.random.default_rng(0).normal(size=(5, 2, 13, 18))
CLASSES = pair(blurred(0.5), blurred(2, seed=1))


def test_binned_correlations_are_sums_over_lags():
    found = binned_correlations(torch.tensor(MAPS), reach=6)
    lags = np.hypot(*np.ogrid[-12:13, -17:18])
    bins = np.digitize(lags, [0.5, 1.5, 2.5, 3.5, 4.95, 6.5])
    for index, (j, k) in enumerate([(0, 0), (0, 1), (1, 1)]):
        expected = np.bincount(bins.ravel(), correlate2d(MAPS[4, j], MAPS[4, k]).ravel())[:6]
        np.testing.assert_allclose(found[4, index], expected, atol=1e-9)


def test_smoothed_moments_are_those_of_a_gaussian_filter():
    found = smoothed_moments(torch.tensor(MAPS), order=4).numpy()
    for index, sigma in enumerate(SMOOTHINGS):
        smooth = gaussian_filter(MAPS[3, 1], sigma, mode="constant", truncate=8).ravel()
        expected = [smooth.mean(), *moment(smooth, [2, 3, 4])]
        scales = np.sqrt(np.mean(smooth**2)) ** np.arange(1, 5)
        np.testing.assert_allclose(found[3, 1, index] / scales, expected / scales, atol=0.02)


@pytest.mark.parametrize("method", METHODS)
def test_each_rival_learns_in_any_unit_and_never_from_test_maps(method):
    settings = quick()
    small = [each.maps * np.float32(1e-6) for each in CLASSES]
    sample = Sample(pair(*small), settings)
    logits, test = METHODS[method](sample, settings), sample.splits == "test"
    assert accuracy(logits[test], sample.labels[test]) > 0.9

    small[0][test[:60]] *= -3
    again = METHODS[method](Sample(pair(*small), settings), settings)
    np.testing.assert_allclose(again[~test], logits[~test], atol=1e-2)


def test_the_two_point_function_is_blind_to_a_sign_that_moments_see():
    skewed = np.expm1(blurred(1, 300))
    skewed -= skewed.mean(axis=(2, 3), keepdims=True)
    settings = quick()
    sample = Sample(pair(skewed[:150], -skewed[150:]), settings)
    test = sample.splits == "test"
    two, one = (METHODS[name](sample, settings)[test] for name in ("two_point", "one_point"))
    assert accuracy(two, sample.labels[test]) < 0.65
    assert accuracy(one, sample.labels[test]) > 0.95


def test_differences_are_paired(tmp_path):
    """A rival with the model's own answers is level with it, however uncertain both are."""
    classes = pair(blurred(1, 400), blurred(1.08, 400, seed=1))
    settings = quick(trainer="gauss_newton")
    run = learn(classes, settings, tmp_path)
    files = {name: tmp_path / f"{name}.csv" for name in ("twin", "perfect")}
    run_rival(Sample(classes, settings), settings, "gauss_newton", files["twin"])
    write_table(files["perfect"], pd.DataFrame({"logit": run.moments["label"] - 0.5}))

    own, _, twin, perfect = compare_methods(tmp_path, files, settings).itertuples()
    assert own.test == pytest.approx(run.summary["accuracy"]["test"])
    assert [own.test_low, own.test_high] == pytest.approx(run.summary["test_interval"])
    assert twin.difference == 0
    assert twin.difference_high < (twin.test_high - twin.test) / 2
    assert perfect.difference == pytest.approx(1 - own.test)
    assert perfect.difference_low > 0
