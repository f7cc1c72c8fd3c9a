"""Where maps have pixels: inside their edge and outside their mask."""

import zlib
from dataclasses import dataclass
from math import isclose, prod
from typing import Self

import numpy as np

from c3nn.errors import InputError

PIXEL_TOLERANCE = 1e-3  # the relative difference below which two pixel sizes are one


@dataclass(frozen=True)
class Window:
    """The edge and the masks of some maps. A moment depends on both, so a model keeps its window.

    Args:
        shape: One map's channels and sides, (K, H, W) or (K, Z, Y, X).
        pixel_size: In arcminutes or, for boxes, in Mpc/h, if it is known.
        masks: Each from `pack`. Map i of every class has mask i modulo their number. There are
            none for a model that was stored without them.

    >>> window = Window((1, 1, 3), None, (Window.pack(np.array([False, True, False])),))
    >>> window.masked, window.holes([7]).tolist()
    (True, [[[[False, True, False]]]])
    """

    shape: tuple[int, ...]
    pixel_size: float | None
    masks: tuple[bytes, ...] = ()

    @staticmethod
    def pack(holes: np.ndarray) -> bytes:
        """A mask that is true in its holes, at a bit a pixel."""
        return np.packbits(holes).tobytes()

    @property
    def dimensions(self) -> int:
        return len(self.shape) - 1

    def sizes(self) -> dict[str, float | None]:
        """The pixels' size, under the names that files and `MapSet` give it."""
        flat = self.dimensions == 2
        return {
            "pixel_arcmin": self.pixel_size if flat else None,
            "cell_mpc": None if flat else self.pixel_size,
        }

    def written(self, size: float | None) -> str:
        """A pixel's `size`, with its unit."""
        return f"{size:.4g}" + ("′" if self.dimensions == 2 else " Mpc/h")

    @property
    def masked(self) -> bool:
        """Whether any mask has a hole."""
        return any(any(mask) for mask in set(self.masks))

    def holes(self, indices: np.ndarray | list[int]) -> np.ndarray:
        """Which pixels are masked in these maps of a class, (len(indices), *shape)."""
        packed = [np.frombuffer(self.masks[i % len(self.masks)], np.uint8) for i in indices]
        bits = [np.unpackbits(mask, count=prod(self.shape)) for mask in packed]
        return np.array(bits, bool).reshape(-1, *self.shape)

    def check(self, name: str, shape: tuple[int, ...], pixel_size: float | None) -> None:
        """Refuse the maps called `name` if their `shape` or pixel size is not this window's."""
        if len(shape) == len(self.shape) and not same_pixels(pixel_size, self.pixel_size):
            raise InputError(
                f"{name}: has pixels of {self.written(pixel_size)}, "
                f"and the model was trained on {self.written(self.pixel_size)}"
            )
        if tuple(shape) != self.shape:
            axes = "maps of (channels," if self.dimensions == 2 else "boxes of (channels, depth,"
            raise InputError(
                f"{name}: the model was trained on {axes} height, width) = "
                f"{self.shape}, and these are {tuple(shape)}"
            )

    def compressed_masks(self) -> bytes:
        """Each distinct mask once, as a model stores them."""
        return zlib.compress(b"".join(dict.fromkeys(self.masks)))

    def with_masks(self, compressed: np.ndarray) -> Self:
        """This window with the masks of `compressed_masks`."""
        joined, length = zlib.decompress(compressed.tobytes()), -(-prod(self.shape) // 8)
        masks = tuple(joined[start : start + length] for start in range(0, len(joined), length))
        return type(self)(self.shape, self.pixel_size, masks)


def same_pixels(first: float | None, second: float | None) -> bool:
    """Whether two pixel sizes agree, as far as they are known."""
    return not (first and second) or isclose(first, second, rel_tol=PIXEL_TOLERANCE)
