import healpy as hp
import numpy as np
import pytest
from astropy.io import fits

from c3nn.errors import InputError
from c3nn.maps.masks import comparable
from c3nn.maps.patches import cut
from c3nn.maps.readers import read_maps
from c3nn.maps.readers.regrading import regrade
from c3nn.sources import HealpixFiles
from c3nn.sources.source import Ingredients

NSIDE = 16
X, Y, HEIGHT = hp.pix2vec(NSIDE, np.arange(hp.nside2npix(NSIDE)))
SKY = np.float32([5 + np.sin(5 * X) * np.cos(4 * Y) + HEIGHT, np.cos(7 * X + 3 * HEIGHT)])
SEEN = HEIGHT + X > -0.2
NESTED = np.array(hp.reorder(SKY, r2n=True))


def centred(sky):
    return sky - np.nanmean(sky, axis=-1, keepdims=True, dtype=float)


def read(path, index=0, **settings):
    return HealpixFiles(path=path, **settings).open_all(Ingredients()).read(index)


@pytest.mark.parametrize("nest", [False, True])
@pytest.mark.parametrize("partial", [False, True])
@pytest.mark.parametrize(("name", "dtype"), [("ciel é.FITS", "f4"), ("a.fits.gz", "f8")])
def test_fits_skies_follow_their_header(tmp_path, nest, partial, name, dtype):
    stored = np.where(SEEN, SKY.astype(dtype), hp.UNSEEN)
    stored = hp.reorder(stored, r2n=True) if nest else stored
    hp.write_map(tmp_path / name, stored, nest=nest, partial=partial, column_names=["K1", "K2"])
    expected = centred(np.where(SEEN, SKY, np.nan))
    np.testing.assert_allclose(read(tmp_path / name), expected, atol=1e-6)
    np.testing.assert_allclose(read(tmp_path / name, key="k2"), expected[1:], atol=1e-6)


def test_which_axes_are_skies_and_which_channels(tmp_path):
    np.save(tmp_path / "all.npy", [SKY, -SKY])
    np.save(tmp_path / "rows.npy", SKY)
    for number, sky in enumerate([SKY, -SKY]):
        np.save(tmp_path / f"sky{number}.npy", sky.astype(">f8", order="F"))
        for field, channel in enumerate(sky):
            hp.write_map(tmp_path / f"run{number}-f1z{field}.fits", channel)
    for pattern, channels in (("all.npy", None), ("sky*.npy", None), ("run*.fits", 2)):
        sky = read(tmp_path / pattern, 1, channels=channels)
        np.testing.assert_allclose(sky, centred(-SKY), atol=1e-6)
    np.testing.assert_allclose(read(tmp_path / "rows.npy", 1), centred(SKY[1:]), atol=1e-6)


def test_a_nested_array_is_not_taken_for_ring(tmp_path):
    np.save(tmp_path / "a.npy", NESTED[0])
    with pytest.raises(InputError, match=r"a\.npy: looks NESTED"):
        read(tmp_path / "a.npy")
    np.testing.assert_allclose(
        read(tmp_path / "a.npy", ordering="nested"), centred(SKY[:1]), atol=1e-6
    )


@pytest.mark.parametrize("nside", [2, 16, 64])
def test_regrading_is_healpys(nside):
    expected = hp.ud_grade(np.where(SEEN, SKY, hp.UNSEEN), nside, pess=True)
    expected[hp.mask_bad(expected)] = np.nan
    np.testing.assert_allclose(regrade(np.where(SEEN, SKY, np.nan), nside), expected, atol=1e-6)


@pytest.mark.parametrize("nside", [16, 32])
def test_a_mask_file_of_any_nside_and_ordering(tmp_path, nside):
    hp.write_map(tmp_path / "sky.fits", SKY)
    mask = hp.ud_grade(SEEN * 1.0, nside, order_out="NESTED")
    hp.write_map(tmp_path / "mask.fits", mask, nest=True, dtype=np.uint8)
    sky = read(tmp_path, mask=tmp_path / "mask.fits")
    np.testing.assert_allclose(sky, centred(np.where(SEEN, SKY, np.nan)), atol=1e-6)


def test_zeros_outside_a_footprint_are_not_taken_for_signal(tmp_path):
    path = tmp_path / "survey.fits"
    hp.write_map(path, SKY[0] * SEEN)
    with pytest.raises(InputError, match=r"survey.fits: 4\d% of the sky is exactly 0"):
        read(path)
    np.testing.assert_array_equal(np.isnan(read(path, mask=path)[0]), ~SEEN)


def test_read_maps_cuts_skies_into_patches_grouped_by_sky(tmp_path):
    for number in range(4):
        hp.write_map(tmp_path / f"{number}.fits", SKY[0] * (number + 1))
    maps = read_maps(tmp_path, groups=2)
    assert maps.groups.tolist() == ["0"] * 116 + ["1"] * 116
    assert (maps.pixel_arcmin, maps.masked) == (6, False)
    np.testing.assert_allclose(maps.maps[np.arange(58, 116)], cut(centred(2 * SKY[:1])), atol=1e-5)
    assert read_maps(tmp_path, pixel_arcmin=120).maps.shape == (232, 1, 10, 10)


def test_skies_of_other_footprints_or_nsides_are_not_compared(tmp_path):
    np.save(tmp_path / "full.npy", SKY[0])
    np.save(tmp_path / "part.npy", np.where(SEEN, SKY[0], np.nan))
    np.save(tmp_path / "fine.npy", hp.ud_grade(SKY[0], 32))

    def pair(other, **options):
        paths = (tmp_path / name for name in ("full.npy", other))
        return comparable(*(read_maps(path, pixel_arcmin=120, **options) for path in paths))[0]

    with pytest.raises(InputError, match=r"full.npy and .*part.npy have different masks"):
        pair("part.npy")
    with pytest.raises(InputError, match="nside 16 against 32"):
        pair("fine.npy")
    a, b = pair("part.npy", mask=tmp_path / "part.npy")
    every = np.arange(len(a.groups))
    np.testing.assert_array_equal(a.maps[every], b.maps[every])


@pytest.mark.parametrize(
    ("sky", "settings", "cause"),
    [
        (np.ones(768), {}, "sky 0 is constant"),
        (np.where(SEEN, SKY[0], np.inf), {}, "sky 0 has infinite"),
        (np.full(768, hp.UNSEEN), {}, "sky 0 is wholly masked"),
        (np.arange(1000), {}, r"the shape \(1000,\) does not end in"),
        (SKY, {"nside": 32}, "has nside 16, which is coarser"),
        (SKY, {"skies": 3}, "has 2 skies"),
    ],
)
def test_a_bad_sky_is_named(tmp_path, sky, settings, cause):
    np.save(tmp_path / "bad.npy", sky)
    with pytest.raises(InputError, match=f"bad.npy: {cause}"):
        read(tmp_path / "bad.npy", **settings)


def test_a_bad_table_is_named(tmp_path):
    path = tmp_path / "bad.fits"
    hp.write_map(path, SKY, column_names=["K1", "K2"])
    with pytest.raises(InputError, match=r"bad.fits: has 0 columns named 'K3', among K1, K2"):
        read(path, key="K3")
    fits.setval(path, "ORDERING", value="NUNIQ", ext=1)
    with pytest.raises(InputError, match=r"bad.fits: its ORDERING is NUNIQ"):
        read(path)
    path.write_bytes(path.read_bytes()[:10_000])
    with pytest.raises(InputError, match=r"bad.fits: is truncated"):
        read(path)
