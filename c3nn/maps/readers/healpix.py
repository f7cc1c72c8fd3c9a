"""A user's HEALPix skies."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from ducc0.healpix import Healpix_Base

from c3nn.errors import InputError
from c3nn.maps.readers.arrays import Stored, is_sky, nside_of
from c3nn.maps.readers.groups import read_groups
from c3nn.maps.readers.map_files import MapFiles
from c3nn.maps.readers.planes import Planes, check_values, excluded, open_arrays
from c3nn.maps.readers.regrading import centred, kept_nside, regrade
from c3nn.maps.unobserved import Skies


def open_healpix(
    source: MapFiles, arrays: Sequence[Stored], ordering: str | None, nside: int | None = None
) -> Skies:
    """The skies in `arrays`, the files of `source`, degraded to `nside` if that is given.

    The rows of a lone 2-D array are skies. Among several files, each is a sky of those channels.
    """
    planes, first = _sky_planes(arrays), arrays[0]
    channels = planes.channels(source.channels, rows_are_channels=len(arrays) > 1)
    groups = read_groups(source.groups, len(planes) // channels, source.path).tolist()
    stored = nside_of(planes.shape)
    kept = kept_nside(first.path, stored, nside)

    @cache
    def holes(path: Path) -> np.ndarray:
        mask = _sky_planes(open_arrays([path.expanduser()], None))
        if len(mask) not in (1, channels):
            raise InputError(f"{path}: has {len(mask)} masks for skies of {channels} channels")
        fractions = _ring(mask, np.arange(len(mask)), ordering)
        return regrade(excluded(fractions).astype(np.float32), stored) > 0

    def read(index: int) -> np.ndarray:
        sky = _ring(planes, np.arange(channels) + index * channels, ordering)
        path = planes.owner(index * channels).path
        if source.mask is not None:
            np.copyto(sky, np.nan, where=holes(source.mask))
        check_values(path, f"sky {index}", sky)
        if source.mask is None:
            _refuse_zero_filling(path, sky)
        return centred(sky, kept)

    return Skies(dict(enumerate(groups)), read, channels, kept, "user's skies")


def _sky_planes(arrays: Sequence[Stored]) -> Planes:
    for array in arrays:
        if not is_sky(array.shape):
            raise InputError(
                f"{array.path}: the shape {array.shape} does not end in the 12·nside² pixels of a "
                "HEALPix sky, with nside a power of 2"
            )
    return Planes(arrays, rank=1)


def _ring(planes: Planes, indices: np.ndarray, ordering: str | None) -> np.ndarray:
    """The planes in RING order. A header's word on its ordering counts above the user's."""
    sky = planes[indices]
    sphere = Healpix_Base(nside_of(sky.shape), "RING")
    for index, channel in zip(indices, sky, strict=True):
        array = planes.owner(index)
        declared = array.ordering or ordering
        if declared == "nested":
            channel[:] = channel[sphere.ring2nest(np.arange(len(channel)))]
        elif declared is None and _looks_nested(channel):
            raise InputError(
                f"{array.path}: looks NESTED, but has no header that says so; set `ordering` to "
                "nested (or to ring, if it is)"
            )
    return sky


def _looks_nested(channel: np.ndarray) -> bool:
    """Whether neighbouring pixels are much more alike if the sky is taken for NESTED."""
    nside = nside_of(channel.shape)
    pixels = np.linspace(0, len(channel) - 1, min(len(channel), 20_000), dtype=np.int64)
    roughness = {}
    for scheme in ("RING", "NEST"):
        neighbours = Healpix_Base(nside, scheme).neighbors(pixels)
        with np.errstate(invalid="ignore"):
            steps = np.abs(channel[neighbours] - channel[pixels, None])[neighbours >= 0]
        steps = steps[np.isfinite(steps)]
        roughness[scheme] = steps.mean(dtype=np.float64) if steps.size > 500 else np.nan
    return bool(roughness["NEST"] < 0.9 * roughness["RING"])


def _refuse_zero_filling(path: Path, sky: np.ndarray) -> None:
    """Zeros outside a footprint would pass for signal. Only whole-number counts may have many."""
    for channel in sky:
        zeros = np.count_nonzero(channel == 0) / len(channel)
        if zeros > 0.01 and (channel % 1 > 0).any():
            raise InputError(
                f"{path}: {zeros:.0%} of the sky is exactly 0, like the outside of a footprint; "
                "give a `mask` (this file will do), or mark those pixels with UNSEEN or NaN"
            )
