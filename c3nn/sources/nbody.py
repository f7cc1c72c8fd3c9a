"""Flat patches of convergence from particle-mesh N-body runs."""

from functools import lru_cache, partial
from math import ceil
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from c3nn.maps.cosmology import HUBBLE_DISTANCE
from c3nn.maps.galaxies import REACH, GalaxyBin, counted
from c3nn.maps.mapset import FieldStatistics
from c3nn.maps.observing import Observation
from c3nn.maps.patch_correlation import flat_correlation, separations
from c3nn.maps.patches import ARCMIN, Patches
from c3nn.maps.redshifts import RedshiftTables, distributions, farthest_source
from c3nn.maps.unobserved import FlatFields
from c3nn.seeds import stream
from c3nn.sources.particle_runs import ParticleRuns
from c3nn.sources.source import USUAL_BINS, Ingredients, Prepared, Resources, share

if TYPE_CHECKING:
    from c3nn.maps.nbody.simulation import Simulation

MARGIN_ARCMIN = 60  # around a patch, so that a beam of up to 40′ does not feel its edge
DEEPEST = 9  # the redshift at which the runs start
LENSES = 1200  # Mpc/h: within this lies most of a survey's signal
# A box's particles may be this many pixels apart where it starts to serve. Beyond, maps are noise.
COARSEST, NEAREST = 8, 150
NARROWEST = 0.18  # the σ of a sample of galaxies, in box sides: 0.7 of a plane's thickness


class NBody(ParticleRuns):
    """Each of the `simulations` is a run of every one of the `boxes`, whose sides are in Mpc/h.

    It gives so many `patches`, each through its own turns and shifts of the boxes' slabs, and they
    are one group. Sources of one `realisation` share their white noise and their views. The counts
    of any `galaxies` follow the convergence's bins.
    """

    kind: Literal["nbody"] = "nbody"
    survey: str = "des_y3"
    patches: PositiveInt = 58
    side: int = Field(default=200, ge=4, le=2048)
    pixel_arcmin: PositiveFloat = 6.0
    boxes: tuple[PositiveFloat, ...] = Field(default=(128.0, 256.0, 512.0), min_length=1)
    calibrations: int = Field(default=4, ge=2, multiple_of=2)
    galaxies: tuple[GalaxyBin, ...] = ()

    compact = True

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
        self._check_memory()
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
        assert tables
        files = tables.files if isinstance(tables, RedshiftTables) else ()
        if not all(file.expanduser().exists() for file in files):
            return
        farthest = farthest_source(*distributions(tables))
        if farthest > DEEPEST:
            raise ValueError(f"survey: reaches z = {farthest:g}, and the runs start at {DEEPEST}")
        for sample in self.galaxies:
            if sample.redshift + REACH * sample.width > farthest:
                raise ValueError(f"galaxies: must lie before the last source, at z = {farthest:g}")
            # Narrower, it would fall otherwise on the planes in each cosmology: a false signal.
            slope = (0.3 * (1 + sample.redshift) ** 3 + 0.7) ** 0.5 / HUBBLE_DISTANCE
            if sample.width < (least := NARROWEST * self.boxes[-1] * slope):
                raise ValueError(
                    f"galaxies: at z = {sample.redshift:g} the planes of the largest box need a "
                    f"width of {least:.2g}"
                )

    def count_channels(self) -> int:
        return len(self.galaxies)

    def size(self, patches: Patches) -> tuple[float, int]:
        return self.simulations * self.patches, (USUAL_BINS + len(self.galaxies)) * self.side**2

    def resources(self) -> Resources:
        runs = max(self.simulations_per_shard, self.calibrations) * len(self.boxes)
        planes = self.simulations_per_shard * self.patches * (USUAL_BINS + len(self.galaxies))
        return self._resources(runs, planes * (self.side + 2 * self.margin) ** 2)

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
            maps = simulation.patches(prepared, self.patches, self.side + 2 * self.margin, rng)
            for n, sample in enumerate(self.galaxies):
                own = maps[:, n - len(self.galaxies)]
                own[...] = counted(own, sample.density * self.pixel_arcmin**2, rng(2, n))
            return maps

        runs = share(self.simulations, self.simulations_per_shard, shard)
        groups = {n * self.patches + at: runs[n] for n in runs for at in range(self.patches)}

        def read(number: int) -> np.ndarray:
            return run(number // self.patches)[number % self.patches]

        return FlatFields(
            groups,
            read,
            self.description,
            self.pixel_arcmin,
            margin=self.margin,
            counts=len(self.galaxies),
        )

    def statistics(self, prepared: Prepared, observation: Observation) -> FieldStatistics | None:
        if self.galaxies and observation.channels != "matter":
            return None  # counts are not of mean zero
        bins = len(prepared["spectra"]) - len(self.galaxies)
        xi = flat_correlation(prepared["spectra"][:bins, :bins], observation)
        return FieldStatistics("other", separations(self.side), xi)

    @property
    def margin(self) -> int:
        return ceil(MARGIN_ARCMIN / self.pixel_arcmin)

    @property
    def description(self) -> str:
        """How figures name the maps."""
        return self._described(self.boxes)

    def simulation(self, ingredients: Ingredients) -> Simulation:
        """The runs that these settings ask for."""
        from c3nn.maps.nbody.lens_planes import lay_out
        from c3nn.maps.nbody.simulation import Simulation

        pixel = self.pixel_arcmin * ARCMIN
        boxes = lay_out(self.boxes, self.side * pixel, self.steps)
        return Simulation(
            **vars(self.gravity(ingredients)), boxes=boxes, pixel=pixel, galaxies=self.galaxies
        )
