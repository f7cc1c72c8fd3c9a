from itertools import combinations, product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from planted import field, holes, smooth

import c3nn
from c3nn.errors import InputError
from c3nn.interpret import predict_moments, xi_from_spectrum

PADDINGS = ["zero", "valid", "periodic"]
SHIFT = 1.5


def xi(r):
    return 0.4 * np.exp(-r / 3)


def two_channels(r):
    return np.array([[xi(r), 0.5 * xi(r)], [0.5 * xi(r), xi(r) + 0.3 * (r == 0)]])


def wick(covariance):
    c = covariance
    return c[0, 1] * c[2, 3] + c[0, 2] * c[1, 3] + c[0, 3] * c[1, 2]


def lognormal_product(covariance):
    """The sum over graphs that leave no point alone (Hilbert et al. 2011, appendix B)."""
    n = len(covariance)
    edges = list(combinations(range(n), 2))
    graphs = (g for k in range(1, len(edges) + 1) for g in combinations(edges, k))
    spanning = (g for g in graphs if len({point for edge in g for point in edge}) == n)
    return SHIFT**n * sum(np.prod([covariance[e] / SHIFT**2 for e in g], axis=0) for g in spanning)


def brute_force(weights, correlation, shape, order, padding, product_mean):
    """Eq. 1 as written: every tuple at every centre, with the true distances on the map."""
    sites = np.array(list(combinations(np.ndindex(weights.shape), order)))
    k, y, x = sites.T
    half = weights.shape[-1] // 2
    margin = half * (padding == "valid")
    means = []
    for row, column in product(*(range(margin, n - margin) for n in shape)):
        ys, xs = y - half + row, x - half + column
        if padding == "periodic":
            ys, xs = ys % shape[0], xs % shape[1]
        on_map = np.all((ys >= 0) & (ys < shape[0]) & (xs >= 0) & (xs < shape[1]), axis=0)
        distances = np.hypot(ys[:, None] - ys, xs[:, None] - xs)
        values = np.array(correlation(distances), ndmin=5)
        covariance = values[k[:, None], k, *np.indices(distances.shape)]
        means.append(np.sum(weights[k, y, x].prod(0) * on_map * product_mean(covariance)))
    return np.mean(means)


@given(st.integers(0, 999), st.sampled_from(["zero", "valid"]), st.integers(3, 6))
def test_gaussian_orders_equal_a_sum_over_tuples(seed, padding, height):
    weights = np.random.default_rng(seed).random((2, 3, 3)) ** 4
    shape = (height, 4)
    found = predict_moments(weights, two_channels, shape, padding=padding).predicted
    second = brute_force(weights, two_channels, shape, 2, padding, lambda c: c[0, 1])
    fourth = brute_force(weights, two_channels, shape, 4, padding, wick)
    np.testing.assert_allclose(found, [0, second, 0, fourth], rtol=1e-10)


@pytest.mark.parametrize("padding", PADDINGS)
@pytest.mark.parametrize("ring", [1, 1e-3, 1e-9])
def test_lognormal_orders_equal_a_sum_over_tuples(padding, ring):
    weights = ring * np.random.default_rng(0).random((1, 3, 3))
    weights[0, 1, 1] = 1
    found = predict_moments(
        weights, xi, (5, 7), distribution="lognormal", shift=SHIFT, padding=padding
    )
    expected = [brute_force(weights, xi, (5, 7), n, padding, lognormal_product) for n in (2, 3, 4)]
    np.testing.assert_allclose(found.predicted[1:], expected, rtol=3e-3)
    assert np.all(
        abs(found.predicted[1:] / expected - 1) < 6 * found.integration_error[1:] / expected + 1e-9
    )


