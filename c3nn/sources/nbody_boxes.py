"""The density in periodic boxes from particle-mesh N-body runs, and galaxies in it."""

from functools import partial
from typing import Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from c3nn.limits import check_map
from c3nn.maps.galaxies import Galaxies, bias_exponent, biased, counted
from c3nn.maps.patches import Patches
from c3nn.maps.unobserved import FlatFields
from c3nn.seeds import stream
from c3nn.sources.particle_runs import ParticleRuns
from c3nn.sources.source import Ingredients, Prepared, Resources, share


class NBodyBoxes(ParticleRuns):
    """Each simulation gives one box, `box_size` Mpc/h and `side` pixels wide, at one `redshift`.

    Its channels are the matter's δ, and then the counts of each sample of `galaxies`.
    """

    dimensions = 3

    kind: Literal["nbody_boxes"] = "nbody_boxes"
    redshift: float = Field(default=0.5, ge=0, le=5)
    box_size: PositiveFloat = 512.0
    side: int = Field(default=64, ge=8, le=256)
    galaxies: tuple[Galaxies, ...] = ()

    @model_validator(mode="after")
    def _particles_fill_the_pixels(self) -> Self:
        if self.particles % self.side:  # or their lattice would beat with the pixels'
            raise ValueError(f"particles: must be a multiple of side, which is {self.side}")
        check_map("side", (1 + len(self.galaxies), *[self.side] * 3))
        self._check_memory()
        return self

    def count_channels(self) -> int:
        return len(self.galaxies)

    def size(self, patches: Patches) -> tuple[float, int]:
        return self.simulations, (1 + len(self.galaxies)) * self.side**3

    def resources(self) -> Resources:
        runs = self.simulations_per_shard
        return self._resources(max(runs, 2), runs * self.size(Patches())[1])

    def prepare(self, ingredients: Ingredients) -> Prepared:
        """The `linear` power, and the `exponents` that give the galaxies their bias."""
        gravity = self.gravity(ingredients)
        linear, runs = gravity.linear_power(), range(2 * bool(self.galaxies))
        whites = (gravity.paired(run, stream(ingredients.seed, "box calibration")) for run in runs)
        contrasts = [self._contrast(ingredients, white, linear) for white in whites]
        exponents = [bias_exponent(each.bias, contrasts, self.box_size) for each in self.galaxies]
        return {"linear": linear, "exponents": np.array(exponents)}

    def open(self, ingredients: Ingredients, prepared: Prepared, shard: int) -> FlatFields:
        cell = self.box_size / self.side

        def read(number: int) -> np.ndarray:
            rng = partial(stream, ingredients.seed, "box", self.realisation, number)
            white = self.gravity(ingredients).white(rng(0))
            contrast = self._contrast(ingredients, white, prepared["linear"])
            counts = (
                counted(
                    biased(contrast, prepared["exponents"][n]), sample.density * cell**3, rng(n + 1)
                )
                for n, sample in enumerate(self.galaxies)
            )
            return np.array([contrast, *counts], np.float32)

        groups = share(self.simulations, self.simulations_per_shard, shard)
        source = f"{self._described((self.box_size,))} at z = {self.redshift:g}"
        return FlatFields(groups, read, source, cell_mpc=cell, counts=len(self.galaxies))

    def _contrast(
        self, ingredients: Ingredients, white: np.ndarray, linear: np.ndarray
    ) -> np.ndarray:
        from c3nn.maps.nbody.lens_planes import START
        from c3nn.maps.nbody.mesh import box_contrast

        times = np.linspace(START, 1 / (1 + self.redshift), self.steps + 1)[1:]
        observe = partial(box_contrast, side=self.side)
        return self.gravity(ingredients).run(self.box_size, white, linear, times, 1, observe)[0]
