"""The folder that an analysis writes to, in which c3nn replaces only what c3nn wrote.

summary.json lists the other results under `files`, each with its checksum.
"""

import glob
import json
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import SoftFileLease, Timeout

from c3nn.errors import InputError
from c3nn.files import write_json

UNFINISHED = ".unfinished"  # holds the work until all results are ready
LEASE_SECONDS = 10  # a lock lapses when its holder has been silent for this long

_FIGURES = "maps filters path gains corner boundaries pairs configurations training tuning"
_LADDER_FIGURES = "orders scales ladder_filters confusion contours widths recovery coverage"
_TABLES = "trials training moments path theory configurations"
# What a summary without a list of `files` vouches for.
_UNLISTED = [
    *(f"figures/{name}.png" for name in _FIGURES.split()),
    *(f"{name}.csv" for name in _TABLES.split()),
    *("choice.json", "round_one.safetensors", "model.json", "model.safetensors"),
    *("interpretation.json", "examples.npy", "report.html"),
]
RESULT_FILES = [
    *_UNLISTED,
    *(f"figures/{name}.png" for name in _LADDER_FIGURES.split()),
    *(
        f"ladder/{name}"
        for name in ("findings.json", "steps.csv", "example.csv", "model.json", "model.safetensors")
    ),
    "summary.json",
]


def check_out(out: Path, inputs: Iterable[str], overwrite: bool) -> None:
    """Refuse a folder in which results would replace the user's files, or be read as `inputs`."""
    for given in filter(None, inputs):
        path = Path(given).expanduser().resolve()
        pattern = glob.escape(str(path)) if path.exists() else path
        if out.resolve().is_relative_to(path) or any(
            (out.resolve() / name).full_match(pattern) for name in RESULT_FILES
        ):
            raise InputError(f"{out}: lies among the maps of {given}; choose a folder outside them")
    if not out.exists():
        return
    if not out.is_dir():
        raise InputError(f"{out}: is a file, and the results need a folder")
    own = _own_files(out)
    taken = [name for name in RESULT_FILES if (out / name).exists(follow_symlinks=False)]
    taken += [name for name in ("figures", "ladder") if (out / name).is_file()]
    for name in taken:
        if name not in own:
            raise InputError(
                f"{out / name}: is not as c3nn wrote it, and a result has that name; "
                "move it away, or choose another folder"
            )
    resumed = own.keys() if (out / UNFINISHED / "own.json").exists() else ()
    others = {path.name for path in out.iterdir()} - {Path(name).parts[0] for name in resumed}
    if others - {UNFINISHED} and not overwrite:
        raise InputError(
            f"{out}: is not empty; choose another folder, or pass --overwrite, which replaces "
            "earlier results and leaves your other files"
        )


@contextmanager
def publishing(out: Path) -> Iterator[Path]:
    """Lock `out`, and yield a folder for results, which move to `out` if the block succeeds.

    That folder's parent survives an interruption, for work that can be resumed.
    """
    state = out / UNFINISHED
    state.mkdir(parents=True, exist_ok=True)
    # A lease needs no flock, which cluster disks may refuse.
    lock = SoftFileLease(state / "lock", lease_duration=LEASE_SECONDS, timeout=1.2 * LEASE_SECONDS)
    try:
        with lock:
            shutil.rmtree(results := state / "results", ignore_errors=True)
            yield results
            check_out(out, (), overwrite=True)  # the user may have saved a file meanwhile
            _publish(results, out)
    except Timeout as error:
        raise InputError(f"{out}: another c3nn is writing there") from error
    shutil.rmtree(state)


def _publish(results: Path, out: Path) -> None:
    """summary.json, which marks a whole set, is the first to go and the last to come."""
    names = [name for name in RESULT_FILES[:-1] if (results / name).exists()]
    files = {name: _checksum(results / name) for name in names}
    summary = json.loads((results / "summary.json").read_bytes())
    write_json(results / "summary.json", summary | {"files": files})
    files["summary.json"] = _checksum(results / "summary.json")

    earlier = _own_files(out)
    write_json(out / UNFINISHED / "own.json", [*earlier.items(), *files.items()])
    for name in reversed(earlier):
        (out / name).unlink()
    for name in files:
        (out / name).parent.mkdir(exist_ok=True)
        shutil.move(results / name, out / name)


def _own_files(out: Path) -> dict[str, int]:
    """The checksums of the results in `out` that are still as c3nn wrote them."""
    found = {name: _checksum(out / name) for name in RESULT_FILES if (out / name).is_file()}
    listed: list[tuple[str, int | None]] = []
    with suppress(FileNotFoundError):
        listed += map(tuple, json.loads((out / UNFINISHED / "own.json").read_bytes()))
    with suppress(OSError, ValueError):
        match summary := json.loads((out / "summary.json").read_bytes()):
            case {"format": _, "provenance": _, "map_shape": _}:
                files = summary.get("files", {name: found.get(name) for name in _UNLISTED})
                listed += [*files.items(), ("summary.json", found["summary.json"])]
    return {name: checksum for name, checksum in found.items() if (name, checksum) in listed}


def _checksum(file: Path) -> int:
    return zlib.crc32(file.read_bytes())
