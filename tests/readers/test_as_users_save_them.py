"""Files that are easy to misread, or to refuse without cause."""

import h5py
import healpy as hp
import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS, DistortionLookupTable, Sip
from readers.cosmogrid_tree import draw_counts, shell_table, write_projected, write_run
from scipy.ndimage import gaussian_filter

from c3nn.errors import InputError
from c3nn.maps.readers import read_maps
from c3nn.maps.readers.tables import read_cl, read_nz
from c3nn.sources import CosmoGridProjected, CosmoGridShells, HealpixFiles
from c3nn.sources.source import Ingredients

RNG = np.random.default_rng(0)
IMAGES = RNG.normal(size=(4, 32, 32)).astype("f4")


def smooth_sky(nside):
    return hp.smoothing(RNG.normal(size=12 * nside**2), fwhm=np.radians(200 / nside)).astype("f4")


SKY, SEEN = smooth_sky(32), smooth_sky(32) > -0.1


def blurred(shape, widths):
    return gaussian_filter(RNG.normal(size=shape), widths).astype("f4")


def sky_in(path, **settings):
    return HealpixFiles(path=path, **settings).open_all(Ingredients()).read(0)


def assert_is_the_sky(found, seen=True, sky=SKY):
    expected = np.where(seen, sky, np.nan)
    np.testing.assert_allclose(found, [expected - np.nanmean(expected)], atol=1e-5)


def write_table(path, columns, **cards):
    hdu = fits.BinTableHDU(Table(columns))
    hdu.header.update(cards)
    hdu.writeto(path)
    return path


@pytest.mark.parametrize(
    ("shape", "widths", "cause"),
    [
        ((32, 32, 100), (0, 0, 0), "end in the maps' number"),
        ((32, 48, 100), (1, 1, 0), "end in the maps' number"),
        ((32, 32, 32), (1, 1, 0), "end in the maps' number"),
        ((5, 32, 32, 12), (0, 0, 0, 0), "end in channels"),
        ((5, 32, 40, 12), (0, 1, 1, 1), "end in channels"),
        ((5, 24, 24, 24), (0, 0, 0, 0), "boxes"),
        ((24, 24, 24), (1, 1, 1), "boxes"),
        ((6, 3072, 1), (0, 0, 0), "pixels on the last axis"),
        ((12288, 4), (0, 0), "pixels on the last axis"),
        ((200, 3072), (0, 0), "nside 16; set `ordering`"),
        ((20, 4, 768), (0, 0, 0), "skies"),
        ((20, 27648), (0, 0), "nside 48.*power of 2"),
    ],
)
def test_axes_in_another_order_are_refused(tmp_path, shape, widths, cause):
    np.save(tmp_path / "a.npy", blurred(shape, widths))
    with pytest.raises(InputError, match=cause):
        read_maps(tmp_path / "a.npy")


@pytest.mark.parametrize(
    "shape",
    [(32, 32, 32), (32, 32, 48), (100, 32, 48), (3, 13, 32, 32), (3, 20, 16, 16), (9, 96, 192)],
)
def test_axes_in_the_right_order_are_not(tmp_path, shape):
    np.save(tmp_path / "a.npy", blurred(shape, (0,) * (len(shape) - 2) + (1, 1)))
    assert read_maps(tmp_path / "a.npy").maps.shape[2:] == shape[-2:]


def test_shells_are_not_skies(tmp_path):
    write_run(tmp_path, draw_counts(0, nside=32))
    with pytest.raises(InputError, match=r"particle shells.*kind: cosmogrid"):
        read_maps(tmp_path / "compressed_shells.npz")


def test_a_cut_skys_counts_and_errors_are_no_channels(tmp_path):
    [pixels] = np.nonzero(SEEN)
    columns = {"PIXEL": pixels, "SIGNAL": SKY[SEEN], "N_OBS": pixels % 5, "SERROR": pixels / 9}
    assert_is_the_sky(sky_in(write_table(tmp_path / "a.fits", columns, NSIDE=32)), SEEN)


def test_a_table_needs_no_keywords(tmp_path):
    path = write_table(tmp_path / "a.fits", {"T": SKY.reshape(-1, 1024)})
    assert_is_the_sky(sky_in(path), sky=hp.read_map(path))
    assert read_maps(path, pixel_arcmin=120).nside == 32


def test_nested_values_under_a_ring_header(tmp_path):
    hp.write_map(tmp_path / "a.fits", hp.reorder(SKY, r2n=True))
    with pytest.raises(InputError, match="looks NESTED, but its header says RING"):
        sky_in(tmp_path / "a.fits")
    assert_is_the_sky(sky_in(tmp_path / "a.fits", ordering="nested"))


def test_noise_hides_no_ordering_and_invents_none(tmp_path):
    signal = hp.ud_grade(SKY / SKY.std(), 128)
    for amplitude in (0, 0.15):
        noisy = amplitude * signal + RNG.normal(size=signal.shape)
        np.save(tmp_path / "ring.npy", noisy)
        assert_is_the_sky(sky_in(tmp_path / "ring.npy"), sky=noisy)
    np.save(tmp_path / "nested.npy", hp.reorder(noisy, r2n=True))
    with pytest.raises(InputError, match="looks NESTED"):
        sky_in(tmp_path / "nested.npy")


