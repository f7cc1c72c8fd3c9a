"""Maps that are larger than a model's, cut into pieces that it can take."""

from functools import lru_cache
from itertools import product

import numpy as np

from c3nn.errors import InputError
from c3nn.maps.mapset import Maps
from c3nn.maps.masks import hiding_mask
from c3nn.maps.window import Window


class Tiles:
    """The tiles of `maps` that a `window` can cover. They lie side by side, about a map's centre.

    Attributes:
        corners: For each tile, the index of its map and its first pixel along each axis.
        left_out: How many tiles have holes where the window has none.

    >>> Tiles(np.ones((1, 1, 5, 7)), Window((1, 4, 3), None), "").corners.tolist()
    [[0, 0, 0], [0, 0, 3]]
    """

    def __init__(self, maps: Maps, window: Window, name: str) -> None:
        self._read = lru_cache(1)(lambda index: maps[np.array([index])][0])
        self._sides = window.shape[1:]
        starts = [
            range(whole % side // 2, whole - side + 1, side)
            for whole, side in zip(maps.shape[2:], self._sides, strict=True)
        ]
        corners, hiding = [*product(range(maps.shape[0]), *starts)], hiding_mask(window)
        kept = [at for at in corners if hiding(Window.pack(np.isnan(self._tile(at))))]
        if not kept:
            raise InputError(
                f"{name}: each of its {len(corners)} tiles is masked where the training maps were "
                "not; fit again on maps with the same masks"
            )
        self.corners, self.left_out = np.array(kept), len(corners) - len(kept)
        self.shape = (len(kept), *window.shape)

    def __getitem__(self, indices: np.ndarray, /) -> np.ndarray:
        return np.array([self._tile(tuple(at)) for at in self.corners[indices]], np.float32)

    def _tile(self, at: tuple[int, ...]) -> np.ndarray:
        index, *starts = at
        return self._read(index)[:, *map(slice, starts, np.add(starts, self._sides), strict=True)]


def tiled(maps: Maps, window: Window, name: str) -> Maps:
    """`maps`, or their `Tiles` if they are larger than the `window`."""
    spare = np.subtract(maps.shape[1:], window.shape)
    return Tiles(maps, window, name) if not spare[0] and spare.min() == 0 < spare.max() else maps
