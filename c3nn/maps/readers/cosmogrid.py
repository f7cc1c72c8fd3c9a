"""CosmoGridV1 (Kacprzak et al. 2023): its particle shells, and the maps projected from them."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import h5py
import numpy as np
import yaml
from astropy.cosmology import Flatw0waCDM
from pydantic import BaseModel, Field, ValidationError
from tqdm import tqdm

from c3nn.errors import InputError
from c3nn.maps import born
from c3nn.maps.readers.arrays import Layout, check_dtype, is_sky, nside_of, read_layout
from c3nn.maps.readers.paths import params_file, reading
from c3nn.maps.readers.planes import check_values
from c3nn.maps.readers.regrading import centred, kept_nside
from c3nn.maps.unobserved import Skies


class RunParameters(BaseModel, allow_inf_nan=False):
    """The entries of params.yml on which the projection depends. `Om` includes neutrinos."""

    H0: float = Field(ge=20, le=200)
    Om: float = Field(gt=0, le=1)
    w0: float = Field(ge=-5, lt=0)
    wa: float = 0.0


def read_params(path: Path) -> Flatw0waCDM:
    """The expansion history of a run."""
    with reading(path):
        entries = yaml.safe_load(path.read_bytes())
    try:
        params = RunParameters.model_validate(entries)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(": ".join(map(str, (path, *problem["loc"], problem["msg"])))) from error
    return Flatw0waCDM(H0=params.H0, Om0=params.Om, w0=params.w0, wa=params.wa, Tcmb0=2.7255)


def open_shells(runs: dict[int, Path], asked: int | None, z: np.ndarray, nz: np.ndarray) -> Skies:
    """A sky for each run's file, at the nside `asked`, for the distributions `nz` (K, len(z))."""
    files = list(runs.values())
    with _shell_stream(files[0]) as (layout, _):
        nside = kept_nside(files[0], nside_of(layout.shape), asked)

    def read(index: int) -> np.ndarray:
        path = files[index]
        weights = born.shell_weights(read_params(params_file(path)), *_edges(path), z, nz)
        with _shell_stream(path) as (layout, stream):
            if layout.shape[0] != weights.shape[1]:
                raise InputError(
                    f"{path}: has {layout.shape[0]} shells, and shell_info lists {weights.shape[1]}"
                )
            _check_nside(path, nside_of(layout.shape), nside, asked)
            lensing = weights.max(axis=0) > 0
            sky = born.project(weights[:, lensing], _contrasts(path, layout, stream, lensing))
        check_values(path, "the projected sky", sky)
        return centred(sky, nside)

    return Skies(dict(enumerate(map(str, runs))), read, len(nz), nside, "CosmoGridV1 N-body shells")


def _edges(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Each row's lower and upper redshift. Rows need no sorting: each keeps its own edges."""
    with reading(path), np.load(path) as archive:
        if "shell_info" in archive:
            info = archive["shell_info"]
        elif "shell_infos" in archive:
            info = archive["shell_infos"][0]
        else:
            raise InputError(f"{path}: has no shell_info")
        lower, upper = info["lower_z"].astype(float), info["upper_z"].astype(float)
    if not (lower < upper).all():
        raise InputError(f"{path}: shell_info has a shell whose upper_z is not above its lower_z")
    return lower, upper


@contextmanager
def _shell_stream(path: Path) -> Iterator[tuple[Layout, IO[bytes]]]:
    """The counts, unpacked as they are read: all at once, those of nside 2048 take 7 GB or more."""
    with reading(path), zipfile.ZipFile(path) as archive:
        if "shells.npy" not in archive.namelist():
            raise InputError(f"{path}: has no array named shells")
        with archive.open("shells.npy") as stream:
            layout = read_layout(path, stream)
            check_dtype(path, layout.dtype)
            if len(layout.shape) != 2 or not is_sky(layout.shape) or layout.fortran:
                raise InputError(f"{path}: shells must be in C order, a HEALPix map in each row")
            yield layout, stream


def _contrasts(
    path: Path, layout: Layout, stream: IO[bytes], wanted: np.ndarray
) -> Iterator[np.ndarray]:
    """δ = counts / mean − 1 of the wanted rows, in floats: uint16 counts overflow when summed."""
    size = layout.shape[1] * layout.dtype.itemsize
    for row in tqdm(range(len(wanted)), "Projecting", disable=None, delay=1, leave=False):
        # Unwanted rows are read too, since the archive's checksum is tested only at its end.
        counts = np.frombuffer(stream.read(size), layout.dtype, layout.shape[1])
        if wanted[row]:
            mean = counts.mean(dtype=np.float64)
            if not 0 < mean < np.inf:
                raise InputError(f"{path}: row {row} of shells has a mean count of {mean:g}")
            contrast = np.multiply(counts, 1 / mean, dtype=np.float32)
            contrast -= 1
            yield contrast


def open_projected(permutations: dict[int, Path], asked: int | None, sample: str | None) -> Skies:
    """A sky for each permutation. They recombine the same runs, so they are not independent."""
    files = list(permutations.values())
    with _projected(files[0], sample) as (bins, _, stored):
        channels, nside = len(bins), kept_nside(files[0], stored, asked)

    def read(index: int) -> np.ndarray:
        path = files[index]
        with _projected(path, sample) as (bins, seen, stored):
            if len(bins) != channels:
                raise InputError(f"{path}: has {len(bins)} bins, and {files[0]} has {channels}")
            _check_nside(path, stored, nside, asked)
            sky = np.full((channels, 12 * stored**2), np.nan, np.float32)
            pixels = slice(None) if seen is None else seen[:]
            for channel, values in zip(sky, bins, strict=True):
                channel[pixels] = values[:]
        check_values(path, "the sky", sky)
        return centred(sky, nside)

    groups = dict(enumerate(map(str, permutations)))
    return Skies(groups, read, channels, nside, "CosmoGridV1 projected maps", independent=False)


@contextmanager
def _projected(
    path: Path, sample: str | None
) -> Iterator[tuple[list[h5py.Dataset], h5py.Dataset | None, int]]:
    """A file's convergence in each bin, the RING pixels it covers (None for all), and its nside."""
    with reading(path), h5py.File(path, "r", locking=False) as file:
        samples: dict[str, dict[int, h5py.Dataset]] = {}
        for name, dataset in file.get("map/kg", file.get("kg", {})).items():
            if numbered := re.fullmatch(r"(.*?)(\d+)", name):
                samples.setdefault(numbered[1], {})[int(numbered[2])] = dataset
        if not samples:
            raise InputError(f"{path}: has no convergence maps under kg/ or map/kg/")
        if sample is None and len(samples) == 1:
            [sample] = samples
        if sample not in samples:
            problem = "is ambiguous" if sample is None else f"has no sample {sample!r}"
            raise InputError(f"{path}: {problem}; set `sample` to one of {', '.join(samples)}")
        bins = [dataset for _, dataset in sorted(samples[sample].items())]
        if "pix_ind" in file:
            # A partial sky does not record its nside, but each release has only one.
            yield bins, file["pix_ind"], 512 if "512" in path.name else 1024
        elif is_sky(bins[0].shape):
            yield bins, None, nside_of(bins[0].shape)
        else:
            raise InputError(f"{path}: its maps, of shape {bins[0].shape}, are not HEALPix skies")


def _check_nside(path: Path, stored: int, nside: int, asked: int | None) -> None:
    if kept_nside(path, stored, asked) != nside:
        raise InputError(f"{path}: has nside {stored}, and the first sky has {nside}")
