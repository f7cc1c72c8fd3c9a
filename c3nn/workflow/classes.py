"""An experiment's two classes, from the stores that its rule names."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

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
