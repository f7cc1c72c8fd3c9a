"""A user's HEALPix skies."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from c3nn.errors import InputError
from c3nn.maps.missing import missing
from c3nn.maps.readers.arrays import Stored, is_sky, nside_of
from c3nn.maps.readers.groups import read_groups
from c3nn.maps.readers.map_files import MapFiles
from c3nn.maps.readers.ordering import in_ring
from c3nn.maps.readers.planes import Planes, excluded, open_mask
from c3nn.maps.readers.regrading import centred, kept_nside, regrade
from c3nn.maps.screening import check_values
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

    if first.shells and not source.channels:
        raise InputError(
            f"{first.path}: holds the particle shells of one run, which are not separate skies; "
            "project them with a source of `kind: cosmogrid` in the workflow"
        )

    @cache
    def holes(path: Path) -> np.ndarray:
        planes = _sky_planes([mask := open_mask(path, source.mask_key)])
        for sky in arrays:
            if mask.frame and sky.frame not in (None, mask.frame):
                raise InputError(
                    f"{path}: is in {mask.frame} coordinates, and {sky.path} in {sky.frame} ones; "
                    "rotate the mask, as healpy's Rotator does"
                )
        masks = excluded(planes[np.arange(len(planes))]).astype(np.float32)
        masks = masks[:1] if (masks == masks[0]).all() else masks
        if len(masks) not in (1, channels):
            raise InputError(
                f"{path}: has {len(masks)} different masks for skies of {channels} channels; "
                "name one with `mask_key`"
            )
        rings = [in_ring(each, path, mask.ordering, ordering, guess=True) for each in masks]
        return regrade(np.array(rings), stored) > 0

    def read(index: int) -> np.ndarray:
        numbers, path = np.arange(channels) + index * channels, planes.owner(index * channels).path
        sky = planes[numbers]
        for number, channel in zip(numbers, sky, strict=True):
            array, fills = planes.owner(int(number)), missing(channel)
            # Zeros over much of a sky are for the user to explain, unless a mask does.
            if source.mask is None and _is_zero_filled(channel):
                fills = fills[fills != 0]
            channel[np.isin(channel, fills)] = np.nan
            channel[:] = in_ring(channel, array.path, array.ordering, ordering)
        if source.mask is not None:
            np.copyto(sky, np.nan, where=holes(source.mask))
        check_values(path, f"sky {index}", sky)
        for channel in filter(_is_zero_filled, sky if source.mask is None else ()):
            raise InputError(
                f"{path}: {np.mean(channel == 0):.0%} of the sky is exactly 0, like the outside of "
                "a footprint; give a `mask` (this file will do), or make those pixels UNSEEN or NaN"
            )
        return centred(sky, kept)

    independent = all(array.independent for array in arrays)
    return Skies(dict(enumerate(groups)), read, channels, kept, "user's skies", independent)


def _sky_planes(arrays: Sequence[Stored]) -> Planes:
    for array in arrays:
        if not is_sky(array.shape):
            raise InputError(
                f"{array.path}: the shape {array.shape} does not end in the 12·nside² pixels of a "
                "HEALPix sky, with nside a power of 2"
            )
    return Planes(arrays, rank=1)


def _is_zero_filled(channel: np.ndarray) -> bool:
    """Only whole-number counts may have many zeros."""
    return bool(np.mean(channel == 0) > 0.01 and (channel % 1 > 0).any())
