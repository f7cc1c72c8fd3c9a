"""The array of maps in a .npy, .npz, HDF5 or FITS file, found from its headers alone."""

import zipfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from c3nn.errors import InputError
from c3nn.maps.readers.arrays import (
    Layout,
    Spool,
    Stored,
    byte_pieces,
    check_dtype,
    choose,
    float_pieces,
    mapped,
    read_layout,
)
from c3nn.maps.readers.paths import container, reading


def open_array(path: Path, key: str | None, spool: Spool) -> Stored:
    """The one array of maps in a file, or the one that `key` names."""
    openers = {"npy": _npy, "npz": _npz, "hdf5": _hdf5, "fits": _fits}
    kind = container(path)
    if kind is None:
        raise InputError(f"{path}: its name does not end in .npy, .npz, .h5, .hdf5, .fits or .fit")
    with reading(path):
        stored = openers[kind](path, key, spool)
    if not prod(stored.shape):
        raise InputError(f"{path}: holds no maps; its array has the shape {stored.shape}")
    return stored


def _numpy(path: Path, layout: Layout, locate: Callable[..., Any], spool: Spool) -> Stored:
    """`locate(dtype, shape)` gives an opener of the bytes that follow the header."""
    shape, fortran, dtype = layout
    check_dtype(path, dtype)
    if not fortran:
        return Stored(path, shape, locate(dtype, shape))
    transposed = locate(dtype, shape[::-1])

    def pieces() -> Iterator[np.ndarray]:
        yield from float_pieces(transposed().T, shape)

    def reordered() -> np.ndarray:
        transposed()  # It may need the spool itself, and must be done with it first.
        return held()

    held = spool.hold(pieces(), np.float32, shape)
    return Stored(path, shape, reordered)


def _npy(path: Path, key: str | None, spool: Spool) -> Stored:
    with path.open("rb") as stream:
        layout = read_layout(path, stream)
        return _numpy(path, layout, partial(mapped, path, stream.tell()), spool)


def _npz(path: Path, key: str | None, spool: Spool) -> Stored:
    with path.open("rb") as file, zipfile.ZipFile(file) as archive:
        members = {m.filename.removesuffix(".npy"): m for m in archive.infolist()}
        layouts, starts, offsets = {}, {}, {}
        for name, member in members.items():
            with archive.open(member) as stream:
                offsets[name] = file.tell()  # opening a member reads up to its first byte
                layouts[name], starts[name] = read_layout(path, stream), stream.tell()
        name = choose(path, key, {name: layout.shape for name, layout in layouts.items()})
        side = np.load(archive.open("angle_deg.npy")).item() if "angle_deg" in members else None
    member = members[name]

    def pieces() -> Iterator[bytes]:
        with zipfile.ZipFile(path) as archive, archive.open(member) as stream:
            yield from byte_pieces(stream, starts[name])

    locate: Callable[..., Any] = partial(spool.hold, pieces())
    if member.compress_type == zipfile.ZIP_STORED:
        locate = partial(mapped, path, offsets[name] + starts[name])
    stored = _numpy(path, layouts[name], locate, spool)
    stored = replace(stored, shells=bool({"shell_info", "shell_infos"} & members.keys()))
    return replace(stored, pixel_arcmin=60 * side / stored.shape[-1]) if side else stored


def _hdf5(path: Path, key: str | None, spool: Spool) -> Stored:
    from c3nn.maps.readers.cosmogrid_maps import open_projected_file, samples_of
    from c3nn.maps.readers.hdf5 import open_hdf5, opened

    with opened(path) as file:
        projected = (samples := list(samples_of(file))) and key in (None, *samples)
    return open_projected_file(path, key, "key") if projected else open_hdf5(path, key, spool)


def _fits(path: Path, key: str | None, spool: Spool) -> Stored:
    from c3nn.maps.readers.fits import open_fits

    return open_fits(path, key, spool)
