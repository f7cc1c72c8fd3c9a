"""A user's flat maps or boxes."""

from collections.abc import Sequence
from dataclasses import replace
from math import isclose
from pathlib import Path

import numpy as np

from c3nn.errors import InputError
from c3nn.maps.mapset import Maps, MapSet
from c3nn.maps.masks import Masked
from c3nn.maps.readers.arrays import Stored
from c3nn.maps.readers.axes import refuse_thin_boxes, refuse_unclear_axes
from c3nn.maps.readers.groups import read_groups
from c3nn.maps.readers.map_files import MapFiles
from c3nn.maps.readers.paths import short_name
from c3nn.maps.readers.planes import Planes, excluded, open_mask
from c3nn.maps.screening import screened
from c3nn.maps.window import PIXEL_TOLERANCE


class FlatMaps:
    """Maps (D, K, *sides) that stay in their files."""

    def __init__(self, planes: Planes, channels: int) -> None:
        self.planes = planes
        self.numbers = np.arange(len(planes)).reshape(-1, channels)
        self.shape: tuple[int, ...] = (*self.numbers.shape, *planes.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, indices: np.ndarray, /) -> np.ndarray:
        return self.planes[self.numbers[indices].ravel()].reshape(-1, *self.shape[1:])


def apply_mask(maps: Maps, path: Path, key: str | None) -> Masked:
    """Mask `maps` by a file that has one image for all, or one for each channel, map, or both."""
    rank = len(maps.shape) - 2
    mask = Planes([open_mask(path, key)], rank)
    shape, (count, channels) = mask.arrays[0].shape, maps.shape[:2]
    leading = (count, 1) if shape[:-rank] == (count,) != (channels,) else shape[:-rank]
    fitting = {(), (1,), (1, 1), (channels,), (1, channels), (count, 1), (count, channels)}
    if mask.shape != maps.shape[2:] or leading not in fitting:
        raise InputError(f"{path}: a mask of shape {shape} does not fit maps of shape {maps.shape}")
    numbers = np.broadcast_to(np.arange(len(mask)).reshape(leading), (count, channels))

    def holes(indices: np.ndarray) -> np.ndarray:
        distinct, each = np.unique(numbers[indices], return_inverse=True)
        return excluded(mask[distinct])[each]

    return Masked(maps, holes)


def open_flat(
    source: MapFiles,
    arrays: Sequence[Stored],
    pixel_arcmin: float | None = None,
    dimensions: int | None = None,
    box_size: float | None = None,
) -> MapSet:
    """The maps in `arrays`, the files of `source`, checked in one pass.

    They are boxes if they have 3 `dimensions`, a `box_size` or five axes.
    """
    rank = dimensions or (3 if box_size or len(arrays[0].shape) == 5 else 2)
    planes = Planes(arrays, rank)
    if rank == 3:
        refuse_thin_boxes(arrays[0].path, arrays[0].shape)
    elif source.channels is None:
        refuse_unclear_axes(arrays, surely_flat=bool(dimensions))
    maps: Maps = FlatMaps(planes, planes.channels(source.channels))
    if source.mask is not None:
        maps = apply_mask(maps, source.mask, source.mask_key)
    groups = read_groups(source.groups, maps.shape[0], source.path)
    in_headers = _common_pixel_size(arrays) if rank == 2 else None
    mapset = MapSet(
        name=short_name(source.path),
        maps=maps,
        groups=groups,
        pixel_arcmin=in_headers,
        origin=str(source.path),
        source="user's maps" if rank == 2 else "user's boxes",
    )
    mapset = sized(mapset, pixel_arcmin, box_size)
    return screened(mapset, lambda index: planes.owner(index * maps.shape[1]).path)


def sized(mapset: MapSet, pixel_arcmin: float | None, box_size: float | None) -> MapSet:
    """`mapset` with the size that the user gives. `box_size` is the longest side, in Mpc/h."""
    sides = mapset.maps.shape[2:]
    if pixel_arcmin if len(sides) == 3 else box_size:
        raise InputError(f"{mapset.label}: flat maps take a pixel_arcmin, and boxes a box_size")
    cell_mpc = box_size / max(sides) if box_size else mapset.cell_mpc
    return replace(mapset, pixel_arcmin=pixel_arcmin or mapset.pixel_arcmin, cell_mpc=cell_mpc)


def _common_pixel_size(arrays: Sequence[Stored]) -> float | None:
    known = [(array.path, array.pixel_arcmin) for array in arrays if array.pixel_arcmin]
    for path, size in known:
        if not isclose(size, known[0][1], rel_tol=PIXEL_TOLERANCE):
            raise InputError(
                f"{path}: its pixel size is {size:.4g}′, and that of {known[0][0]} is "
                f"{known[0][1]:.4g}′"
            )
    return known[0][1] if known else None