@pytest.mark.parametrize("nested_sky", [False, True])
def test_a_mask_need_not_share_its_skys_ordering(tmp_path, nested_sky):
    np.save(tmp_path / "sky.npy", hp.reorder(SKY, r2n=True) if nested_sky else SKY)
    np.save(tmp_path / "mask.npy", SEEN if nested_sky else hp.reorder(SEEN * 1.0, r2n=True))
    ordering = "nested" if nested_sky else "ring"
    assert_is_the_sky(
        sky_in(tmp_path / "sky.npy", mask=tmp_path / "mask.npy", ordering=ordering), SEEN
    )


def test_a_mask_in_another_frame_is_refused(tmp_path):
    hp.write_map(tmp_path / "sky.fits", SKY, coord="C")
    hp.write_map(tmp_path / "mask.fits", SEEN * 1.0, coord="G")
    with pytest.raises(InputError, match=r"in Galactic coordinates, and .* in equatorial"):
        sky_in(tmp_path / "sky.fits", mask=tmp_path / "mask.fits")


@pytest.mark.parametrize(
    ("columns", "key"),
    [
        ({"I": SEEN, "Q": SEEN, "U": SEEN}, None),
        ({"TEMPERATURE": SEEN, "N_OBS": ~SEEN}, None),
        ({"DEPTH": ~SEEN, "MASK": SEEN}, None),
        ({"GAL020": ~SEEN, "GAL040": SEEN}, "gal040"),
    ],
)
def test_a_sky_mask_among_several_columns(tmp_path, columns, key):
    hp.write_map(tmp_path / "sky.fits", SKY)
    mask = write_table(
        tmp_path / "mask.fits", {n: np.float32(c) for n, c in columns.items()}, NSIDE=32
    )
    assert_is_the_sky(sky_in(tmp_path / "sky.fits", mask=mask, mask_key=key), SEEN)
    if key:
        with pytest.raises(InputError, match="name one with `mask_key`"):
            sky_in(tmp_path / "sky.fits", mask=mask)


@pytest.mark.parametrize(("name", "key"), [("mask", None), ("footprint", "footprint")])
def test_a_flat_mask_among_several_arrays(tmp_path, name, key):
    np.save(tmp_path / "maps.npy", IMAGES)
    np.savez(tmp_path / "survey.npz", noise=IMAGES[1], **{name: IMAGES[0] > -1})
    maps = read_maps(tmp_path / "maps.npy", mask=tmp_path / "survey.npz", mask_key=key).maps
    np.testing.assert_array_equal(np.isnan(maps[np.array([2])][0, 0]), IMAGES[0] <= -1)


def sky_wcs(projection, declination=0):
    wcs = WCS(naxis=2)
    wcs.wcs.ctype, wcs.wcs.cdelt = [f"RA---{projection}", f"DEC--{projection}"], [-0.05, 0.05]
    wcs.wcs.crpix = [16, 16 - declination / 0.05]
    return wcs


@pytest.mark.parametrize("kind", ["angle", "sip", "lookup", "equator"])
def test_the_pixel_size_is_that_of_the_wcs(tmp_path, kind):
    wcs = sky_wcs({"sip": "TAN-SIP", "equator": "CAR"}.get(kind, "TAN"))
    if kind == "sip":
        wcs.sip = Sip(*np.full((2, 3, 3), 1e-9), None, None, wcs.wcs.crpix)
    if kind == "lookup":
        wcs.cpdis1 = wcs.cpdis2 = DistortionLookupTable(
            np.zeros((33, 33), "f4"), (1, 1), (1, 1), (1, 1)
        )
    hdus = wcs.to_fits(relax=True)
    hdus[0].data, hdus[0].header["ANGLE"] = IMAGES, 45.0
    hdus.writeto(tmp_path / "a.fits")
    assert read_maps(tmp_path / "a.fits").pixel_arcmin == pytest.approx(3)


def test_car_pixels_far_from_the_equator_are_not_square(tmp_path):
    fits.writeto(tmp_path / "a.fits", IMAGES, sky_wcs("CAR", 60).to_header())
    with pytest.raises(InputError, match=r"not square on the sky, but 1.4\d+′ by 3′"):
        read_maps(tmp_path / "a.fits")


@pytest.mark.parametrize("key", [None, "kappa"])
@pytest.mark.parametrize("compression", [None, "gzip"])
def test_hdf5_links_and_a_file_that_is_still_open(tmp_path, key, compression):
    with h5py.File(tmp_path / "outer.h5", "w") as outer:
        outer["kappa"] = h5py.ExternalLink("inner.h5", "/run/maps")
    with h5py.File(tmp_path / "inner.h5", "w") as inner:
        inner.create_dataset("run/maps", data=IMAGES, compression=compression)
        inner["kappa"], inner["broken"] = h5py.SoftLink("/run/maps"), h5py.SoftLink("/none")
        while_open = read_maps(tmp_path / "inner.h5", key=key).maps[np.arange(4)]
        assert inner["run/maps"].shape == IMAGES.shape
    for found in (while_open, read_maps(tmp_path / "outer.h5", key=key).maps[np.arange(4)]):
        np.testing.assert_array_equal(found[:, 0], IMAGES)


