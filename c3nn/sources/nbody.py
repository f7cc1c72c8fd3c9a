"""Flat patches of convergence from particle-mesh N-body runs."""

from functools import lru_cache, partial
from math import ceil
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from c3nn.maps.mapset import FieldStatistics
from c3nn.maps.observing import Observation
from c3nn.maps.patch_correlation import flat_correlation, separations
from c3nn.maps.patches import ARCMIN, Patches
from c3nn.maps.redshifts import RedshiftTables, distributions, farthest_source
from c3nn.maps.unobserved import FlatFields
from c3nn.seeds import stream
from c3nn.sources.source import USUAL_BINS, Ingredients, Prepared, Resources, Source, share

if TYPE_CHECKING:
    from c3nn.maps.nbody.simulation import Simulation

MARGIN_ARCMIN = 60  # around a patch, so that a beam of up to 40′ does not feel its edge
DEEPEST = 9  # the redshift at which the runs start
LENSES = 1200  # Mpc/h: within this lies most of a survey's signal
# A box's particles may be this many pixels apart where it starts to serve. Beyond, maps are noise.
COARSEST, NEAREST = 8, 150


class NBody(Source):
    """Each of the `simulations` is a run of every one of the `boxes`, whose sides are in Mpc/h.

    It gives so many `patches`, each through its own turns and shifts of the boxes' slabs, and they
    are one group. Sources of one `realisation` share their white noise and their views.
    """

    keeps_skies = compact = True
    kind: Literal["nbody"] = "nbody"
    cosmology: str
    survey: str = "des_y3"
    realisation: NonNegativeInt = 0
    simulations: PositiveInt = 20
    simulations_per_shard: PositiveInt = 5
    patches: PositiveInt = 58
    side: int = Field(default=200, ge=4, le=2048)
    pixel_arcmin: PositiveFloat = 6.0
    boxes: tuple[PositiveFloat, ...] = Field(default=(128.0, 256.0, 512.0), min_length=1)
    particles: int = Field(default=128, ge=16, le=1024, multiple_of=2)
    mesh_factor: int = Field(default=2, ge=1, le=4)
    steps: int = Field(default=10, ge=4, le=100)
    calibrations: int = Field(default=4, ge=2, multiple_of=2)
    memory_gb: PositiveFloat = 8.0
    gpu: bool = False

    @model_validator(mode="after")
    def _can_serve_its_patches(self) -> Self:
        field, pixel = self.side * self.pixel_arcmin * ARCMIN, self.pixel_arcmin * ARCMIN
        if [*self.boxes] != sorted(set(self.boxes)):
            raise ValueError("boxes: must rise")
        if self.boxes[-1] < field * LENSES / 2:
            raise ValueError(
                f"boxes: a patch would hold the largest many times over; add one of at least "
                f"{field * LENSES / 2:.0f} Mpc/h"
            )
        for box, start in zip(self.boxes, (0, *self.boxes), strict=False):
            if self.particles < (least := box / (COARSEST * pixel * max(start / field, NEAREST))):
                raise ValueError(
                    f"particles: the box of {box:g} Mpc/h needs {least:.0f} a side to resolve "
                    "these pixels; or add a smaller box, or widen the pixels"
                )
        if (needed := self.resources().memory_mb / 1000) > self.memory_gb:
            raise ValueError(
                f"a job would need {needed:.1f} GB; lower particles, mesh_factor or "
                "simulations_per_shard, or raise memory_gb"
            )
        return self

    def check(self, observation: Observation) -> None:
        if (observation.patches.side, observation.patches.pixel_arcmin) != (
            self.side,
            self.pixel_arcmin,
        ):
            raise ValueError(
                f"datasets.{observation.name}.patches: its N-body source makes patches of "
                f"{self.side} pixels of {self.pixel_arcmin:g}′; give both the same side and "
                "pixel_arcmin"
            )

    def check_ingredients(self, ingredients: Ingredients) -> None:
        tables = ingredients.redshifts
        if isinstance(tables, RedshiftTables) and all(
            f.expanduser().exists() for f in tables.files
        ):
            farthest = farthest_source(*distributions(tables))
            if farthest > DEEPEST:
                raise ValueError(
                    f"survey: reaches z = {farthest:g}, and the runs start at {DEEPEST}"
                )

    def size(self, patches: Patches) -> tuple[float, int]:
        return self.simulations * self.patches, USUAL_BINS * self.side**2

    def shard_count(self) -> int:
        return ceil(self.simulations / self.simulations_per_shard)

    def resources(self) -> Resources:
        particles, runs = self.particles**3, max(self.simulations_per_shard, self.calibrations)
        cells, maps = particles * self.mesh_factor**3, self.simulations_per_shard * self.patches
        memory = (
            450 * particles
            + 35 * cells
            + 8 * maps * USUAL_BINS * (self.side + 2 * self.margin) ** 2
        )
        work = runs * len(self.boxes) * self.steps * (particles + cells / 5)
        return Resources(1200 + ceil(memory / 1e6), 15 + ceil(work / 4e7), self.gpu)

    def prepare(self, ingredients: Ingredients) -> Prepared:
        assert ingredients.redshifts
        rng = partial(stream, ingredients.seed, "calibration")
        z, nz = distributions(ingredients.redshifts)
        reached = z.searchsorted(farthest_source(z, nz)) + 2
        return self.simulation(ingredients).prepare(
            z[:reached], nz[:, :reached], self.calibrations, rng
        )

    def open(self, ingredients: Ingredients, prepared: Prepared, shard: int) -> FlatFields:
        simulation = self.simulation(ingredients)

        @lru_cache(maxsize=1)
        def run(number: int) -> np.ndarray:
            rng = partial(stream, ingredients.seed, "nbody", self.realisation, number)
            return simulation.patches(prepared, self.patches, self.side + 2 * self.margin, rng)

        runs = share(self.simulations, self.simulations_per_shard, shard)
        groups = {n * self.patches + at: runs[n] for n in runs for at in range(self.patches)}

        def read(number: int) -> np.ndarray:
            return run(number // self.patches)[number % self.patches]

        return FlatFields(groups, read, self.description, self.pixel_arcmin, margin=self.margin)

    def statistics(self, prepared: Prepared, observation: Observation) -> FieldStatistics:
        xi = flat_correlation(prepared["spectra"], observation)
        return FieldStatistics("other", separations(self.side), xi)

    @property
    def margin(self) -> int:
        return ceil(MARGIN_ARCMIN / self.pixel_arcmin)

    @property
    def description(self) -> str:
        """How figures name the maps."""
        sides, mesh = (
            ", ".join(f"{side:g}" for side in self.boxes),
            self.mesh_factor * self.particles,
        )
        return f"particle-mesh N-body ({self.particles}³ particles, {mesh}³ mesh, {sides} Mpc/h)"

    def simulation(self, ingredients: Ingredients) -> Simulation:
        """The runs that these settings ask for."""
        from c3nn.maps.nbody.lens_planes import lay_out
        from c3nn.maps.nbody.simulation import Simulation

        assert ingredients.cosmology
        pixel, mesh = self.pixel_arcmin * ARCMIN, self.mesh_factor * self.particles
        boxes = lay_out(self.boxes, self.side * pixel, self.steps)
        return Simulation(ingredients.cosmology, boxes, self.particles, mesh, pixel, self.gpu)
