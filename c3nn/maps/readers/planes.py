"""A user's files as one numbered sequence of maps, each made of K consecutive planes.

A plane is a HEALPix sky (pixels,) if `rank` is 1, an image (H, W) if it is 2, and else a box.
"""

from collections.abc import Sequence
from math import prod
from pathlib import Path

import numpy as np
from tqdm import tqdm

from c3nn.errors import InputError
from c3nn.maps.readers.arrays import Ambiguous, Spool, Stored
from c3nn.maps.readers.containers import open_array
from c3nn.maps.readers.paths import reading

UNSEEN = np.float32(-1.6375e30)


def open_arrays(files: Sequence[Path], key: str | None) -> list[Stored]:
    spool = Spool()
    bar = tqdm(files, "Opening", disable=None, delay=1, leave=False)
    return [open_array(file, key, spool) for file in bar]


class Planes:
    """The planes of several arrays, read as float32 with NaN for UNSEEN and declared fills."""

    def __init__(self, arrays: Sequence[Stored], rank: int) -> None:
        first, axes = arrays[0], ("pixels", "H, W", "Z, Y, X")[rank - 1]
        for array in arrays:
            if not rank <= len(array.shape) <= rank + 2:
                raise InputError(
                    f"{array.path}: has the shape {array.shape}, not ({axes}), (maps, {axes}) "
                    f"or (maps, channels, {axes})"
                )
            if array.shape[-rank:] != first.shape[-rank:]:
                raise InputError(
                    f"{array.path}: its maps have the shape {array.shape[-rank:]}, and those of "
                    f"{first.path} have {first.shape[-rank:]}"
                )
        self.arrays, self.shape = arrays, first.shape[-rank:]
        self.starts = np.cumsum([0, *(prod(array.shape[:-rank]) for array in arrays)])

    def __len__(self) -> int:
        return int(self.starts[-1])

    def owner(self, plane: int) -> Stored:
        return self.arrays[int(np.searchsorted(self.starts, plane, side="right")) - 1]

    def __getitem__(self, planes: np.ndarray) -> np.ndarray:
        values = np.empty((len(planes), *self.shape), np.float32)
        owners = np.searchsorted(self.starts, planes, side="right") - 1
        for owner in np.unique(owners):
            array, wanted = self.arrays[owner], owners == owner
            # What float32 cannot hold becomes infinite, and is refused as such.
            with reading(array.path), np.errstate(over="ignore"):
                rows = planes[wanted] - self.starts[owner]
                values[wanted] = array.open().reshape(-1, *self.shape)[rows]
                if array.fills:
                    values[wanted] = np.where(
                        np.isin(values[wanted], np.array(array.fills, "f4")), np.nan, values[wanted]
                    )
        if np.fmin.reduce(values, axis=None, initial=0) < UNSEEN / 2:
            values[np.abs(values / UNSEEN - 1) < 1e-4] = np.nan
        return values

    def channels(self, asked: int | None, *, rows_are_channels: bool = False) -> int:
        """How many planes make a map: what the user asks for, or else what the shapes say."""
        path, counts = self.arrays[0].path, []
        for array in self.arrays:
            leading = array.shape[: -len(self.shape)]
            stated = len(leading) == 2 or (leading and rows_are_channels and not asked)
            counts.append(leading[-1] if stated else 1)
            if counts[-1] != counts[0]:
                raise InputError(f"{array.path}: has {counts[-1]} channels, and {path} {counts[0]}")
        channels = asked or counts[0]
        if counts[0] not in (1, channels):
            raise InputError(f"{path}: has {counts[0]} channels, not the {asked} asked for")
        if len(self) % channels:
            raise InputError(f"{path}: {len(self)} planes do not make maps of {channels} channels")
        return channels


def excluded(mask: np.ndarray) -> np.ndarray:
    """Where a mask file's values exclude a pixel."""
    return (mask == 0) | np.isnan(mask)


def open_mask(path: Path, key: str | None) -> Stored:
    """A mask file's array or columns that `key` names, or else the one that is called a mask."""
    try:
        [mask] = open_arrays([path.expanduser()], key)
        names, doubt = mask.columns, None
    except Ambiguous as error:
        names, doubt = error.names, InputError(str(error).replace("`key`", "`mask_key`"))
    called = [name for name in names if "mask" in name.lower()]
    if key is None and len(called) == 1:
        return open_mask(path, called[0])
    if doubt:
        raise doubt
    return mask
