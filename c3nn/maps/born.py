"""The Born projection of matter shells into convergence, for simulated and N-body shells alike."""

from collections.abc import Iterable

import numpy as np
from astropy.cosmology import Flatw0waCDM
from scipy.integrate import cumulative_trapezoid

from c3nn.maps.cosmology import Cosmology

_CACHED_PIXELS = 1 << 15


def background(cosmology: Cosmology) -> Flatw0waCDM:
    """The expansion history. Massive neutrinos count as matter, as they do at lensing redshifts."""
    return Flatw0waCDM(
        H0=100 * cosmology.h, Om0=cosmology.omega_m, w0=cosmology.w0, wa=cosmology.wa, Tcmb0=2.7255
    )


def distance(universe: Flatw0waCDM, z: np.ndarray) -> np.ndarray:
    """The comoving distance D(z) in units of c/H0."""
    grid = np.linspace(0, np.max(z), 20_001)
    return np.interp(z, grid, cumulative_trapezoid(universe.inv_efunc(grid), grid, initial=0))


def shell_weights(
    universe: Flatw0waCDM, lower: np.ndarray, upper: np.ndarray, z: np.ndarray, nz: np.ndarray
) -> np.ndarray:
    """The weights (K, shells) for which κ_k = Σ_b weight[k, b]·δ_b.

    Shell b runs from redshift `lower[b]` to `upper[b]`, in any order. `nz` (K, len(z)) is
    interpolated linearly, is 0 outside `z`, and need not be normalised. With D = χ·H0/c,

        weight = 1.5 Ωm ∫_shell (1 + z) D g dD,    g(z) = ∫_z n(s) (1 − D(z)/D(s)) ds.
    """
    grid = np.linspace(0, z[-1], 20_001)
    d = distance(universe, grid)
    n = np.array([np.interp(grid, z, row, left=0) for row in nz])
    n /= np.trapezoid(n, grid)[:, None]

    def behind(integrand: np.ndarray) -> np.ndarray:
        running = cumulative_trapezoid(integrand, grid, initial=0)
        return running[:, -1:] - running

    efficiency = behind(n) - d * behind(n / np.maximum(d, d[1]))
    nearer = cumulative_trapezoid(1.5 * universe.Om0 * (1 + grid) * d * efficiency, d, initial=0)
    return np.array([np.interp(upper, grid, row) - np.interp(lower, grid, row) for row in nearer])


def project(weights: np.ndarray, contrasts: Iterable[np.ndarray]) -> np.ndarray:
    """Convergence (K, pixels), float32, from each shell's δ in the order of `weights`' columns.

    One shell is held at a time. Each sky's mean is subtracted: it depends on the cosmology, is not
    observable, and would give the class away.

    >>> project(np.array([[1, 10]]), np.array([[1, 3], [2, 0]]))
    array([[ 9., -9.]], dtype=float32)
    """
    kappa = np.empty(0, np.float32)
    for column, contrast in zip(weights.T.astype(np.float32), contrasts, strict=True):
        if not kappa.size:
            kappa = np.zeros((len(column), len(contrast)), np.float32)
        for start in range(0, len(contrast), _CACHED_PIXELS):
            pixels = slice(start, start + _CACHED_PIXELS)
            kappa[:, pixels] += column[:, None] * contrast[pixels]
    kappa -= kappa.mean(axis=1, keepdims=True, dtype=np.float64).astype(np.float32)
    return kappa