def test_a_sound_file_that_cannot_be_read_gets_its_real_cause(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("maps", (2, 32, 32), "f4", compression=32001, allow_unknown_filter=True)
    with pytest.raises(InputError, match="compressed by HDF5 filter 32001"):
        read_maps(tmp_path / "a.h5")
    with pytest.raises(InputError, match="column CL has 65 values for 12288 pixels"):
        read_maps(write_table(tmp_path / "a.fits", {"CL": np.ones(65)}, NSIDE=32))


@pytest.mark.parametrize(
    "header",
    [
        "total [l(l+1)/2pi] C_l's\n\n1:l 2:lens[1]-lens[1]",
        "l Dl_TT",
        "ell Dell_kk",
        "l l(l+1) C_l / 2pi",
        "L TT",
        "L W1xW1",
    ],
)
def test_a_spectrum_times_ell_squared_is_refused(tmp_path, header):
    np.savetxt(tmp_path / "cl.txt", [[2, 1], [3, 1]], header=header)
    with pytest.raises(InputError, match="plain C_ℓ is needed"):
        read_cl(tmp_path / "cl.txt")


def test_a_plain_spectrum_beside_it_is_not(tmp_path):
    np.savetxt(tmp_path / "cl.txt", [[2, 5, 1], [3, 5, 2]], header="middle model\nell D_ell C_ell")
    assert read_cl(tmp_path / "cl.txt", "C_ell").tolist() == pytest.approx([0, 0, 1, 2])


def test_redshift_bins_follow_their_numbers(tmp_path):
    columns = {
        "BIN10": [0, 0, 1.0],
        "Z_MID": [0.5, 1, 1.5],
        "BIN2": [0, 1.0, 0],
        "BIN1": [1.0, 0, 0],
    }
    Table(columns).write(tmp_path / "nz.csv")
    for path in (tmp_path / "nz.csv", write_table(tmp_path / "nz.fits", columns)):
        assert read_nz([path])[1].argmax(axis=1).tolist() == [0, 1, 2]


@pytest.mark.parametrize(("prefix", "independent"), [("run", True), ("perm", False)])
def test_projected_maps_give_four_bins_at_their_own_nside(tmp_path, prefix, independent):
    [seen] = np.nonzero(hp.pix2vec(32, np.arange(12288))[0] > 0.2)
    kappa = np.outer([1, 2, 3, 4], SKY[seen])
    for number in range(2):
        file = write_projected(tmp_path / f"{prefix}_{number:04d}", kappa, "v11", seen=seen)
    maps = read_maps(tmp_path, pixel_arcmin=120)
    assert (maps.maps.shape[1], maps.nside, maps.independent) == (4, 32, independent)
    skies = CosmoGridProjected(folder=tmp_path, file=file).open_all(Ingredients())
    assert (len(skies.groups), skies.nside, skies.independent) == (2, 32, independent)


@pytest.mark.parametrize("stacked", [False, True])
@pytest.mark.parametrize("baryons", [False, True])
def test_the_shells_of_v11_give_what_the_same_counts_do_in_v1(tmp_path, stacked, baryons):
    counts = draw_counts(0)
    changes = RNG.normal(size=counts.shape) * (RNG.random(counts.shape) < 0.2)
    write_run(run := tmp_path / "run_0", counts + baryons * changes)
    with h5py.File(run / "v11.h5", "w") as file:
        fields = [("H0", "f8"), ("Om", "f8"), ("w0", "f8"), ("path_par", "S128")]
        file["sim_params"] = np.array([(67.36, 0.26, -1, "CosmoGrid/raw/a/")], fields)
        parts = (
            [("", counts, changes.ravel())]
            if stacked
            else [(f"/shell{n:03d}", counts[n], changes[n]) for n in range(len(counts))]
        )
        for name, shell, change in parts:
            file[f"nobaryon_shells{name}"] = shell
            file[f"diff_shell_inds{name}"] = np.flatnonzero(change).astype("u4")
            file[f"diff_shell_vals{name}"] = change[change != 0]
    sources = (
        CosmoGridShells(folder=tmp_path),
        CosmoGridShells(folder=tmp_path, file="v11.h5", baryons=baryons),
    )
    with pytest.raises(InputError, match="put CosmoGrid's metainfo"):
        sources[1].open_all(Ingredients(redshifts="des_y3"))
    with h5py.File(tmp_path / "CosmoGridV11_metainfo.h5", "w") as file:
        table = shell_table()[::-1]
        file["shell_info/CosmoGrid/raw/a"] = table[[*table.dtype.names[1:]]].astype(
            table.dtype.descr[1:]
        )
    old, new = (each.open_all(Ingredients(redshifts="des_y3")).read(0) for each in sources)
    np.testing.assert_allclose(new, old, atol=1e-7)
