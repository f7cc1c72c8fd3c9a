"""One class of maps, as every later stage sees it, wherever it came from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np


class Maps(Protocol):
    """Maps (D, K, H, W) or boxes (D, K, Z, Y, X) that need not be in memory, such as an array.

    `maps[indices]`, for an integer array, gives those maps; NaN marks a masked pixel.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, indices: np.ndarray, /) -> np.ndarray: ...


class Stack:
    """Arrays of shape (D_i, K, *sides), of any real dtype and layout, read as one of float32.

    Part i is multiplied by `units[i]` as it is read, which lets a store hold half precision.
    """

    def __init__(self, parts: Sequence[Any], units: Sequence[float] | None = None) -> None:
        self.parts = parts
        self.units = [1.0] * len(parts) if units is None else units
        self.starts = np.cumsum([0, *(part.shape[0] for part in parts)])
        self.shape: tuple[int, ...] = (int(self.starts[-1]), *parts[0].shape[1:])

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, indices: np.ndarray, /) -> np.ndarray:
        maps = np.empty((len(indices), *self.shape[1:]), np.float32)
        owners = np.searchsorted(self.starts, indices, side="right") - 1
        for target, index, owner in zip(maps, indices, owners, strict=True):
            target[...] = self.parts[owner][int(index - self.starts[owner])]
            if self.units[owner] != 1:
                target *= np.float32(self.units[owner])
        return maps


class Selection:
    """Some `rows` of `maps`, which stay where they are."""

    def __init__(self, maps: Maps, rows: np.ndarray) -> None:
        self.maps, self.rows = maps, rows
        self.shape = (len(rows), *maps.shape[1:])

    def __getitem__(self, indices: np.ndarray, /) -> np.ndarray:
        return np.ascontiguousarray(self.maps[self.rows[indices]], np.float32)


@dataclass(frozen=True)
class FieldStatistics:
    """What theory knows of a zero-mean simulated field, as it appears in the maps.

    `xi[k, k', i]` is the correlation of channels k and k' at `separations[i]` pixels, which rise
    from 0. A "gaussian" or "lognormal" field (with its `shift`) is known at every order, any
    "other" at orders 1 and 2.
    """

    distribution: Literal["gaussian", "lognormal", "other"]
    separations: np.ndarray
    xi: np.ndarray
    shift: float | None = None


@dataclass(frozen=True)
class MapSet:
    """A named class of maps.

    Maps with equal `groups` (strings, one a map) come from one sky or simulation, in this class
    or in the other, and stay on one side of every split. `independent` is false where different
    groups are recombinations of the same simulations. `source` is the phrase by which figures
    name the maps' origin, and `origin` the path by which errors do. `masked` is false where the
    maps are known to hold no NaN. `mask_dependent` is true where the pixels that are seen depend
    on the mask, as after smoothing inside it. `nside` is that of the skies they were cut from.
    `filled` counts the maps in which a fill value was found, and masked. Flat maps' pixels may
    have a size in `pixel_arcmin`, and boxes' in `cell_mpc`, which is in Mpc/h.
    """

    name: str
    maps: Maps
    groups: np.ndarray
    source: str = "user's maps"
    pixel_arcmin: float | None = None
    independent: bool = True
    statistics: FieldStatistics | None = None
    origin: str = ""
    masked: bool = True
    mask_dependent: bool = False
    nside: int | None = None
    filled: int = 0
    cell_mpc: float | None = None

    @property
    def pixel_size(self) -> float | None:
        """In arcminutes or, for boxes, in Mpc/h."""
        return self.pixel_arcmin or self.cell_mpc

    @property
    def label(self) -> str:
        """What an error calls these maps."""
        return self.origin or self.name
