import pickle
import re
import resource
import tracemalloc

import h5py
import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from hypothesis import given, settings
from hypothesis import strategies as st

from c3nn.errors import InputError
from c3nn.maps.readers import arrays, read_maps

# Whole numbers, which every type holds exactly.
MAPS = np.random.default_rng(0).integers(1, 100, (12, 2, 16, 20)).astype(np.float32)
IMAGES = MAPS[:, 0]


def values(maps):
    return maps.maps[np.arange(maps.maps.shape[0])]


def npy(path, array):
    with path.open("wb") as file:
        np.save(file, array)


def npz(path, array, save=np.savez):
    with path.open("wb") as file:
        save(file, labels=np.arange(12), params=np.ones((12, 6)), kappa=array)


def hdf5(path, array, **options):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["labels"] = np.arange(12)
        file.create_dataset("maps/kappa", data=array, **options)


def image(path, array, kind=fits.ImageHDU, **options):
    fits.HDUList([fits.PrimaryHDU(), kind(array, **options)]).writeto(path, overwrite=True)


WRITERS = {
    "a.npy": npy,
    "carte été [1].NPY": npy,
    "a.npz": npz,
    "deflated.NPZ": lambda path, array: npz(path, array, np.savez_compressed),
    "a.h5": hdf5,
    "chunked.HDF5": lambda path, array: hdf5(path, array, compression="gzip"),
    "a.fits": lambda path, array: fits.writeto(path, array, overwrite=True),
    "extension.FIT": image,
    "a.fits.gz": image,
    "a.fits.fz": lambda path, array: image(
        path, array, fits.CompImageHDU, compression_type="GZIP_1", quantize_level=0
    ),
}


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=12)
@given(
    dtype=st.sampled_from(["<f4", ">f4", "<f8", ">f8", "<i2", ">i4", "u1", "<u2"]),
    order=st.sampled_from("CF"),
    indices=st.lists(st.integers(0, 11), max_size=6),
)
def test_the_container_changes_nothing(tmp_path_factory, name, dtype, order, indices):
    path = tmp_path_factory.mktemp("maps") / name
    WRITERS[name](path, MAPS.astype(dtype, order=order))
    maps = read_maps(path)
    assert maps.maps.shape == MAPS.shape
    assert not maps.masked
    indices = np.array(indices, int)
    np.testing.assert_array_equal(maps.maps[indices], MAPS[indices], strict=True)


@pytest.mark.parametrize("name", WRITERS)
def test_memory_is_set_by_the_batch(tmp_path, monkeypatch, name):
    monkeypatch.setattr(arrays, "PIECE_BYTES", 1 << 17)
    monkeypatch.setattr("c3nn.maps.masks._BATCH_PIXELS", 1 << 15)
    stack = np.tile(np.eye(16, 1024, dtype="f4"), (100, 1, 1))
    WRITERS[name](tmp_path / name, stack)
    read_maps(tmp_path / name)  # Loads the libraries, whose memory is beside the point.
    tracemalloc.start()
    read_maps(tmp_path / name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < stack.nbytes / 4


def test_a_folder_and_a_glob_are_read_in_natural_order(tmp_path):
    folder = tmp_path / "model A"
    folder.mkdir()
    for number, one in enumerate(IMAGES):
        fits.writeto(folder / f"map{number}.fits", one, fits.Header({"ANGLE": 2}))
    (folder / "README.txt").write_text("not a map")
    (folder / "._map0.fits").write_text("left by macOS")
    for path, name in (
        (folder, "model A"),
        (folder / "*", "model A"),
        (folder / "map*.fits", "map"),
    ):
        maps = read_maps(path)
        np.testing.assert_array_equal(values(maps)[:, 0], IMAGES)
        assert (maps.name, maps.pixel_arcmin) == (name, 6)
        assert maps.groups.tolist() == [str(number) for number in range(12)]
    assert read_maps(folder, pixel_arcmin=1.5).pixel_arcmin == 1.5
    np.testing.assert_array_equal(
        values(read_maps(folder, channels=3)), IMAGES.reshape(4, 3, 16, 20)
    )


def test_more_files_than_may_be_open(tmp_path):
    for number in range(300):
        np.save(tmp_path / f"{number}.npy", (IMAGES[0] + number).T)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (200, limits[1]))
    try:
        corners = values(read_maps(tmp_path))[:, 0, 0, 0]
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    np.testing.assert_array_equal(corners, IMAGES[0, 0, 0] + np.arange(300))