@pytest.mark.parametrize("padding", PADDINGS)
@pytest.mark.parametrize("shift", [None, SHIFT])
def test_theory_is_within_four_standard_errors_of_simulated_maps(padding, shift):
    shape, rng = (12, 16), np.random.default_rng(1)
    y, x = np.indices(shape).reshape(2, -1)
    covariance = xi(np.hypot(y[:, None] - y, x[:, None] - x))
    if shift:
        covariance = np.log1p(covariance / shift**2)
    maps = rng.multivariate_normal(np.zeros(len(y)), covariance, 4000, method="cholesky")
    if shift:
        maps = shift * np.expm1(maps - covariance[0, 0] / 2)
    weights = rng.random((1, 1, 7, 7))
    measured = c3nn.moments(maps.reshape(-1, 1, *shape), weights, 4, padding)[:, 0].numpy()
    distribution = "lognormal" if shift else "gaussian"
    found = predict_moments(
        weights, xi, shape, distribution=distribution, shift=shift, padding=padding
    )
    error = measured.std(0) / np.sqrt(len(measured))
    assert np.all(abs(found.predicted - measured.mean(0)) < 4 * error)
    assert error[1] < 0.03 * found.predicted[1], "the comparison must be able to fail"


def test_a_periodic_field_is_measured_the_short_way_round():
    weights = np.zeros((5, 5))
    weights[2, [0, 4]] = 1
    found = predict_moments(weights, xi, (5, 5), padding="periodic", periodic_field=True)
    np.testing.assert_allclose(found.predicted, [0, xi(1), 0, 0])


def test_a_gaussian_beam_spectrum_gives_a_gaussian_correlation():
    sigma, ell = np.radians(0.25), np.arange(2000)
    r = np.linspace(0, 10, 11)
    found = xi_from_spectrum(np.exp(-ell * (ell + 1) * sigma**2), pixel_arcmin=6)(r)
    expected = np.exp(-(np.radians(r / 10) ** 2) / (4 * sigma**2)) / (4 * np.pi * sigma**2)
    np.testing.assert_allclose(found, expected, rtol=1e-3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"distribution": "lognormal"}, "needs a non-zero shift"),
        ({"distribution": "other", "order": 3}, "from order 1 to 2"),
        ({"weights": np.ones((2, 3, 3))}, "xi must return"),
        ({"weights": np.ones((4, 4))}, "F odd"),
        ({"weights": -np.ones((3, 3))}, "not negative"),
        ({"padding": "same"}, "padding must be"),
    ],
)
def test_bad_arguments_are_named(changes, message):
    with pytest.raises(InputError, match=message):
        predict_moments(**{"weights": np.ones((3, 3)), "xi": xi, "shape": (8, 8), **changes})


@pytest.mark.parametrize("padding", ["zero", "valid", "periodic"])
@pytest.mark.parametrize("shift", [None, 1.0])
def test_theory_holds_under_wide_holes_and_only_if_it_knows_of_them(padding, shift):
    side, rng = 32, np.random.default_rng(0)
    gaussian = field(rng, 6000, side, smooth(1.2), crop=16)
    gaussian *= 0.5 / gaussian.std()
    maps = np.expm1(gaussian - 0.125) if shift else gaussian

    def xi(r):
        plain = 0.25 * np.exp(-(r**2) / (4 * 1.2**2))
        return np.expm1(plain) if shift else plain

    mask, weights = holes(side, seed=1), np.ones((1, 1, 15, 15))
    measured = c3nn.moments(torch.tensor(maps * mask).float(), torch.tensor(weights), 4, padding)
    mean, error = measured[:, 0].mean(0).numpy(), measured[:, 0].std(0).numpy() / np.sqrt(6000)
    law = {"distribution": "lognormal", "shift": shift} if shift else {}
    knowing, blind = (
        predict_moments(weights, xi, (side, side), padding=padding, holes=known, **law)["predicted"]
        for known in (np.isnan(mask), None)
    )
    assert (abs(knowing - mean) < 4 * error).all()
    assert abs(blind[1] - mean[1]) > 4 * error[1]
