"""Finding a user's files, and blaming the right one when it cannot be read."""

import glob
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from gzip import BadGzipFile
from pathlib import Path
from zipfile import BadZipFile

from c3nn.errors import InputError

CONTAINERS = {
    "npy": (".npy",),
    "npz": (".npz",),
    "hdf5": (".h5", ".hdf5", ".hdf", ".he5"),
    "fits": (".fits", ".fit", ".fts", ".fits.gz", ".fit.gz", ".fits.fz"),
}
_DAMAGE = (EOFError, BadZipFile, BadGzipFile, zlib.error)
_SIGNS = r"truncated|corrupt|EOF|too small|signature not found|cannot reshape"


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
        if not any(map(container, candidates)):  # a cosmology of CosmoGrid
            candidates = list(path.glob("*_[0-9]*/projected_probes_maps_*.h5"))
            if len(names := sorted({file.name for file in candidates})) > 1:
                raise InputError(f"{path}: is ambiguous; give a glob such as '{path}/*/{names[0]}'")
    else:
        candidates = [Path(name) for name in glob.glob(str(path), recursive=True)]  # noqa: PTH207
        if not candidates:
            raise InputError(f"{path}: no such file or folder")
    # Hidden files include the `._map.fits` that macOS leaves beside each file it copies.
    files = [f for f in candidates if container(f) and not f.name.startswith(".")]
    if not files:
        raise InputError(f"{path}: holds no .npy, .npz, HDF5 or FITS file")
    return sorted(files, key=natural)


def companions(shells: Path) -> list[Path]:
    """The other files that a CosmoGrid run's shells need: params.yml, or for V1.1 a metainfo file.

    CosmoGrid's code keeps params.yml in the run's folder, and its website one above.
    """
    if container(shells) == "hdf5":
        return [file for above in shells.parents[:6] for file in above.glob("*metainfo.h5")]
    for folder in shells.parents[:2]:
        if (folder / "params.yml").is_file():
            return [folder / "params.yml"]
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
        damaged = isinstance(error, _DAMAGE) or re.search(_SIGNS, detail)
        problem = "is truncated or damaged" if damaged else "cannot be read"
        raise InputError(f"{path}: {problem} ({detail})") from error
