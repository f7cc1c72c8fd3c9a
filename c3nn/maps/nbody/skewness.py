"""The reduced skewness S₃ = ⟨δ³⟩ / ⟨δ²⟩² of a box in spheres, which only gravity gives it."""

import numpy as np
from scipy import fft
from scipy.special import spherical_jn

RADII = np.array([10.0, 15.0, 20.0])  # Mpc/h


def box_skewness(contrast: np.ndarray, side: float) -> np.ndarray:
    """At each of `RADII`, for a periodic δ that was made by cloud in cell."""
    waves = np.meshgrid(
        *[fft.fftfreq(len(contrast))] * 2, fft.rfftfreq(len(contrast)), indexing="ij"
    )
    modes = fft.rfftn(contrast) / np.sinc(waves).prod(axis=0) ** 2
    k = 2 * np.pi * len(contrast) / side * np.linalg.norm(waves, axis=0)
    smooth = (fft.irfftn(modes * _sphere(k * radius), contrast.shape) for radius in RADII)
    return np.array([np.mean(each**2 * each) / np.mean(each**2) ** 2 for each in smooth])


def perturbative_skewness(k: np.ndarray, linear: np.ndarray) -> np.ndarray:
    """S₃ = 34/7 + d ln σ²(R) / d ln R (Bernardeau 1994), for the `linear` P(k)."""
    radii = RADII[:, None, None] * np.exp([[-0.01], [0.01]])
    variances = np.trapezoid(k**2 * linear * _sphere(k * radii) ** 2, k)
    return 34 / 7 + np.log(variances[:, 1] / variances[:, 0]) / 0.02


def _sphere(x: np.ndarray) -> np.ndarray:
    x = x.clip(min=1e-6)
    return 3 * spherical_jn(1, x) / x
