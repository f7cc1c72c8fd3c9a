from functools import partial

import healpy as hp
import numpy as np
import pytest

from c3nn.maps import patches
from c3nn.maps.patches import Patches


@pytest.mark.parametrize("layout", [Patches(), Patches(side=31, pixel_arcmin=20)])
def test_patches_are_what_healpys_projector_gives(layout):
    sky = np.random.default_rng(0).standard_normal((2, hp.nside2npix(128)), np.float32)
    cut = patches.cut(sky, layout)
    assert cut.shape == (58, 2, layout.side, layout.side)
    for ours, lon, lat in zip(cut, *np.degrees(patches.centres()), strict=True):
        projector = hp.projector.GnomonicProj(
            rot=(lon, lat, 45), xsize=layout.side, reso=layout.pixel_arcmin
        )
        np.testing.assert_array_equal(ours[1], projector.projmap(sky[1], partial(hp.vec2pix, 128)))


def test_no_two_patches_share_a_pixel():
    index = patches.pixels(512, Patches())
    owner = np.empty(hp.nside2npix(512), np.int8)
    owner[index] = np.arange(58)[:, None, None]
    assert (owner[index] == np.arange(58)[:, None, None]).all()


def test_patches_mostly_masked_in_any_channel_are_dropped():
    height = hp.pix2vec(64, np.arange(hp.nside2npix(64)))[2]
    sky = np.array([height, np.where(height > 0, height, np.nan)])
    layout = Patches(side=40, pixel_arcmin=30)
    cut = patches.cut(sky, layout)
    assert len(cut) == 29
    assert (cut[:, 0].mean(axis=(1, 2)) > 0).all()
    whole = patches.cut(sky, layout.model_copy(update={"min_seen": 1}))
    assert np.isnan(cut).any() and not np.isnan(whole).any() and 15 < len(whole) < 29
