"""Spherical harmonics of skies, in single precision and healpy's coefficient order.

The transforms take their threads from OMP_NUM_THREADS, and give the same bits on any number.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from ducc0 import fft, sht
from ducc0.healpix import Healpix_Base


class Harmonics(NamedTuple):
    """A band-limited sky: coefficients (K, alm) and the resolution at which it is observed."""

    alm: np.ndarray
    nside: int


def lmax_of(alm: np.ndarray) -> int:
    return round(((8 * alm.shape[-1] + 1) ** 0.5 - 3) / 2)


def nside_of(sky: np.ndarray) -> int:
    return round((sky.shape[-1] / 12) ** 0.5)


@lru_cache(maxsize=2)
def _layout(lmax: int) -> tuple[np.ndarray, np.ndarray]:
    """Each coefficient's ℓ, and its place if they were sorted by ℓ rather than m."""
    m, ell = np.triu_indices(lmax + 1)
    return ell, ell * (ell + 1) // 2 + m


def multiply(alm: np.ndarray, window: np.ndarray) -> np.ndarray:
    """One channel's a_ℓm·window[ℓ], cut or padded with zeros to the window's band limit."""
    from healpy import resize_alm

    old, new = lmax_of(alm), len(window) - 1
    return resize_alm(alm, old, old, new, new) * window.astype(np.float32)[_layout(new)[0]]


def draw(spectrum: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Gaussian coefficients with the power `spectrum[ℓ]`.

    They are drawn from low ℓ up, so one seed gives the same large scales at every band limit.
    """
    ell, place = _layout(len(spectrum) - 1)
    alm = rng.standard_normal(2 * len(ell), np.float32).view(np.complex64)[place]
    alm[: len(spectrum)] = np.sqrt(2) * alm[: len(spectrum)].real
    alm *= np.sqrt(spectrum / 2).astype(np.float32)[ell]
    return alm


def synthesise(alm: np.ndarray, nside: int) -> np.ndarray:
    """One channel's values at the centres of HEALPix RING pixels."""
    rings = Healpix_Base(nside, "RING").sht_info()
    return sht.synthesis(
        alm=alm[None], lmax=lmax_of(alm), spin=0, nthreads=0, theta_interpol=True, **rings
    )[0]


def analyse(sky: np.ndarray, lmax: int) -> np.ndarray:
    """One channel's coefficients, as a plain sum over pixels of equal area."""
    rings = Healpix_Base(nside_of(sky), "RING").sht_info()
    alm = sht.adjoint_synthesis(
        map=sky[None], lmax=lmax, spin=0, nthreads=0, theta_interpol=True, **rings
    )[0]
    return alm * np.float32(4 * np.pi / len(sky))


class Quadrature:
    """The Gauss-Legendre grid on which a function of a sky of band limit `lmax` is evaluated.

    It needs far fewer points than HEALPix. It is a little finer than the band itself requires, so
    that little of the function's power beyond the band is folded back into it.
    """

    def __init__(self, lmax: int) -> None:
        self.shape = 9 * lmax // 8 + 1, fft.good_size(5 * lmax // 2, True)
        self._options = {"lmax": lmax, "spin": 0, "geometry": "GL", "nthreads": 0}

    def synthesise(self, alm: np.ndarray) -> np.ndarray:
        """One channel's values at the grid's points, flattened."""
        rings, points = self.shape
        return sht.synthesis_2d(alm=alm[None], ntheta=rings, nphi=points, **self._options).ravel()

    def analyse(self, values: np.ndarray) -> np.ndarray:
        """One channel's coefficients."""
        return sht.analysis_2d(map=values.reshape(1, *self.shape), **self._options)[0]


def variance(spectrum: np.ndarray) -> np.ndarray:
    """Σ (2ℓ + 1) C_ℓ / 4π, along the last axis."""
    return spectrum @ (2 * np.arange(spectrum.shape[-1]) + 1) / (4 * np.pi)


def correlation(spectrum: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """ξ(θ) = Σ (2ℓ + 1) C_ℓ P_ℓ(cos θ) / 4π, for spectra (..., ℓ) and angles in radians."""
    size = spectrum.shape[-1]
    alm = spectrum.reshape(-1, 1, size) * np.sqrt((2 * np.arange(size) + 1) / (4 * np.pi)) + 0j
    zero = np.zeros(1, np.uint64)
    rows = [sht.alm2leg(alm=a, lmax=size - 1, theta=angles, mval=zero, mstart=zero) for a in alm]
    return np.real(rows).reshape(*spectrum.shape[:-1], len(angles))
