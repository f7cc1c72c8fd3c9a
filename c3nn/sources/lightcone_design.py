"""Lightcones whose cosmology differs from sky to sky."""

from itertools import product
from typing import Literal

import numpy as np
from pydantic import Field, PositiveInt, ValidationError

from c3nn.maps.cosmology import Cosmology
from c3nn.maps.harmonics import Harmonics
from c3nn.maps.observing import Observation
from c3nn.maps.parameters import ParameterTable
from c3nn.maps.redshifts import distributions
from c3nn.maps.unobserved import Skies
from c3nn.seeds import stream
from c3nn.sources.lightcone import Lightcone
from c3nn.sources.source import Ingredients, Prepared, share


class LightconeDesign(Lightcone):
    """Each sky has its own phases, and its own point of a Sobol sequence within the `ranges`.

    The other parameters are those of `cosmology`. More skies add points, and move none.
    """

    kind: Literal["lightcone_design"] = "lightcone_design"  # type: ignore[assignment]
    ranges: dict[str, tuple[float, float]] = Field(min_length=1)
    skies: PositiveInt = 128

    def __hash__(self) -> int:
        return hash(self.model_dump_json())  # pydantic's own cannot take `ranges`

    def design_size(self) -> tuple[int, int]:
        return len(self.ranges), self.skies

    def check_ingredients(self, ingredients: Ingredients) -> None:
        for name, (low, high) in self.ranges.items():
            if name not in Cosmology.model_fields:
                raise ValueError(f"ranges: {name} is not among {', '.join(Cosmology.model_fields)}")
            if not low < high:
                raise ValueError(f"ranges.{name}: must be [lowest, highest], not {[low, high]}")
        for corner in product(*self.ranges.values()):
            try:
                self._cosmology(ingredients, corner)
            except ValidationError as error:
                where = dict(zip(self.ranges, corner, strict=True))
                raise ValueError(f"ranges: at {where}, {error.errors()[0]['msg']}") from None

    def design(self, ingredients: Ingredients) -> ParameterTable:
        return ParameterTable([*self.ranges], self._points(ingredients), "ranges")

    def prepare(self, ingredients: Ingredients) -> Prepared:
        return {}

    def open(self, ingredients: Ingredients, prepared: Prepared, shard: int) -> Skies:
        assert ingredients.redshifts
        points, channels = self._points(ingredients), len(distributions(ingredients.redshifts)[1])

        def read(sky: int) -> np.ndarray | Harmonics:
            own = ingredients.model_copy(
                update={"cosmology": self._cosmology(ingredients, points[sky])}
            )
            return Lightcone.open(self, own, Lightcone.prepare(self, own), shard).read(sky)

        groups = share(self.skies, self.skies_per_shard, shard)
        return Skies(groups, read, channels, self.nside, "lognormal lightcones")

    def statistics(self, prepared: Prepared, observation: Observation) -> None:
        return None

    def _points(self, ingredients: Ingredients) -> np.ndarray:
        from scipy.stats import qmc

        rng = stream(ingredients.seed, "design", self.realisation)
        shares = qmc.Sobol(len(self.ranges), rng=rng).random_base2(self.skies.bit_length())
        return qmc.scale(shares[: self.skies], *zip(*self.ranges.values(), strict=True))

    def _cosmology(self, ingredients: Ingredients, point: np.ndarray | tuple) -> Cosmology:
        assert ingredients.cosmology
        return Cosmology(**dict(ingredients.cosmology) | dict(zip(self.ranges, point, strict=True)))
