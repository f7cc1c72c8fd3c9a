"""The map store: a folder of .npy shards that can be memory-mapped, and an index, store.json.

A shard is an array (maps, K, *sides). It is made of blocks, such as the patches of one sky, each
with a group and a unit by which its numbers are multiplied. No block depends on another, so the
maps do not depend on the sharding.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from c3nn.errors import InputError
from c3nn.files import read_json, whole, write_json
from c3nn.maps.mapset import FieldStatistics, MapSet, Stack

INDEX = "store.json"


class Block(NamedTuple):
    """Maps of one group, shape (maps, K, *sides)."""

    group: str
    maps: np.ndarray


class Origin(NamedTuple):
    """Where a shard's maps come from and what was done to them, in the terms of a MapSet."""

    source: str
    pixel_arcmin: float | None
    independent: bool = True
    nside: int | None = None
    mask_dependent: bool = False
    cell_mpc: float | None = None


def write_shard(path: Path, blocks: Iterable[Block], origin: Origin, *, compact: bool) -> None:
    """Stream `blocks` (at least one) to `path`, and list them in its .json twin.

    A `compact` shard holds int16 in units of 1/32767 of each block's peak, and cannot hold a mask.
    It has half the size of float32, and converts much faster than float16.
    """
    dtype = np.dtype("<i2" if compact else "<f4")
    listed: list[dict[str, Any]] = []
    masked = False
    with whole(path) as partial, partial.open("wb") as file:

        def write_header(*shape: int) -> None:
            header = {"descr": dtype.str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)

        for group, maps in blocks:
            if not listed:
                write_header(0, *maps.shape[1:])
            unit = (float(np.abs(maps).max()) or 1.0) / 32767 if compact else 1.0
            file.write((np.rint(maps / unit) if compact else maps).astype(dtype).tobytes())
            listed.append({"group": group, "maps": len(maps), "unit": unit})
            masked = masked or bool(np.isnan(maps).any())
        # numpy pads the header so that the first axis can grow in place.
        file.seek(0)
        write_header(sum(block["maps"] for block in listed), *maps.shape[1:])
    listing = {"format": 1, **origin._asdict(), "masked": masked, "blocks": listed}
    write_json(path.with_suffix(".json"), listing)


def write_index(
    path: Path,
    shards: Sequence[Path],
    *,
    name: str,
    statistics: FieldStatistics | None,
    provenance: dict[str, Any],
) -> None:
    """Join shards that lie beside or below `path` into a store."""
    listings = [read_json(shard.with_suffix(".json"), version=1) for shard in shards]
    files = [
        {"file": shard.relative_to(path.parent).as_posix(), "blocks": listing["blocks"]}
        for shard, listing in zip(shards, listings, strict=True)
    ]
    if not any(block["maps"] for file in files for block in file["blocks"]):
        raise InputError(f"{name}: the mask covers too much of every patch; lower patches.min_seen")
    theory = statistics and {
        **vars(statistics),
        "separations": statistics.separations.tolist(),
        "xi": statistics.xi.tolist(),
    }
    origin = {key: (Origin._field_defaults | listings[0])[key] for key in Origin._fields}
    masked = any(listing["masked"] for listing in listings)
    origin["mask_dependent"] &= masked
    index = {"format": 1, "name": name, **origin, "masked": masked, "provenance": provenance}
    write_json(path, {**index, "shards": files, "statistics": theory})


def open_store(folder: Path | str) -> MapSet:
    """The maps of the store in `folder`, memory-mapped. `stages.build` has an example."""
    folder = Path(folder)
    index = read_json(folder / INDEX, version=1)
    parts, units, groups = [], [], []
    for shard in index["shards"]:
        maps = _open_shard(folder / shard["file"], sum(block["maps"] for block in shard["blocks"]))
        for block in shard["blocks"]:
            count = block["maps"]
            parts.append(maps[:count])
            units.append(block["unit"])
            groups += [block["group"]] * count
            maps = maps[count:]
    if theory := index["statistics"]:
        arrays = {key: np.array(theory[key]) for key in ("separations", "xi")}
        theory = FieldStatistics(**{**theory, **arrays})
    return MapSet(
        maps=Stack(parts, units),
        groups=np.array(groups),
        statistics=theory,
        origin=str(folder),
        **{key: index[key] for key in ("name", "masked", *Origin._fields) if key in index},
    )


def save_arrays(path: Path, **arrays: Any) -> None:
    """Write an .npz file for a later stage."""
    with whole(path) as file:
        np.savez(file, format=1, **arrays)


def load_arrays(path: Path) -> np.lib.npyio.NpzFile:
    """Open what `save_arrays` wrote."""
    arrays = np.load(path)
    if arrays.get("format") != 1:
        raise InputError(f"{path}: is not of format 1; delete it and run again")
    return arrays


def _open_shard(path: Path, count: int) -> np.ndarray:
    try:
        maps = np.load(path, mmap_mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{path}: this shard of the store cannot be read ({error})") from error
    if len(maps) != count:
        raise InputError(f"{path}: holds {len(maps)} maps, and {INDEX} lists {count}")
    return np.asarray(maps)