def test_cubes_of_a_few_planes_need_channels(tmp_path):
    for number, cube in enumerate(MAPS):
        np.save(tmp_path / f"{number}.npy", cube)
    with pytest.raises(InputError, match=r"0.npy: is ambiguous; set `channels` to 2"):
        read_maps(tmp_path)
    np.testing.assert_array_equal(values(read_maps(tmp_path, channels=2)), MAPS)


def test_a_key_picks_among_arrays(tmp_path):
    np.savez(tmp_path / "a.npz", kappa=IMAGES, noise=-IMAGES)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["kappa"], file["noise"] = IMAGES, -IMAGES
    hdus = [fits.PrimaryHDU(IMAGES), fits.ImageHDU(-IMAGES, name="noise")]
    fits.HDUList(hdus).writeto(tmp_path / "a.fits")
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match=rf"{path.name}: is ambiguous.*\(12, 16, 20\)"):
            read_maps(path)
        with pytest.raises(InputError, match="has no array 'shear'"):
            read_maps(path, key="shear")
        np.testing.assert_array_equal(values(read_maps(path, key="noise"))[:, 0], -IMAGES)


def test_the_pixel_size_comes_from_a_wcs_or_lenstools(tmp_path):
    wcs = WCS(naxis=2)
    wcs.wcs.ctype, wcs.wcs.cd = ["RA---TAN", "DEC--TAN"], [[-0.03, 0.04], [0.04, 0.03]]
    fits.writeto(tmp_path / "a.fits", IMAGES, wcs.to_header())
    np.savez(tmp_path / "b.npz", IMAGES[0], angle_deg=1.0)
    assert read_maps(tmp_path / "a.fits").pixel_arcmin == pytest.approx(3)
    assert read_maps(tmp_path / "b.npz").pixel_arcmin == pytest.approx(3)


def test_images_as_wide_as_a_small_sky_stay_flat(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(3 * 192 * 192).reshape(3, 192, 192))
    assert read_maps(tmp_path / "a.npy").maps.shape == (3, 1, 192, 192)


def test_unseen_and_blank_become_nan(tmp_path):
    holes = IMAGES < 10
    np.save(tmp_path / "a.npy", np.where(holes, -1.6375e30, IMAGES.astype(float)))
    fits.writeto(
        tmp_path / "a.fits", np.int16(np.where(holes, -99, IMAGES)), fits.Header({"BLANK": -99})
    )
    for path in tmp_path.iterdir():
        maps = read_maps(path)
        np.testing.assert_array_equal(values(maps)[:, 0], np.where(holes, np.nan, IMAGES))
        assert maps.masked


@pytest.mark.parametrize("part", [np.s_[:1, :1], np.s_[:1], np.s_[:, :1], np.s_[:]])
def test_a_mask_for_all_or_for_each_channel_or_map(tmp_path, part):
    seen = MAPS[part] > 10
    np.save(tmp_path / "maps.npy", np.where(seen, MAPS, np.inf))
    np.save(tmp_path / "mask.npy", seen.squeeze())
    maps = read_maps(tmp_path, mask=tmp_path / "mask.npy")
    np.testing.assert_array_equal(values(maps), np.where(seen, MAPS, np.nan))


