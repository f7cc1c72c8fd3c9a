"""What the sources of simulated full skies share."""

from collections.abc import Callable
from math import ceil
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from c3nn.maps import harmonics
from c3nn.maps.patches import PATCHES_PER_SKY, Patches
from c3nn.sources.source import USUAL_BINS, Resources, Source


class SimulatedSkies(Source):
    """Full skies with multipoles up to `lmax`: by default 3·nside, and 2·nside from nside 1024.

    Sources of one `realisation` share their initial conditions, draw by draw.
    """

    compact = True
    planned_channels: ClassVar[int] = USUAL_BINS
    realisation: NonNegativeInt = 0
    skies: PositiveInt = 20
    skies_per_shard: PositiveInt = 5
    nside: Literal[16, 32, 64, 128, 256, 512, 1024, 2048, 4096] = 512
    lmax: int | None = Field(default=None, ge=16)

    @property
    def band_limit(self) -> int:
        # A 10′ beam leaves nothing to speak of beyond ℓ = 2048, and cost grows as ℓ³.
        return self.lmax or self.nside * (3 if self.nside < 1024 else 2)

    @model_validator(mode="after")
    def _pixels_hold_the_band(self) -> Self:
        if self.band_limit > 3 * self.nside:
            raise ValueError(f"lmax must be at most 3 × nside = {3 * self.nside}")
        return self

    def size(self, patches: Patches) -> tuple[float, int]:
        return self.skies * PATCHES_PER_SKY, self.planned_channels * patches.side**2

    def shard_count(self) -> int:
        return ceil(self.skies / self.skies_per_shard)

    def resources(self) -> Resources:
        return Resources.for_skies(self.skies_per_shard, self.nside)


def lognormal_sky(
    gaussian: np.ndarray, synthesise: Callable[[np.ndarray], np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    """exp(G − σ²/2) − 1 at the points of `synthesise`, for a field G of spectrum `gaussian`."""
    sky = synthesise(harmonics.draw(gaussian, rng))
    sky -= np.float32(harmonics.variance(gaussian) / 2)
    np.exp(sky, out=sky)  # five times faster than expm1
    sky -= 1
    return sky
