import numpy as np
import pytest

import c3nn
from c3nn.errors import InputError
from c3nn.interpret import measure_shares, rank_configurations


def skewed(seed, shape, scale=1.0):
    noise = np.random.default_rng(seed).exponential(size=shape) - 1
    return scale * (noise + np.roll(noise, 1, -1) + np.roll(noise, 1, -2) + noise[:, ::-1])


def sums_and_moments(classes, weights, padding):
    order = 8 - weights.ndim
    ranked = rank_configurations(weights, order, top=None)
    table = measure_shares(ranked, weights, classes, padding=padding)
    sums = table.groupby("order")[["contribution_0", "contribution_1", "share"]].sum().to_numpy()
    moments = [c3nn.moments(maps, weights, order, padding).mean(0)[0, 1:] for maps in classes]
    return sums, np.transpose(moments)


@pytest.mark.parametrize(
    ("unit", "shape"), [(1, (2, 6, 9)), (1e-12, (2, 6, 9)), (1e12, (2, 6, 9)), (1, (1, 5, 6, 7))]
)
def test_all_configurations_add_up_to_the_moments(unit, shape):
    weights = np.random.default_rng(0).random((1, shape[0], *[3] * len(shape[1:])))
    classes = [skewed(label, (3, *shape), unit * (1 + label)) for label in (0, 1)]
    sums, moments = sums_and_moments(classes, weights, "periodic")
    np.testing.assert_allclose(sums[:, :2], moments, rtol=1e-4)
    np.testing.assert_allclose(sums[:, 2], 1, rtol=1e-4)


@pytest.mark.parametrize("padding", ["zero", "valid", "periodic"])
@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("sides", [(7, 10), (4, 7, 5)])
def test_edges_and_masks_bias_nothing(padding, masked, sides):
    """On constant maps every correlation is known, so only the counting is left to be wrong."""
    weights = np.random.default_rng(0).random((1, 1, *[3] * len(sides)))
    clean = [np.full((2, 1, *sides), value) for value in (1.0, 2.0)]
    classes = [maps.copy() for maps in clean]
    if masked:
        classes[0][0, 0, 2, 3] = classes[1][:, 0, -3:, :2] = np.nan
    sums, _ = sums_and_moments(classes, weights, padding)
    np.testing.assert_allclose(sums[:, :2], sums_and_moments(clean, weights, padding)[1], rtol=1e-5)


def test_weight_times_correlation_over_the_pairs_is_the_second_moment():
    radius = np.hypot(*(np.indices((5, 5)) - 2))
    weights, maps = np.exp(-radius)[None, None], skewed(0, (4, 1, 16, 12))
    total = 0
    for row in rank_configurations(weights, 2).itertuples():
        steps = np.argwhere(np.isclose(np.hypot(*(np.indices((9, 9)) - 4)), row.separation_pixels))
        total += row.weight * np.mean([maps * np.roll(maps, step - 4, (2, 3)) for step in steps])
    assert total == pytest.approx(c3nn.moments(maps, weights, 2, "periodic")[:, 0, 1].mean().item())


@pytest.mark.parametrize("step", [(0, 3), (2, 5), (0, 7)])
def test_a_planted_separation_has_the_largest_share(step):
    plain, base = np.random.default_rng(0).normal(size=(2, 200, 1, 32, 32))
    planted = (base + 0.3 * np.roll(base, step, (2, 3))) / np.hypot(1, 0.3)
    weights = np.ones((11, 11))
    table = measure_shares(rank_configurations(weights, 2), weights, [plain, planted])
    best = table.loc[table.share.idxmax()]
    assert best.separation_pixels == pytest.approx(np.hypot(*step))
    assert best["rank"] > 1, "the weight alone must not have found it"
    assert abs(best.share - 1) < 4 * best.share_error
    assert table.attrs["differences"][0]["difference"] > 3 * table.attrs["differences"][0]["error"]


def test_only_a_sample_of_the_named_maps_is_read():
    classes = [skewed(label, (60, 1, 8, 8)) for label in (0, 1)]
    for maps in classes:
        maps[40:] = np.inf
    weights = np.ones((3, 3))
    among = [np.arange(40)] * 2
    table = measure_shares(rank_configurations(weights), weights, classes, among=among, pixels=1280)
    assert table.attrs["maps"] == [20, 20]
    assert np.isfinite(table[["share", "share_error"]]).all(axis=None)


def test_maps_must_match_the_filter():
    weights = np.ones((2, 3, 3))
    with pytest.raises(InputError, match=r"two stacks \(D, 2, H, W\)"):
        measure_shares(rank_configurations(weights, 2), weights, [np.ones((4, 1, 8, 8))] * 2)
