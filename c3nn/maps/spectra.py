"""Angular power spectra: of matter shells and convergence, and behind lognormal fields."""

from collections.abc import Callable
from typing import NamedTuple

import camb
import numpy as np
from glass import grf
from scipy.interpolate import CubicSpline
from transformcl import cl, corr

from c3nn.maps import born, harmonics
from c3nn.maps.cosmology import HUBBLE_DISTANCE, Cosmology

MatterPower = Callable[[np.ndarray, np.ndarray], np.ndarray]

# exp(G) has power beyond G's band limit. It is followed this many times further.
_OVERTONES = 4


def matter_power(cosmology: Cosmology, zmax: float, nonlinear: bool = True) -> MatterPower:
    """CAMB's P(z, k) in (Mpc/h)³, k in h/Mpc, at the cosmology's σ8: HMcode-2020's, or linear."""
    params = camb.set_params(
        H0=100 * cosmology.h,
        ombh2=cosmology.omega_b * cosmology.h**2,
        omch2=cosmology.omega_cdm * cosmology.h**2,
        mnu=cosmology.neutrino_mass,
        num_massive_neutrinos=3,
        ns=cosmology.ns,
        dark_energy_model="ppf",  # lets w cross −1
        w=cosmology.w0,
        wa=cosmology.wa,
        halofit_version="mead2020",
        WantCls=False,
    )
    redshifts = np.expm1(np.linspace(np.log1p(zmax), 0, 16))
    params.set_matter_power(redshifts=redshifts, kmax=20, nonlinear=False, silent=True)
    results = camb.get_results(params)
    # The amplitude must be right before the non-linear step, which does not scale with it.
    results.Params.InitPower.As *= (cosmology.sigma8 / results.get_sigma8_0()) ** 2
    results.Params.NonLinear = camb.model.NonLinear_pk
    results.calc_power_spectra()
    power = results.get_matter_power_interpolator(nonlinear, extrap_kmax=1e7, silent=True)
    return lambda z, k: power.P(z, k, grid=False)


def limber(
    power: MatterPower, z: np.ndarray, chi: np.ndarray, window: np.ndarray, lmax: int
) -> np.ndarray:
    """C_ℓ = ∫ dχ (window/χ)² P(z, (ℓ + ½)/χ) for ℓ = 0…lmax, with C_0 = 0 and χ in Mpc/h."""
    nodes = np.geomspace(1, lmax, 200)
    integrand = (window / chi) ** 2 * power(z, (nodes[:, None] + 0.5) / chi)
    spline = CubicSpline(np.log(nodes), np.log(np.trapezoid(integrand, chi)))
    return np.append(0, np.exp(spline(np.log(np.arange(1, lmax + 1)))))


def shell_spectra(cosmology: Cosmology, edges: np.ndarray, lmax: int) -> np.ndarray:
    """C_ℓ (shells, ℓ) of δ averaged along the line of sight between redshift `edges`.

    The average is weighted by distance, as every lensing kernel is near the observer. A plain one
    overweights the nearest matter, which adds 8% to the first DES bin's power at ℓ = 8.
    """
    power, universe = matter_power(cosmology, edges[-1]), born.background(cosmology)
    grids = np.linspace(edges[:-1], edges[1:], 33, axis=1).clip(1e-5)
    distances = HUBBLE_DISTANCE * born.distance(universe, grids)
    windows = distances / np.trapezoid(distances, distances)[:, None]
    shells = zip(grids, distances, windows, strict=True)
    return np.array([limber(power, z, chi, window, lmax) for z, chi, window in shells])


def convergence_spectrum(cosmology: Cosmology, redshift: float, lmax: int) -> np.ndarray:
    """C_ℓ of the convergence of sources that all lie at one `redshift`."""
    z = np.linspace(0, redshift, 400)[1:]
    d = born.distance(born.background(cosmology), z)
    window = 1.5 * cosmology.omega_m * (1 + z) * d * (1 - d / d[-1]) / HUBBLE_DISTANCE
    return limber(matter_power(cosmology, redshift), z, HUBBLE_DISTANCE * d, window, lmax)


class Lognormal(NamedTuple):
    """The spectrum of a band-limited field G, and the longer one of exp(G − σ²/2) − 1."""

    gaussian: np.ndarray
    realised: np.ndarray


def solve_lognormal(spectrum: np.ndarray) -> Lognormal:
    """The lognormal field of shift 1 that has `spectrum` within its band (Tessore et al. 2023).

    Where that needs negative power, G gets none, and `realised` says what comes of it.
    """
    # The solver works on relative errors, so it cannot aim at 0.
    spectrum = spectrum.clip(1e-12 * spectrum.max())
    variance = harmonics.variance(spectrum)
    # GLASS's own first guess takes the logarithm of 1 + ξ, which rings below 0 in near shells.
    guess = spectrum * np.log1p(variance) / variance
    padding = (_OVERTONES - 1) * len(spectrum)
    solution, *_ = grf.solve(spectrum, grf.Lognormal(), pad=padding, initial=guess, monopole=0.0)
    gaussian = solution.clip(0)
    realised = cl(np.expm1(corr(np.pad(gaussian, (0, padding))))).clip(0)
    realised[0] = 0  # every sky's mean is subtracted
    return Lognormal(gaussian, realised)
