"""Posteriors of parameters, on maps whose truth was planted."""

import numpy as np
import pandas as pd
import pytest
import torch
from planted import filtered, noise, power_law, smooth, wavenumbers
from scipy.stats import norm, truncnorm
from sklearn.base import clone

from c3nn import C3NNClassifier, C3NNRegressor
from c3nn.errors import InputError
from c3nn.learn.posterior.emulator import Emulator
from c3nn.learn.posterior.prior import Prior
from c3nn.learn.posterior.sampling import Posterior

SIDE, LOW, HIGH = 32, np.array([0.5, -2.0]), np.array([3.0, 0.0])


def gaussian_maps(rng, theta, side=SIDE):
    """With the spectrum A (k / 0.2)ⁿ, for each row (A, n) of `theta`."""
    return np.float32(
        [
            filtered(rng.normal(size=(side, side)), lambda k, a=a, n=n: a * (k / 0.2) ** n)
            for a, n in theta
        ]
    )


def cramer_rao(side):
    """The least errors on log A and n."""
    k = np.hypot(*np.meshgrid(*[np.fft.fftfreq(side)] * 2)).ravel()[1:]
    slopes = np.array([np.ones_like(k), np.log(k / 0.2)])
    return np.sqrt(np.linalg.inv(slopes @ slopes.T / 2).diagonal())


def adding(regressor):
    return [entry["order"] for entry in regressor.orders_ if entry["adds"]]


def assert_covers(draws, truth):
    """The 68% and 95% intervals, each to three standard errors."""
    needed = abs(2 * (draws < truth[:, None]).mean(axis=1) - 1)
    for level in (0.68, 0.95):
        rates = (needed < level).mean(axis=0)
        print(level, rates)
        assert abs(rates - level).max() < 3 * np.sqrt(level * (1 - level) / len(truth))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def regressor():
    rng = np.random.default_rng(1)
    theta = rng.uniform(LOW, HIGH, (1000, 2))
    return C3NNRegressor().fit(gaussian_maps(rng, theta), pd.DataFrame(theta, columns=["A", "n"]))


def test_gaussian_maps_reach_the_cramer_rao_bound_at_order_two(regressor, rng):
    assert adding(regressor) == [2]
    theta = rng.uniform(LOW + 0.3, HIGH - 0.4, (600, 2))
    found = regressor.predict(gaussian_maps(rng, theta))
    errors = np.c_[np.log(found[:, 0] / theta[:, 0]), found[:, 1] - theta[:, 1]]
    np.testing.assert_allclose(np.sqrt((errors**2).mean(axis=0)), cramer_rao(SIDE), rtol=0.1)
    assert regressor.orders_[1]["width"]["n"] == pytest.approx(cramer_rao(SIDE)[1], rel=0.1)


def test_intervals_cover_on_fresh_maps(regressor, rng):
    theta = rng.uniform(LOW, HIGH, (500, 2))
    assert_covers(regressor.sample(gaussian_maps(rng, theta), 500), theta)


@pytest.mark.parametrize("surveys", [40, pytest.param(500, marks=pytest.mark.slow)])
def test_combined_intervals_cover_and_are_narrower(regressor, rng, surveys):
    theta = rng.uniform(LOW, HIGH, (surveys, 2))
    patches = (gaussian_maps(rng, [each] * 16) for each in theta)
    draws = np.array([regressor.sample(each, 500, combine=True) for each in patches])
    answered = ~np.isnan(draws[:, 0, 0])
    assert answered.mean() >= 0.99
    assert_covers(draws := draws[answered], theta[answered])
    assert np.median(draws[..., 1].std(axis=1)) == pytest.approx(cramer_rao(SIDE)[1] / 4, rel=0.2)


def test_what_the_patches_of_a_survey_share_does_not_average_out(rng):
    def survey(amplitude):
        return amplitude * rng.lognormal(0, 0.05) * rng.normal(size=(8, 16, 16))

    theta, fresh = rng.uniform(1, 2, 150), rng.uniform(1, 2, (60, 1))
    fitted = C3NNRegressor(size=5, order=2).fit(np.vstack([*map(survey, theta)]), theta.repeat(8))
    assert_covers(np.array([fitted.sample(survey(a), combine=True) for a in fresh]), fresh)


def test_order_three_measures_the_shift_of_lognormal_maps_of_one_spectrum(rng):
    def maps(shifts):
        xi = np.fft.irfft2(smooth(0.5)(wavenumbers(SIDE)))
        xi, white = xi / xi[0, 0], rng.normal(size=(len(shifts), SIDE, SIDE))
        logs = np.log1p(xi / shifts[:, None, None] ** 2)
        g = np.fft.irfft2(np.fft.rfft2(white) * np.sqrt(np.fft.rfft2(logs).real.clip(0)))
        return shifts[:, None, None] * np.expm1(g - logs[:, :1, :1] / 2)

    shifts, fresh = rng.uniform(2, 8, 600), rng.uniform(2, 8, 300)
    fitted = C3NNRegressor().fit(maps(shifts), shifts)
    nats = [entry["nats"] for entry in fitted.orders_]
    assert adding(fitted)[0] == 3 and nats[2] > 0.8 * sum(nats)
    assert_covers(fitted.sample(maps(fresh), 500), fresh[:, None])


