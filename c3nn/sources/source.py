"""What every kind of source tells the workflow.

Snakemake imports all sources at every start, so they load slow libraries only where they use them.
"""

from abc import abstractmethod
from collections.abc import Mapping
from math import ceil
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np
from pydantic import NonNegativeInt

from c3nn.maps.cosmology import Cosmology
from c3nn.maps.mapset import FieldStatistics
from c3nn.maps.observing import Observation
from c3nn.maps.parameters import ParameterTable
from c3nn.maps.patches import Patches
from c3nn.maps.redshifts import Redshifts
from c3nn.maps.unobserved import FlatFields, Skies
from c3nn.schema import Strict

KINDS: dict[str, type[Source]] = {}
USUAL_BINS = 4  # the channels to plan for, where only the files would tell

type Prepared = Mapping[str, np.ndarray]


class Ingredients(Strict):
    """What a source takes from the config: the `cosmology` and `survey` it names, and the seed."""

    cosmology: Cosmology | None = None
    redshifts: Redshifts | None = None
    seed: NonNegativeInt = 0


class Resources(NamedTuple):
    """Ample memory and time for any one job of a source, on one core."""

    memory_mb: int = 1500
    minutes: int = 15
    gpu: bool = False

    @classmethod
    def for_skies(cls, skies: int, nside: int) -> Resources:
        """For a job of so many `skies`, with up to five channels."""
        size = (nside / 1024) ** 2
        return cls(1000 + ceil(1200 * size), 10 + ceil(skies * size**1.5))


class Source(Strict):
    """A subclass's fields are its keys in the config, where `kind: Literal[...]` selects it.

    It must give `size` and `open`. The methods above `prepare` run while planning: keep them quick.
    """

    # Whether skies or maps cost so much that they are kept, for every dataset to observe.
    keeps_skies: ClassVar[bool] = False
    # Whether int16 can hold the maps: they have no mask, and no offset that dwarfs their structure.
    compact: ClassVar[bool] = False
    dimensions: ClassVar[int] = 2
    # The fields whose default is a top-level key of the config.
    top_level_keys: ClassVar[dict[str, str]] = {}

    @classmethod
    def __pydantic_init_subclass__(cls, **_: object) -> None:
        if kind := cls.model_fields.get("kind"):
            KINDS[kind.default] = cls

    @abstractmethod
    def size(self, patches: Patches) -> tuple[float, int]:
        """About how many maps there will be, and the pixels in all channels of one."""

    def shard_count(self) -> int:
        """Into how many jobs the work is split."""
        return 1

    def files(self) -> list[Path]:
        """Every file of the user's that the maps depend on."""
        return []

    def resources(self) -> Resources:
        return Resources()

    def check(self, observation: Observation) -> None:
        """Raise ValueError if the maps cannot be observed in this way."""

    def count_channels(self) -> int:
        """How many of the last channels are counts of galaxies."""
        return 0

    def design_size(self) -> tuple[int, int]:
        """How many parameters and groups its `design` has."""
        return 0, 0

    def check_ingredients(self, ingredients: Ingredients) -> None:
        """Raise ValueError if no maps can be made of these."""

    def prepare(self, ingredients: Ingredients) -> Prepared:
        """The arrays that all shards share, such as spectra."""
        return {}

    @abstractmethod
    def open(self, ingredients: Ingredients, prepared: Prepared, shard: int) -> Skies | FlatFields:
        """One shard. What a number stands for must not depend on the sharding."""

    def design(self, ingredients: Ingredients) -> ParameterTable | None:
        """The parameters of each group, by its number, if they differ from one to the next."""
        return None

    def statistics(self, prepared: Prepared, observation: Observation) -> FieldStatistics | None:
        """What theory knows of the observed maps, if anything."""
        return None


def share(count: int, per_shard: int, shard: int) -> dict[int, str]:
    """A shard's numbers among `count` draws, each a group of its own."""
    return {number: str(number) for number in range(count)[shard * per_shard :][:per_shard]}
