"""An experiment's classes of maps, from the stores that its rule names."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from c3nn.learn.sample import Sample
from c3nn.learn.settings import Settings
from c3nn.maps.store import open_store


def open_sample(indexes: Sequence[str], settings: Settings, names: Sequence[str] = ()) -> Sample:
    """The maps of these store.json files, a class each, under `names` where they are given."""
    classes = [open_store(Path(index).parent) for index in indexes]
    if names:
        classes = [replace(each, name=name) for each, name in zip(classes, names, strict=True)]
    return Sample(classes, settings)
