"""Everything that decides which maps are made."""

from pathlib import Path
from typing import Self

from pydantic import Field, NonNegativeInt, PositiveFloat, model_validator

from c3nn.maps.cosmology import Cosmology
from c3nn.maps.observing import Channels, Noise, Observation
from c3nn.maps.patches import Patches
from c3nn.maps.redshifts import Redshifts, RedshiftTables
from c3nn.schema import Strict
from c3nn.sources import AnySource
from c3nn.sources.source import Ingredients


class Survey(Strict):
    """Source galaxies: n(z), ellipticity dispersion, and number per arcmin² (one, or one a bin)."""

    redshifts: Redshifts = "des_y3"
    ellipticity: PositiveFloat = 0.255
    density: PositiveFloat | tuple[PositiveFloat, ...] = (1.476, 1.479, 1.484, 1.461)


class Dataset(Strict):
    """A source, with a survey's shape `noise` and then a Gaussian beam of FWHM `smoothing`′.

    `channels` keeps only those of "matter", or of "galaxies". Boxes may get `random_phases`, and
    their smoothing is in Mpc/h.
    """

    source: str
    noise: str | None = None
    smoothing: float = Field(default=0.0, ge=0, le=1200)
    patches: Patches = Patches()
    channels: Channels = "all"
    random_phases: bool = False


class Recipe(Ingredients):
    """All that a source's skies or flat maps depend on, with names looked up."""

    source: AnySource

    def files(self) -> list[Path]:
        """The user's files among that."""
        tables = self.redshifts.files if isinstance(self.redshifts, RedshiftTables) else ()
        return [file.expanduser() for file in (*tables, *self.source.files())]


class Catalog(Strict):
    """The part of a config that describes maps. Its entries refer to each other by name.

    Each section maps names to the settings that docs/maps.md lists.

    >>> catalog = Catalog(
    ...     cosmologies={"low": {"sigma8": 0.8}},
    ...     sources={"cone": {"kind": "lightcone", "cosmology": "low"}},
    ...     datasets={"noisy": {"source": "cone", "noise": "des_y3"}},
    ... )
    >>> catalog.recipe("cone").cosmology.sigma8, catalog.observation("noisy").noise.ellipticity
    (0.8, 0.255)
    """

    seed: NonNegativeInt = 0
    cosmologies: dict[str, Cosmology] = Field(default_factory=dict)
    surveys: dict[str, Survey] = Field(default_factory=lambda: {"des_y3": Survey()})
    sources: dict[str, AnySource] = Field(default_factory=dict)
    datasets: dict[str, Dataset] = Field(default_factory=dict)

    def recipe(self, source: str) -> Recipe:
        """What the entry `source` of `sources` is made from."""
        chosen = self.sources[source]
        cosmology, survey = getattr(chosen, "cosmology", None), getattr(chosen, "survey", None)
        return Recipe(
            source=chosen,
            cosmology=None if cosmology is None else self.cosmologies[cosmology],
            redshifts=None if survey is None else self.surveys[survey].redshifts,
            seed=self.seed,
        )

    def observation(self, dataset: str) -> Observation:
        """What the entry `dataset` of `datasets` does to its source."""
        chosen, noise = self.datasets[dataset], None
        if chosen.noise is not None:
            survey = self.surveys[chosen.noise]
            noise = Noise(ellipticity=survey.ellipticity, density=survey.density)
        return Observation(
            name=dataset, noise=noise, **chosen.model_dump(exclude={"source", "noise"})
        )

    @model_validator(mode="after")
    def _map_names_are_defined(self) -> Self:
        for section, key, target in (
            ("sources", "cosmology", "cosmologies"),
            ("sources", "survey", "surveys"),
            ("datasets", "source", "sources"),
            ("datasets", "noise", "surveys"),
        ):
            known = getattr(self, target)
            for name, entry in getattr(self, section).items():
                value = getattr(entry, key, None)
                if value is not None and value not in known:
                    raise ValueError(
                        f"{section}.{name}.{key}: {value!r} is not among the {target} "
                        f"({', '.join(known) or 'there are none'})"
                    )
        return self

    @model_validator(mode="after")
    def _sources_can_be_observed(self) -> Self:
        for name, source in self.sources.items():
            try:
                source.check_ingredients(self.recipe(name))
            except ValueError as error:
                raise ValueError(f"sources.{name}.{error}") from None
        for name, dataset in self.datasets.items():
            recipe, observation = self.recipe(dataset.source), self.observation(name)
            recipe.source.check(observation)
            boxes = recipe.source.dimensions == 3
            if dataset.noise and (boxes or dataset.channels == "galaxies"):
                raise ValueError(f"datasets.{name}.noise: only convergence has shape noise")
            if dataset.random_phases and not boxes:
                raise ValueError(f"datasets.{name}.random_phases: is for boxes only")
            if dataset.channels != "all" and not recipe.source.count_channels():
                raise ValueError(f"datasets.{name}.channels: its source has no galaxies")
            if observation.noise and recipe.redshifts == "des_y3":
                observation.noise.densities(4, f"datasets.{name}.noise")
        return self
