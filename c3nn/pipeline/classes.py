"""An experiment's two classes, from the stores that its rule names."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from c3nn.files import write_bytes
from c3nn.maps.mapset import MapSet
from c3nn.maps.store import open_store


def open_classes(
    indexes: Sequence[str], labels: Sequence[str] | None = None
) -> tuple[MapSet, MapSet]:
    """The maps of two store.json files, named by `labels` where given."""
    first, second = (open_store(Path(index).parent) for index in indexes)
    if labels is None:
        return first, second
    return replace(first, name=labels[0]), replace(second, name=labels[1])


def write_digest(shard: Path, out: Path) -> None:
    """Hash a shard once, while it is still in the page cache."""
    with shard.open("rb") as file:
        write_bytes(out, hashlib.file_digest(file, "sha256").hexdigest().encode())


def edition(code: int, digests: Iterable[str]) -> str:
    """A mark of `code` and of every map, under which work may be resumed.

    Learning itself knows its data by a sample of the maps, and would miss a change to the rest.
    """
    return " ".join([str(code), *(Path(digest).read_text() for digest in digests)])
