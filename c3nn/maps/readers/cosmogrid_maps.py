"""The convergence maps that CosmoGridV1 (Kacprzak et al. 2023) projected from its shells."""

import re
from pathlib import Path

import h5py
import numpy as np
from ducc0.healpix import Healpix_Base

from c3nn.errors import InputError
from c3nn.maps.readers.arrays import Stored, is_sky, nside_of
from c3nn.maps.readers.hdf5 import opened
from c3nn.maps.readers.paths import reading

RELEASED_NSIDES = (512, 1024)


def samples_of(file: h5py.File) -> dict[str, list[h5py.Dataset]]:
    """The convergence of each sample of galaxies, bin by bin. Other files have none."""
    samples: dict[str, dict[int, h5py.Dataset]] = {}
    if isinstance(group := file.get("map/kg", file.get("kg")), h5py.Group):
        for name, dataset in group.items():
            if numbered := re.fullmatch(r"(.*?)(\d+)", name):
                samples.setdefault(numbered[1], {})[int(numbered[2])] = dataset
    return {name: [bins[number] for number in sorted(bins)] for name, bins in samples.items()}


def open_projected_file(path: Path, sample: str | None, option: str = "sample") -> Stored:
    """One RING sky, whose channels are the bins of `sample`. Users name that by `option`."""
    with reading(path), opened(path) as file:
        if not (samples := samples_of(file)):
            raise InputError(f"{path}: has no convergence maps under kg/ or map/kg/")
        if sample is None and len(samples) == 1:
            [sample] = samples
        if sample not in samples:
            problem = "is ambiguous" if sample is None else f"has no sample {sample!r}"
            raise InputError(f"{path}: {problem}; set `{option}` to one of {', '.join(samples)}")
        names, shape = [each.name for each in samples[sample]], samples[sample][0].shape
        if "pix_ind" not in file and not is_sky(shape):
            raise InputError(f"{path}: its maps, of shape {shape}, are not HEALPix skies")
        nside = _nside_of_footprint(file["pix_ind"][:]) if "pix_ind" in file else nside_of(shape)

    def read() -> np.ndarray:
        sky = np.full((len(names), 12 * nside**2), np.nan, np.float32)
        with opened(path) as file:
            pixels = file["pix_ind"][:] if "pix_ind" in file else slice(None)
            for channel, name in zip(sky, names, strict=True):
                channel[pixels] = file[name][:]
        return sky

    # Permutations recombine the shells of the same runs.
    independent = not path.parent.name.startswith("perm_")
    shape = (1, len(names), 12 * nside**2)
    return Stored(path, shape, read, ordering="ring", columns=tuple(names), independent=independent)


def _nside_of_footprint(pixels: np.ndarray) -> int:
    """A cut sky does not record its nside. At the right one, its pixels lie next to each other."""
    pixels = np.sort(pixels).astype(np.int64)
    some = pixels[:: len(pixels) // 2000 + 1]

    def compactness(nside: int) -> float:
        neighbours = Healpix_Base(nside, "RING").neighbors(some)
        return np.mean(pixels[pixels.searchsorted(neighbours) % len(pixels)] == neighbours)

    # The northern cap is numbered alike at every nside, so a tie goes to a released one.
    nsides = [*RELEASED_NSIDES, *(2**power for power in range(14))]
    return max((nside for nside in nsides if 12 * nside**2 > pixels[-1]), key=compactness)
