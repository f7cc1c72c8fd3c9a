"""The files in which CosmoGrid keeps a run's particle shells: .npz in V1, and HDF5 in V1.1."""

import zipfile
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
import yaml

from c3nn.errors import InputError
from c3nn.maps.readers.arrays import check_dtype, is_sky, read_layout
from c3nn.maps.readers.hdf5 import opened
from c3nn.maps.readers.paths import companions, container, reading


class ShellFile(NamedTuple):
    """A run. `counts` yields one shell at a time: all at once, nside 2048 takes 7 GB or more."""

    shape: tuple[int, ...]  # (shells, pixels)
    table: np.ndarray  # a row a shell, with its lower_z and upper_z
    parameters: Any  # the cosmology's, by name
    parameters_file: Path
    counts: Iterator[np.ndarray]


def open_shell_file(path: Path, baryons: bool) -> ShellFile:
    """Only an HDF5 file holds `baryons` apart from its shells."""
    with reading(path):
        run = _hdf5(path, baryons) if container(path) == "hdf5" else _npz(path)
    if len(run.shape) != 2 or not is_sky(run.shape):
        raise InputError(f"{path}: its shells, of shape {run.shape}, are not HEALPix maps")
    if run.shape[0] != len(run.table):
        raise InputError(
            f"{path}: has {run.shape[0]} shells, and shell_info lists {len(run.table)}"
        )
    if not (run.table["lower_z"] < run.table["upper_z"]).all():
        raise InputError(f"{path}: shell_info has a shell whose upper_z is not above its lower_z")
    return run


def _npz(path: Path) -> ShellFile:
    """Rows need no sorting: each keeps its own edges."""
    with zipfile.ZipFile(path) as archive:
        names = {name.removesuffix(".npy") for name in archive.namelist()}
        if "shells" not in names:
            raise InputError(f"{path}: has no array named shells")
        if not (tables := sorted(names & {"shell_info", "shell_infos"})):
            raise InputError(f"{path}: has no shell_info")
        table = np.atleast_2d(np.load(archive.open(f"{tables[0]}.npy")))[0]
        shape, fortran, dtype = read_layout(path, archive.open("shells.npy"))
    check_dtype(path, dtype)
    if fortran:
        raise InputError(f"{path}: shells must be in C order, a HEALPix map in each row")

    def counts() -> Iterator[np.ndarray]:
        with reading(path), zipfile.ZipFile(path) as archive, archive.open("shells.npy") as stream:
            read_layout(path, stream)
            for _ in range(shape[0]):
                yield np.frombuffer(stream.read(shape[1] * dtype.itemsize), dtype, shape[1])

    [params] = companions(path)
    with reading(params):
        return ShellFile(shape, table, yaml.safe_load(params.read_bytes()), params, counts())


def _hdf5(path: Path, baryons: bool) -> ShellFile:
    with opened(path) as file:
        if "nobaryon_shells" not in file or "sim_params" not in file:
            raise InputError(f"{path}: lacks the nobaryon_shells or sim_params of CosmoGrid V1.1")
        row, shells = file["sim_params"][0], file["nobaryon_shells"]
        stacked = isinstance(shells, h5py.Dataset)
        names = [] if stacked else sorted(shells)
        shape = shells.shape if stacked else (len(names), *shells[names[0]].shape)
    parameters = {name: row[name].item() for name in row.dtype.names}
    cosmology = "shell_info/" + parameters.get("path_par", b"").decode().strip("/")
    for home in (path, *companions(path)):
        with reading(home), opened(home) as file:
            if isinstance(file.get(cosmology), h5py.Dataset):
                table = np.sort(file[cosmology][:], order="shell_id")
                break
    else:
        raise InputError(
            f"{path}: the shells' redshifts are not in it; put CosmoGrid's metainfo.h5, "
            f"which has {cosmology}, in its folder or one above"
        )

    def counts() -> Iterator[np.ndarray]:
        with reading(path), opened(path) as file:
            shells, places, changes = (
                file.get(name) for name in ("nobaryon_shells", "diff_shell_inds", "diff_shell_vals")
            )
            if baryons and stacked:  # the places count through the whole stack
                (shell_of, places), changes = np.divmod(places[:], shape[1]), changes[:]
            for number, name in zip(count(), names or range(shape[0])):
                shell = shells[name][:].astype(np.float32)
                if baryons:
                    own = shell_of == number if stacked else name
                    shell[places[own][:]] += changes[own][:]
                yield shell

    return ShellFile(shape, table, parameters, path, counts())
