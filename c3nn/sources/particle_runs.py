"""What the sources of particle-mesh runs share."""

from math import ceil
from typing import TYPE_CHECKING

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from c3nn.sources.source import Ingredients, Resources, Source

if TYPE_CHECKING:
    from c3nn.maps.nbody.periodic_box import Gravity


class ParticleRuns(Source):
    """Each of the `simulations` is a group. Sources of one `realisation` share white noise."""

    keeps_skies = True

    cosmology: str
    realisation: NonNegativeInt = 0
    simulations: PositiveInt = 20
    simulations_per_shard: PositiveInt = 5
    particles: int = Field(default=128, ge=16, le=1024, multiple_of=2)
    mesh_factor: int = Field(default=2, ge=1, le=4)
    steps: int = Field(default=10, ge=4, le=100)
    memory_gb: PositiveFloat = 8.0
    gpu: bool = False

    def shard_count(self) -> int:
        return ceil(self.simulations / self.simulations_per_shard)

    def gravity(self, ingredients: Ingredients) -> Gravity:
        from c3nn.maps.nbody.periodic_box import Gravity

        assert ingredients.cosmology
        mesh = self.mesh_factor * self.particles
        return Gravity(ingredients.cosmology, self.particles, mesh, self.gpu)

    def _resources(self, runs: int, pixels: int) -> Resources:
        """For a job of so many `runs`, which makes so many `pixels`."""
        particles = self.particles**3
        cells = particles * self.mesh_factor**3
        memory, work = 450 * particles + 35 * cells + 8 * pixels, particles + cells / 5
        return Resources(
            1200 + ceil(memory / 1e6), 15 + ceil(runs * self.steps * work / 4e7), self.gpu
        )

    def _check_memory(self) -> None:
        if (needed := self.resources().memory_mb / 1000) > self.memory_gb:
            raise ValueError(
                f"a job would need {needed:.1f} GB; lower particles, mesh_factor or "
                "simulations_per_shard, or raise memory_gb"
            )

    def _described(self, sides: tuple[float, ...]) -> str:
        mesh, listed = self.mesh_factor * self.particles, ", ".join(f"{side:g}" for side in sides)
        return f"particle-mesh N-body ({self.particles}³ particles, {mesh}³ mesh, {listed} Mpc/h)"
