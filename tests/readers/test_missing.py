"""Missing pixels are masked however they were marked, and real values never are."""

import h5py
import healpy as hp
import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from planted import adding, field, holes, ladder_of, smooth

from c3nn.errors import InputError
from c3nn.maps.readers import read_maps
from c3nn.sources import HealpixFiles
from c3nn.sources.source import Ingredients

RNG = np.random.default_rng(0)
MAPS = field(RNG, 20, power=smooth(1))
MAPS /= MAPS.std()
HOLES = np.isnan([[holes(32, seed)] for seed in range(20)])
LONE = RNG.random(MAPS.shape) < 1e-3


def masked_in(tmp_path, maps):
    np.save(tmp_path / "maps.npy", maps)
    return np.isnan(read_maps(tmp_path / "maps.npy").maps[np.arange(len(maps))])


@pytest.mark.parametrize("where", [HOLES, LONE])
@pytest.mark.parametrize(
    "fill", [-99, -9999, 1e20, 9.97e36, -1.6375e24, hp.UNSEEN * RNG.integers(1, 4, MAPS.shape)]
)
@pytest.mark.parametrize("maps", [MAPS, RNG.poisson(2, MAPS.shape)])
def test_sentinels_are_masked(tmp_path, maps, fill, where):
    np.testing.assert_array_equal(masked_in(tmp_path, np.where(where, fill, maps)), where)


@pytest.mark.parametrize("maps", [MAPS, 1 + 0.1 * MAPS, np.exp(MAPS), RNG.poisson(50, MAPS.shape)])
@pytest.mark.parametrize("centred", [False, True])
def test_holes_filled_with_zero_are_masked(tmp_path, maps, centred):
    filled = maps * ~HOLES
    filled = filled - centred * filled.mean(axis=(2, 3), keepdims=True)
    np.testing.assert_array_equal(masked_in(tmp_path, filled), HOLES)


@pytest.mark.parametrize(
    "maps",
    [
        RNG.poisson(0.02, MAPS.shape),
        RNG.poisson(np.exp(2 * MAPS)),
        np.rint(10 * MAPS),
        MAPS.astype(np.float16),
        MAPS.clip(-1, 1.5),
        MAPS.clip(min=0) ** 3,
        10 ** (21 + 1.5 * MAPS),
        np.where(MAPS > 1.5, 10 ** RNG.uniform(3, 11, MAPS.shape), 0),
        RNG.poisson(1, MAPS.shape) * RNG.uniform(0.9, 1.1, MAPS.shape),
    ],
)
def test_real_values_are_not(tmp_path, maps):
    assert not masked_in(tmp_path, maps).any()


def test_filled_holes_at_other_places_are_no_finding():
    first, second = (field(RNG, 100, power=smooth(1)) for _ in range(2))
    fitted = ladder_of(first, np.nan_to_num(second * [[holes(32, seed)] for seed in range(100)]))
    assert (adding(fitted), fitted.summary()["filled_maps"]) == ([], 100)


def test_a_declared_fill_is_masked_even_among_real_values(tmp_path):
    counts = RNG.integers(5, 15, (2, 16, 16))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["maps"] = counts
        file["maps"].attrs["_FillValue"] = 7
    assert (np.isnan(read_maps(tmp_path / "a.h5").maps[np.arange(2)][:, 0]) == (counts == 7)).all()
    sky = RNG.integers(5, 15, 3072).astype("i2")
    for card in ("BAD_DATA", "TNULL1"):
        hdu = fits.BinTableHDU(Table({"SIGNAL": sky}))
        hdu.header.update({"NSIDE": 16, card: 7})
        hdu.writeto(path := tmp_path / f"{card}.fits")
        [read] = HealpixFiles(path=path).open_all(Ingredients()).read(0)
        np.testing.assert_array_equal(np.isnan(read), sky == 7)


def test_maps_past_the_limit_are_refused_unread(tmp_path):
    np.lib.format.open_memmap(tmp_path / "huge.npy", "w+", np.float32, (10, 8192, 8192))
    with pytest.raises(InputError, match=r"8192 × 8192 is over the limit.*cut it into tiles"):
        read_maps(tmp_path / "huge.npy")
