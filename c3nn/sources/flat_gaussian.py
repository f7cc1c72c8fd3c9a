"""Flat Gaussian random fields."""

from functools import lru_cache
from math import ceil
from typing import Literal

import numpy as np
import scipy
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from c3nn.maps.mapset import FieldStatistics
from c3nn.maps.observing import Observation
from c3nn.maps.patch_correlation import separations
from c3nn.maps.patches import Patches
from c3nn.maps.unobserved import FlatFields
from c3nn.seeds import stream
from c3nn.sources.source import Ingredients, Prepared, Source, share

# Beyond this many correlation lengths, ξ is below single precision.
_REACH = 4.6


class FlatGaussian(Source):
    """Fields with ξ(r) = variance·exp(−(π/4)(r/length)²), r in pixels.

    Sources of one `realisation` share their white noise, draw by draw.
    """

    compact = True
    kind: Literal["flat_gaussian"] = "flat_gaussian"
    realisation: NonNegativeInt = 0
    length: float = Field(gt=0, le=500)
    variance: PositiveFloat = 1.0
    side: int = Field(default=120, ge=4, le=2048)
    maps: PositiveInt = 1000
    maps_per_shard: PositiveInt = 10_000

    def size(self, patches: Patches) -> tuple[float, int]:
        return self.maps, self.side**2

    def shard_count(self) -> int:
        return ceil(self.maps / self.maps_per_shard)

    def check(self, observation: Observation) -> None:
        if observation.noise or observation.smoothing:
            raise ValueError(
                f"datasets.{observation.name}: flat_gaussian fields have no angular size, so they "
                "take neither noise nor smoothing"
            )

    def open(self, ingredients: Ingredients, prepared: Prepared, shard: int) -> FlatFields:
        def read(number: int) -> np.ndarray:
            return self.draw(stream(ingredients.seed, "flat", self.realisation, number))[None]

        groups = share(self.maps, self.maps_per_shard, shard)
        return FlatFields(groups, read, "Gaussian random fields")

    def statistics(self, prepared: Prepared, observation: Observation) -> FieldStatistics:
        r = separations(self.side)
        return FieldStatistics("gaussian", r, self.correlation(r)[None, None])

    def correlation(self, r: np.ndarray) -> np.ndarray:
        return self.variance * np.exp(-np.pi / 4 * (r / self.length) ** 2)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """One map (side, side), by circulant embedding.

        The map is a corner of a torus so large that no correlation reaches around it: its
        covariance is exact, and it is not periodic.
        """
        amplitude = _torus_amplitude(self)
        shape = (len(amplitude), len(amplitude))
        white = scipy.fft.rfft2(rng.standard_normal(shape, np.float32))
        return scipy.fft.irfft2(white * amplitude, shape)[: self.side, : self.side]


@lru_cache(maxsize=2)
def _torus_amplitude(field: FlatGaussian) -> np.ndarray:
    size = scipy.fft.next_fast_len(field.side + int(_REACH * field.length) + 1, real=True)
    r = np.arange(size)
    # ξ is a product of one factor for each axis, and so is its spectrum.
    wrapped = field.correlation(r) + field.correlation(size - r)
    root = np.sqrt(scipy.fft.fft(wrapped).real.clip(0))
    return (np.outer(root, root[: size // 2 + 1]) / np.sqrt(field.variance)).astype(np.float32)
