"""Random fields: flat Gaussian ones, and lognormal ones on the sphere."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import fft

from c3nn.maps import harmonics
from c3nn.maps.settings import FlatGaussian

# Beyond this many correlation lengths, ξ is below single precision.
_REACH = 4.6


def flat_correlation(field: FlatGaussian, r: np.ndarray) -> np.ndarray:
    """ξ(r) = variance·exp(−(π/4)(r/length)²), r in pixels."""
    return field.variance * np.exp(-np.pi / 4 * (r / field.length) ** 2)


def flat_gaussian(field: FlatGaussian, rng: np.random.Generator) -> np.ndarray:
    """One map (side, side), by circulant embedding.

    The map is a corner of a torus so large that no correlation reaches around it: its covariance
    is exact, and it is not periodic.
    """
    amplitude = _torus_amplitude(field)
    shape = (len(amplitude), len(amplitude))
    white = fft.rfft2(rng.standard_normal(shape, np.float32))
    return fft.irfft2(white * amplitude, shape)[: field.side, : field.side]


@lru_cache(maxsize=2)
def _torus_amplitude(field: FlatGaussian) -> np.ndarray:
    size = fft.next_fast_len(field.side + int(_REACH * field.length) + 1, real=True)
    r = np.arange(size)
    # ξ is a product of one factor for each axis, and so is its spectrum.
    wrapped = flat_correlation(field, r) + flat_correlation(field, size - r)
    root = np.sqrt(fft.fft(wrapped).real.clip(0))
    return (np.outer(root, root[: size // 2 + 1]) / np.sqrt(field.variance)).astype(np.float32)


def lognormal_sky(
    gaussian: np.ndarray, synthesise: Callable[[np.ndarray], np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    """exp(G − σ²/2) − 1 at the points of `synthesise`, for a field G of spectrum `gaussian`."""
    sky = synthesise(harmonics.draw(gaussian, rng))
    sky -= np.float32(harmonics.variance(gaussian) / 2)
    np.exp(sky, out=sky)  # five times faster than expm1
    sky -= 1
    return sky