def test_each_parameter_is_tightened_by_its_own_order(rng):
    theta = rng.uniform([1, -0.3], [2, 0.3], (400, 2))
    maps = [a * filtered(noise(rng, (24, 24), skewness=s), power_law(-1)) for a, s in theta]
    second, third = (fitted := C3NNRegressor().fit(maps, theta)).orders_[1:3]
    assert adding(fitted) == [2, 3]
    assert second["tightening_interval"]["p2"][0] < 0 < second["tightening_interval"]["p1"][0]
    assert third["tightening_interval"]["p1"][0] < 0 < third["tightening_interval"]["p2"][0]


@pytest.mark.parametrize("cases", [range(4), pytest.param(range(4, 44), marks=pytest.mark.slow)])
def test_empty_orders_are_rarely_named(cases):
    """Gaussian maps, which depend on the parameters if the seed is odd."""
    wrong = 0
    for seed in cases:
        rng = np.random.default_rng(seed)
        groups, each = [(30, 8), (100, 3), (200, 1), (400, 1)][rng.integers(4)]
        theta = rng.uniform(LOW, HIGH, (groups, 2)).repeat(each, axis=0)
        maps = gaussian_maps(rng, theta if seed % 2 else 0 * theta + [1, -1], 24)[:, :20, :20]
        maps -= maps.mean(axis=(1, 2), keepdims=True)
        wrong += adding(C3NNRegressor().fit(maps, theta)) != [2] * (seed % 2)
    print(f"{wrong} of {len(cases)} are wrong")
    assert wrong <= 0.05 * len(cases) + 2 * np.sqrt(0.05 * len(cases))


def test_the_sampler_finds_a_posterior_that_is_known(rng):
    """A Gaussian likelihood in log θ, cut off by the edge of a prior that is flat in θ."""
    prior = Prior.of_design(np.linspace(1, 5, 100)[:, None])
    emulator = Emulator.fit(
        np.zeros((50, 1)), rng.uniform(-1, 1, (50, 1)), np.arange(50), np.arange(50) % 5, 0
    )
    assert prior.logged.all() and not emulator.weights.size
    sigma, centres = 0.4, np.array([[0.0], [0.9]])
    exact = Emulator(
        np.array([[1 / sigma]]),
        np.array([[0], [1]]),
        np.array([[0], [1 / sigma]]),
        np.zeros(16 + 16 + 32 + 2, "f4"),
        np.eye(1),
        np.zeros(1),
    )
    draws = Posterior(["x"], prior, exact).draw(centres, 8192, np.array([1, 4])).coordinates
    for own, centre, width in zip(draws[..., 0], centres[:, 0], (sigma, sigma / 2), strict=True):
        mean = centre + width**2 * np.log(5) / 2
        truth = truncnorm((-1 - mean) / width, (1 - mean) / width, mean, width)
        levels = norm.cdf([-2, -1, 0, 1, 2])
        np.testing.assert_allclose(np.quantile(own, levels), truth.ppf(levels), atol=0.1 * width)


def test_the_prior_follows_the_design(rng):
    band = rng.uniform(-1, 1, (300, 2)) @ [[1, 1], [0.1, -0.1]]
    prior = Prior.of_design(np.c_[band, 10 ** rng.uniform(-2, 2, 300), rng.uniform(1, 5, 300)])
    drawn = prior.values(prior.draw(2000, rng))
    assert prior.flat_in_log.tolist() == [False, False, True, False]
    assert abs(drawn[:, 0] - drawn[:, 1]).max() < 0.3
    np.testing.assert_allclose(np.median(drawn[:, 2:], axis=0), [1, 3], rtol=0.3)


def test_a_map_beyond_the_training_range_gets_no_answer(regressor, rng):
    maps = gaussian_maps(rng, [[1, -1], [4.5, -1], [1, 0.6]])
    with pytest.warns(UserWarning, match="2 of 3 maps"):
        assert np.isnan(regressor.predict(maps)).tolist() == [[False] * 2, [True] * 2, [True] * 2]
    assert (regressor.p_value(maps)[1:] < 1e-3).all()


def test_an_answer_depends_on_no_other_map_and_survives_saving(regressor, rng, tmp_path):
    maps = gaussian_maps(rng, rng.uniform(LOW, HIGH, (5, 2)))
    regressor.save(tmp_path)
    loaded, state = C3NNRegressor.load(tmp_path), torch.get_rng_state()
    np.testing.assert_array_equal(loaded.predict(maps), regressor.predict(maps))
    np.testing.assert_allclose(loaded.predict(maps[3:4]), regressor.predict(maps)[3:4], atol=0.01)
    assert (loaded.names_, loaded.orders_) == (["A", "n"], regressor.orders_)
    assert state.equal(torch.get_rng_state())
    with pytest.raises(InputError, match="a model for C3NNRegressor"):
        C3NNClassifier.load(tmp_path)


EVEN = np.linspace(0.2, 0.4, 60)
SHUFFLED = np.random.default_rng(0).permutation(EVEN) + 0.5


@pytest.mark.parametrize(
    ("theta", "message"),
    [
        (EVEN[:59], "X has 60 maps, but y has 59"),
        (np.c_[EVEN, np.ones(60)], "'p2' is constant"),
        (np.arange(60) % 2, "takes only 2 values"),
        (np.where(EVEN > 0.39, np.nan, EVEN), "not finite for map 57"),
        (["low"] * 60, "must be numbers"),
        (np.arange(60) // 6, "too few groups: 10, and 20 .* --groups 1"),
        (np.c_[EVEN, SHUFFLED, SHUFFLED * np.sqrt(EVEN / 0.3)], "'p3' follows from"),
    ],
)
def test_bad_parameters_get_one_message(regressor, rng, theta, message):
    with pytest.raises(InputError, match=message):
        clone(regressor).fit(rng.normal(size=(60, 8, 8)), theta)
