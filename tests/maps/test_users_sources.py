"""A user's files go through the same noise, smoothing, patches and store as simulations."""

import healpy as hp
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from c3nn.errors import InputError
from c3nn.maps import patches
from c3nn.maps.observing import Observation
from c3nn.maps.patches import Patches
from c3nn.maps.settings import Recipe
from c3nn.maps.stages import build
from c3nn.sources import FlatFiles, HealpixFiles

LAYOUT = Patches(side=12, pixel_arcmin=100)


@pytest.fixture
def flat(tmp_path):
    """Maps whose structure half precision would lose beside their mean."""
    maps = 1000 + np.random.default_rng(0).standard_normal((6, 2, 40, 50), "f4")
    np.save(tmp_path / "maps.npy", maps)
    return maps


def test_flat_maps_are_stored_exactly(flat, tmp_path):
    recipe = Recipe(source=FlatFiles(path=tmp_path / "maps.npy", groups=3))
    stored = build(recipe, Observation(name="mine"), tmp_path / "store")
    np.testing.assert_array_equal(stored.maps[np.arange(6)], flat)
    assert not stored.masked and not stored.mask_dependent
    assert list(np.unique(stored.groups, return_counts=True)[1]) == [3, 3]
    with pytest.raises(InputError, match="already holds a store"):
        build(recipe, Observation(name="mine"), tmp_path / "store")


def test_flat_maps_are_smoothed_once_their_pixel_size_is_known(flat, tmp_path):
    path, observation = tmp_path / "maps.npy", Observation(name="mine", smoothing=4.70964)
    with pytest.raises(InputError, match=r"maps\.npy: .* pixel_arcmin"):
        build(Recipe(source=FlatFiles(path=path)), observation, tmp_path / "store")
    recipe = Recipe(source=FlatFiles(path=path, pixel_arcmin=2))
    stored = build(recipe, observation, tmp_path / "store")
    inside = np.s_[..., 5:-5, 5:-5]
    expected = gaussian_filter(flat, 1, axes=(2, 3))
    np.testing.assert_allclose(stored.maps[np.arange(6)][inside], expected[inside], atol=1e-3)


def test_partial_healpix_skies_fill_several_shards(tmp_path):
    skies = np.random.default_rng(0).standard_normal((7, hp.nside2npix(32)), "f4")
    skies[:, 5000:] = hp.UNSEEN
    for number, sky in enumerate(skies):
        hp.write_map(tmp_path / f"sky{number}.fits", sky, dtype=np.float32)
    recipe = Recipe(source=HealpixFiles(path=tmp_path / "sky*.fits"))
    stored = build(recipe, Observation(name="mine", patches=LAYOUT), tmp_path / "store")
    skies[:, 5000:] = np.nan
    skies -= np.nanmean(skies, axis=1, keepdims=True)
    expected = np.concatenate([patches.cut(sky[None], LAYOUT) for sky in skies])
    assert stored.masked and stored.mask_dependent
    assert len(set(stored.groups)) == 7 and len(stored.groups) == len(expected) < 7 * 29
    np.testing.assert_allclose(stored.maps[np.arange(len(expected))], expected, atol=1e-6)