def with_map_3(value):
    spoilt = IMAGES.astype(float)
    spoilt[3] = value
    return spoilt


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (with_map_3(2.5), "map 3 is constant"),
        (with_map_3(np.where(IMAGES[0] > 50, -np.inf, 1)), "map 3 has infinite"),
        (with_map_3(1e200 * np.eye(16, 20)), "map 3 has infinite"),
        (with_map_3(np.nan), "map 3 is wholly masked"),
        (np.array([IMAGES, None], object), "holds pickled objects"),
        (IMAGES.astype(complex), "holds values of type complex"),
        (IMAGES[:0], "holds no maps"),
        (np.arange(100), r"has the shape \(100,\)"),
        (MAPS[None], r"the shape \(1, 12"),
        (MAPS.transpose(0, 2, 3, 1), ".*seems to end in channels"),
    ],
)
@pytest.mark.parametrize("name", ["bad.npy", "bad.npz"])
def test_a_bad_array_is_named(tmp_path, name, array, cause):
    (np.save if name == "bad.npy" else np.savez_compressed)(tmp_path / name, array)
    with pytest.raises(InputError, match=f"{name}: {cause}"):
        read_maps(tmp_path / name)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("kept", [0, 0.002, 0.1, 0.6])
def test_an_empty_or_truncated_file_is_named(tmp_path, name, kept):
    path = tmp_path / name
    WRITERS[name](path, MAPS)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(
        InputError, match=f"{re.escape(name)}: .*{'truncated' if kept else 'empty'}"
    ):
        read_maps(path)


def test_a_pickle_is_never_loaded(tmp_path):
    (tmp_path / "a.npy").write_bytes(pickle.dumps(IMAGES))
    with pytest.raises(InputError, match=r"a.npy: is not in the .npy format"):
        read_maps(tmp_path / "a.npy")


@pytest.mark.parametrize(
    ("array", "angle", "cause"),
    [
        (MAPS[..., :8], 2, "its maps have the shape"),
        (MAPS[:, :1], 2, "has 1 channels"),
        (MAPS, 3, "its pixel size"),
    ],
)
def test_the_file_that_differs_is_named(tmp_path, array, angle, cause):
    fits.writeto(tmp_path / "1.fits", MAPS, fits.Header({"ANGLE": 2}))
    fits.writeto(tmp_path / "2.fits", array, fits.Header({"ANGLE": angle}))
    with pytest.raises(InputError, match=f"2.fits: {cause}.*1.fits"):
        read_maps(tmp_path)


def test_bad_paths_and_options(tmp_path):
    with pytest.raises(InputError, match=r"holds no \.npy"):
        read_maps(tmp_path)
    with pytest.raises(InputError, match=r"a\.npy: no such file"):
        read_maps(tmp_path / "a.npy")
    np.save(tmp_path / "a.npy", IMAGES)
    np.save(tmp_path / "mask.npy", np.ones((16, 16)))
    for option, cause in [
        ({"pixel_arcmin": -1}, "pixel_arcmin: Input should be greater than 0"),
        ({"channels": 5}, "12 planes do not make maps of 5"),
        ({"groups": 5}, "12 maps cannot be split into groups of 5"),
        ({"mask": tmp_path / "mask.npy"}, r"mask.npy: a mask of shape \(16, 16\) does not fit"),
        ({"mask": tmp_path / "none.npy"}, "none.npy: cannot be read"),
    ]:
        with pytest.raises(InputError, match=cause):
            read_maps(tmp_path / "a.npy", **option)


def test_lenstools_files_load_as_they_are(outside_data):
    maps = read_maps(outside_data / "nbody/*.fit")
    expected = [
        fits.getdata(outside_data / f"nbody/convergence_z{z}.fit") for z in (32, 52, 74, 95, 103)
    ]
    np.testing.assert_array_equal(values(maps)[:, 0], expected)
    assert maps.pixel_arcmin == 3.5 * 60 / 512
    assert read_maps(outside_data / "nbody/slabs.npz").maps.shape == (48, 1, 256, 256)
