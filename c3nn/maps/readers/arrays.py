"""Arrays that stay in their files until they are read.

Arrays are memory-mapped for the length of one read, so that ten thousand files need no open
handles. One that cannot be mapped (compressed, scaled or in Fortran order) is unpacked once, piece
by piece, into a temporary file.
"""

import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, partial
from io import BufferedIOBase
from math import prod
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from c3nn.errors import InputError

PIECE_BYTES = 1 << 25
Shape = tuple[int, ...]


@dataclass(frozen=True)
class Stored:
    """An array in a file. `open()` gives something in C order that `[rows]` reads from."""

    path: Path
    shape: Shape
    open: Callable[[], Any]
    pixel_arcmin: float | None = None
    ordering: str | None = None
    columns: tuple[str, ...] = ()  # the names in a file that says that it holds a sky
    frame: str | None = None
    fills: tuple[float, ...] = ()  # the values that the file declares to be missing
    shells: bool = False  # whether they are the particle shells of one run
    independent: bool = True


class Ambiguous(InputError):
    """Several arrays, with these `names`, could be the one that is meant."""

    names: tuple[str, ...] = ()


class Layout(NamedTuple):
    """What a .npy header says."""

    shape: Shape
    fortran: bool
    dtype: np.dtype


class Spool:
    """A temporary file of unpacked arrays. It has no name, so a killed job leaves nothing."""

    @cached_property
    def file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def hold(self, pieces: Iterable[Any], dtype: Any, shape: Shape) -> Callable[[], np.ndarray]:
        """An opener of the array whose bytes are `pieces`, which its first call consumes."""

        @cache
        def offset() -> int:
            start = self.file.seek(0, 2)
            self.file.writelines(pieces)
            self.file.flush()
            if self.file.tell() - start < prod(shape) * np.dtype(dtype).itemsize:
                raise EOFError("its values end early")
            return start

        return lambda: np.memmap(self.file, dtype, "r", offset(), shape)


def nside_of(shape: Shape) -> int:
    return round((shape[-1] / 12) ** 0.5) if shape else 0


def is_sky(shape: Shape) -> bool:
    """Whether the last axis has 12·nside² pixels, with nside a power of 2."""
    nside = nside_of(shape)
    return nside > 0 and shape[-1] == 12 * nside**2 and not nside & (nside - 1)


def surely_sky(shape: Shape) -> bool:
    """Whether an array cannot be images. Those 48, 192, 768 or 3072 wide have a sky's width."""
    return is_sky(shape) and (len(shape) == 1 or shape[-1] >= max(12288, 16 * shape[-2]))


def read_layout(path: Path, stream: IO[bytes]) -> Layout:
    """Read a .npy header, leaving `stream` at the first value."""
    if stream.read(6) != np.lib.format.MAGIC_PREFIX:
        raise InputError(f"{path}: is not in the .npy format (truncated, or an unsafe pickle)")
    if stream.read(2) == b"\x01\x00":
        return Layout(*np.lib.format.read_array_header_1_0(stream))
    return Layout(*np.lib.format.read_array_header_2_0(stream))


def check_dtype(path: Path, dtype: np.dtype) -> None:
    if dtype.hasobject:
        raise InputError(f"{path}: holds pickled objects, which are never loaded; save numbers")
    if dtype.kind not in "buif":
        raise InputError(f"{path}: holds values of type {dtype}, not real numbers")


def choose(path: Path, key: str | None, shapes: Mapping[str, Shape]) -> str:
    """Pass over the labels and parameter tables that often lie beside the maps."""
    listing = ", ".join(f"{name} {shape}" for name, shape in shapes.items()) or "nothing"
    if key is not None:
        if key not in shapes:
            raise InputError(f"{path}: has no array {key!r}; it holds {listing}")
        return key
    images = [name for name, shape in shapes.items() if len(shape) > 1]
    large = [name for name in images if min(shapes[name][-2:]) >= 16]
    skies = [name for name, shape in shapes.items() if surely_sky(shape) and shape[-1] > 768]
    candidates = {*large, *skies} or set(images) or set(shapes)
    if not candidates:
        raise InputError(f"{path}: holds no maps")
    if len(candidates) > 1:
        error = Ambiguous(f"{path}: is ambiguous, so name one array with `key`; it holds {listing}")
        error.names = tuple(candidates)
        raise error
    return candidates.pop()


def mapped(path: Path, offset: int, dtype: np.dtype, shape: Shape) -> Callable[[], np.ndarray]:
    missing = offset + prod(shape) * dtype.itemsize - path.stat().st_size
    if missing > 0:
        raise InputError(f"{path}: is truncated; {missing} bytes of its {shape} array are missing")
    return lambda: np.memmap(path, dtype, "r", offset, shape)


def byte_pieces(stream: IO[bytes] | BufferedIOBase, start: int) -> Iterator[bytes]:
    stream.seek(start)
    return iter(partial(stream.read, PIECE_BYTES), b"")


def float_pieces(array: Any, shape: Shape) -> Iterator[np.ndarray]:
    step = max(1, PIECE_BYTES // (4 * prod(shape[1:])))
    for start in range(0, shape[0], step):
        yield np.ascontiguousarray(array[start : start + step], np.float32)
