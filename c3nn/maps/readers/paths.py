"""Finding a user's files, and blaming the right one when it cannot be read."""

import glob
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from c3nn.errors import InputError

CONTAINERS = {
    "npy": (".npy",),
    "npz": (".npz",),
    "hdf5": (".h5", ".hdf5", ".hdf", ".he5"),
    "fits": (".fits", ".fit", ".fts", ".fits.gz", ".fit.gz", ".fits.fz"),
}


def container(path: Path) -> str | None:
    """The key of CONTAINERS that the file's name ends in, whatever its case."""
    name = path.name.lower()
    return next((kind for kind, endings in CONTAINERS.items() if name.endswith(endings)), None)


def natural(path: Path) -> list[int | str]:
    """A sorting key by which map_2 comes before map_10."""
    pieces = re.split(r"(\d+)", path.as_posix())
    return [int(piece) if odd % 2 else piece for odd, piece in enumerate(pieces)]


def short_name(path: Path) -> str:
    """What to call the maps at a file, folder or glob, such as `w0` for `runs/w0/*.fits`."""
    path = path.expanduser().absolute()
    if path.is_dir():
        return path.resolve().name
    stem = Path(re.sub(r"(?i)\.(gz|fz)$", "", path.name)).stem
    if path.exists():
        return stem
    return re.sub(r"[*?]|\[.*?\]", "", stem).strip("_-. ") or short_name(path.parent)


def find(path: Path) -> list[Path]:
    """The map files that a file name, a folder or a glob stands for, in natural order."""
    path = path.expanduser()
    if path.is_file():
        return [path]
    if path.is_dir():
        candidates = list(path.iterdir())
    else:
        candidates = [Path(name) for name in glob.glob(str(path), recursive=True)]  # noqa: PTH207
        if not candidates:
            raise InputError(f"{path}: no such file or folder")
    # Hidden files include the `._map.fits` that macOS leaves beside each file it copies.
    files = [f for f in candidates if container(f) and not f.name.startswith(".")]
    if not files:
        raise InputError(f"{path}: holds no .npy, .npz, HDF5 or FITS file")
    return sorted(files, key=natural)


def params_file(shells: Path) -> Path:
    """A run's params.yml. CosmoGrid's code keeps it in the run's folder, its website one above."""
    for folder in shells.parents[:2]:
        if (folder / "params.yml").is_file():
            return folder / "params.yml"
    raise InputError(f"{shells.parent}: has no params.yml, which gives the run's cosmology")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a library's complaint about a file into an InputError that names the file."""
    try:
        if path.stat().st_size == 0:
            raise InputError(f"{path}: the file is empty")
        yield
    except InputError, MemoryError:
        raise
    # numpy, zipfile, zlib, h5py and astropy share no narrower base class.
    except Exception as error:
        if isinstance(error, OSError) and error.errno:
            raise InputError(f"{path}: cannot be read ({error.strerror})") from error
        detail = " ".join(str(error).split())
        raise InputError(f"{path}: is truncated or damaged ({detail})") from error
