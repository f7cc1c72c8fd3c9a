"""From a simulated source's settings to the arrays that its skies are drawn from.

Every model has `spectra` (K, K, ℓ), the power of its skies before noise and smoothing.
"""

import numpy as np
from glass import lognormal_shift_hilbert2011

from c3nn.errors import InputError
from c3nn.maps import born, harmonics
from c3nn.maps.redshifts import distributions
from c3nn.maps.settings import Cosmology, RandomSky, Redshifts
from c3nn.maps.spectra import convergence_spectrum, shell_spectra, solve_lognormal

# Fixed, so that shell b has the same phases in every cosmology and survey.
SHELL_EDGES = np.append(np.linspace(0, 1, 21), [1.15, 1.35, 1.6, 1.9, 2.4, 3, 4, 6, 10])

# The share of the variance that the Gaussian twin of a lognormal sky may lack.
_TWIN_TOLERANCE = 2e-4


def lightcone(cosmology: Cosmology, redshifts: Redshifts, lmax: int) -> dict[str, np.ndarray]:
    """Each shell's `gaussian` spectrum and Born `weights`, as far as the sources reach."""
    z, nz = distributions(redshifts)
    farthest = z[nz.any(axis=0)].max()
    if farthest > SHELL_EDGES[-1]:
        raise InputError(
            f"{getattr(redshifts, 'files', [redshifts])[0]}: n(z) reaches z = {farthest:g}, and "
            f"the lightcone ends at {SHELL_EDGES[-1]:g}"
        )
    edges = SHELL_EDGES[: np.searchsorted(SHELL_EDGES, farthest) + 1]
    weights = born.shell_weights(born.background(cosmology), edges[:-1], edges[1:], z, nz)
    shells = [solve_lognormal(spectrum) for spectrum in shell_spectra(cosmology, edges, lmax)]
    realised = np.array([shell.realised[: lmax + 1] for shell in shells])
    return {
        "weights": weights,
        "gaussian": np.array([shell.gaussian for shell in shells]),
        "spectra": np.einsum("jb,kb,bl->jkl", weights, weights, realised),
    }


def random_sky(source: RandomSky, cosmology: Cosmology | None) -> dict[str, np.ndarray]:
    """The lognormal sky's `gaussian` spectrum and `shift`.

    `spectra` includes the power that exponentiation puts beyond the band limit. Patches sample
    points, and see it. The Gaussian twin is drawn with it, or its variance would give it away.
    """
    if source.spectrum:
        from c3nn.maps.readers.tables import read_cl

        origin = str(source.spectrum.file)
        wanted = read_cl(source.spectrum.file, source.spectrum.column)[: source.band_limit + 1]
        wanted = np.append(0, wanted[1:])
    else:
        assert cosmology
        origin = f"sources at z = {source.redshift:g}"
        wanted = convergence_spectrum(cosmology, source.redshift, source.band_limit)
    variance = harmonics.variance(wanted)
    if not variance > 0:
        raise InputError(f"{origin}: has no power from ell = 1 to {source.band_limit}")

    shift = source.shift or lognormal_shift_hilbert2011(source.redshift)
    too_skewed = InputError(
        f"{origin}: no lognormal field of shift {shift:.3g} has this spectrum, whose rms is "
        f"{variance**0.5:.3g}; set a larger shift"
    )
    if variance > 4 * shift**2:
        raise too_skewed
    gaussian, realised = solve_lognormal(wanted / shift**2)
    realised *= shift**2
    if harmonics.variance(np.abs(realised[: len(wanted)] - wanted)) > 0.02 * variance:
        raise too_skewed
    below = np.cumsum((2 * np.arange(len(realised)) + 1) * realised)
    lmax = np.searchsorted(below, (1 - _TWIN_TOLERANCE) * below[-1])
    spectra = realised[None, None, : lmax + 1]
    return {"gaussian": gaussian, "shift": np.array(shift), "spectra": spectra}
