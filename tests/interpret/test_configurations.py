from collections import defaultdict
from itertools import combinations, permutations
from math import dist

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from c3nn.interpret import rank_configurations, weight_summary
from c3nn.interpret.configurations import sites


def congruence_class(tuple_):
    return min(
        (
            tuple(round(dist(a[1:], b[1:]) ** 2) for a, b in combinations(ordered, 2)),
            tuple(site[0] for site in ordered),
        )
        for ordered in permutations(tuple_)
    )


def brute_force(weights, order):
    """Each congruence class's weight and number of orientations, from every tuple of sites."""
    placed = defaultdict(float)
    for tuple_ in combinations(np.ndindex(weights.shape), order):
        corner = [0, *map(min, zip(*(site[1:] for site in tuple_), strict=True))]
        layout = tuple(tuple(map(int.__sub__, site, corner, strict=True)) for site in tuple_)
        placed[layout] += np.prod([weights[site] for site in tuple_])
    classes = defaultdict(list)
    for layout, weight in placed.items():
        classes[congruence_class(layout)].append(weight)
    return {key: (sum(found), len(found)) for key, found in classes.items() if sum(found) > 0}


def listed(table, order):
    found = {}
    for row in table[table.order == order].itertuples():
        channels, pixels = sites(row)
        key = congruence_class(np.c_[channels, pixels].tolist())
        assert key not in found
        assert row.weight_per_orientation == pytest.approx(row.weight / row.orientations)
        found[key] = (row.weight, row.orientations)
    return found


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    np.testing.assert_allclose([found[key] for key in expected], list(expected.values()), rtol=1e-8)


def radial(profile, size):
    return profile(np.hypot(*(np.indices((size, size)) - size // 2)))[None]


@settings(max_examples=8)
@given(st.integers(0, 999), st.integers(1, 2), st.floats(0, 0.7))
def test_weights_equal_an_enumeration(seed, channels, sparsity):
    rng = np.random.default_rng(seed)
    weights = rng.uniform(0.1, 1, (channels, 3, 3)) * (rng.random((channels, 3, 3)) >= sparsity)
    table = rank_configurations(weights, top=None)
    for order in (2, 3, 4):
        assert_same(listed(table, order), brute_force(weights, order))


@pytest.mark.parametrize("isotropic", [True, False])
def test_congruence_goes_beyond_the_squares_symmetries(isotropic):
    """From size 7, a 3-4-5 step matches a straight one, and whole triangles turn with it."""
    weights = (
        radial(lambda r: 1 / (1 + r), 7)
        if isotropic
        else np.random.default_rng(0).random((1, 7, 7))
    )
    table = rank_configurations(weights, 3, top=None)
    for order in (2, 3):
        assert_same(listed(table, order), brute_force(weights, order))
    assert table.query("order == 2 and separation_pixels == 5").orientations.item() == 6


@pytest.mark.parametrize("isotropic", [True, False])
def test_shapes_in_a_box_equal_an_enumeration(isotropic):
    radius = np.linalg.norm(np.indices((3, 3, 3)) - 1, axis=0)
    weights = np.array([1 / (1 + radius), np.exp(-radius)])
    weights *= 1 if isotropic else np.random.default_rng(0).random(weights.shape)
    table = rank_configurations(weights[None], 3, top=None, cell_mpc=4)
    for order in (2, 3):
        assert_same(listed(table, order), brute_force(weights, order))
    np.testing.assert_array_equal(table.separation_mpc, 4 * table.separation_pixels)


@pytest.mark.parametrize("effort", [1, 1e-3])
def test_the_bounded_search_keeps_its_promises(effort):
    weights = radial(lambda r: np.exp(-((r - 1.5) ** 2)), 5) * np.random.default_rng(0).random(
        (5, 5)
    )
    table = rank_configurations(weights, top=5, effort=effort)
    for search in table.attrs["searches"][1:]:
        found, everything = listed(table, search["order"]), brute_force(weights, search["order"])
        assert_same(found, {key: everything[key] for key in found})
        fifth = sorted(weight for weight, _ in found.values())[-5]
        heaviest_missed = max(everything[key][0] for key in everything.keys() - found.keys())
        assert heaviest_missed <= max(fifth, search["ceiling"])
        assert (search["ceiling"] == 0) == (effort == 1)


def test_a_flat_disc_favours_distances_with_many_orientations():
    pairs = rank_configurations(radial(lambda r: 1.0 * (r <= 15), 31), 2, pixel_arcmin=6)
    np.testing.assert_allclose(pairs.separation_pixels[:3], np.sqrt([65, 85, 25]))
    assert pairs.separation_arcmin[2] == 30
    assert pairs.separation_pixels[pairs.weight_per_orientation.idxmax()] == 1


def test_one_pixel_has_configurations_only_across_channels():
    weights = np.zeros((3, 5, 5))
    weights[:, 2, 2] = [1, 2, 3]
    table = rank_configurations(weights)
    assert dict(zip(table.channels, table.weight.round(9), strict=True)) == {
        "2 3": 6, "1 3": 3, "1 2": 2, "1 2 3": 6,
    }  # fmt: skip
    assert rank_configurations(weights[:1]).empty
    assert rank_configurations(weights, 1).empty
    summary = weight_summary(weights, 4)
    assert summary.order.tolist() == [2, 3]
    np.testing.assert_allclose(summary[["one_pixel", "shared_pixel", "span_high"]], [[1, 1, 0]] * 2)


def test_the_one_pixel_fraction_equals_the_tables():
    weights = np.random.default_rng(0).random((3, 3, 3)) ** 8
    table = rank_configurations(weights, 3, top=None)
    one_pixel = (table.weight * (table.separation_pixels == 0)).groupby(table.order).sum()
    expected = one_pixel / table.groupby("order").weight.sum()
    np.testing.assert_allclose(weight_summary(weights, 3).one_pixel, expected)
