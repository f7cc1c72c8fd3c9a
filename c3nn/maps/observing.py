"""Shape noise, then Gaussian smoothing, for skies, flat maps and boxes. NaN is a masked pixel."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal

import numpy as np
import scipy
from pydantic import Field, PositiveFloat

from c3nn.errors import InputError
from c3nn.maps import harmonics, patches
from c3nn.maps.harmonics import Harmonics
from c3nn.maps.patches import ARCMIN, Patches
from c3nn.schema import Strict
from c3nn.seeds import stream

FWHM_PER_SIGMA = np.sqrt(8 * np.log(2))

# Multipoles that the beam damps by more than this are left out of the transforms.
_BEAM_FLOOR = 1e-3
# A pixel with less than this share of its beam unmasked has no reliable average.
_LEAST_COVER = 0.01


Channels = Literal["all", "matter", "galaxies"]


class Noise(Strict):
    """Shape noise, of variance ellipticity² / (density × pixel area)."""

    ellipticity: PositiveFloat
    density: PositiveFloat | tuple[PositiveFloat, ...]

    def densities(self, channels: int, name: str) -> tuple[float, ...]:
        """One density for each channel of the maps called `name`."""
        each = self.density if isinstance(self.density, tuple) else (self.density,) * channels
        if len(each) != channels:
            raise InputError(f"{name}: {len(each)} densities do not fit {channels} channel(s)")
        return each


class Observation(Strict):
    """All that a dataset adds to its source. Datasets of different `name` get independent noise."""

    name: str
    noise: Noise | None = None
    smoothing: float = Field(default=0.0, ge=0)
    patches: Patches = Patches()
    channels: Channels = "all"
    random_phases: bool = False


def beam(fwhm_arcmin: float, nside: int, lmax: int | None = None) -> np.ndarray:
    """exp(−ℓ(ℓ + 1)σ²/2) from ℓ = 0, for as long as it matters and the pixels resolve it.

    With no beam to damp them, multipoles beyond 2·nside would count their aliases twice. A sky
    that ends at `lmax` ends the window there, so that its noise is seen as its signal is.
    """
    ell = np.arange(3 * nside if fwhm_arcmin else 2 * nside + 1)
    window = np.exp(-ell * (ell + 1) * (fwhm_arcmin * ARCMIN / FWHM_PER_SIGMA) ** 2 / 2)
    return window[window > _BEAM_FLOOR][: lmax and lmax + 1]


def noise_power(observation: Observation, channels: int) -> np.ndarray:
    """Each channel's ε²/n in steradians: the noise's C_ℓ, and its variance times a pixel's area."""
    if observation.noise is None:
        return np.zeros(channels)
    densities = np.array(observation.noise.densities(channels, observation.name))
    return (observation.noise.ellipticity * ARCMIN) ** 2 / densities


def observe_sky(
    sky: np.ndarray | Harmonics, observation: Observation, seed: int, number: int
) -> np.ndarray:
    """The noisy, smoothed patches (at most 58, K, side, side) of sky `number`."""
    if isinstance(sky, Harmonics):
        observe, channels, nside = _observe_harmonics, sky.alm, sky.nside
    else:
        observe, channels, nside = _observe_pixels, sky, harmonics.nside_of(sky)
    index = patches.pixels(nside, observation.patches)
    maps = [
        observe(channel, nside, observation.smoothing, power, rng)[index]
        for channel, power, rng in _with_noise(channels, observation, seed, number)
    ]
    return patches.well_seen(np.stack(maps, axis=1), observation.patches)


def observe_flat(
    channels: np.ndarray,
    pixel_arcmin: float,
    observation: Observation,
    seed: int,
    number: int,
    counts: int = 0,
) -> np.ndarray:
    """The noisy, smoothed flat map `number`, (K, H, W). Beyond its border is taken for masked.

    Its last `counts` channels are of galaxies, and get no shape noise.
    """
    sigma = observation.smoothing / FWHM_PER_SIGMA / pixel_arcmin
    smooth = partial(scipy.ndimage.gaussian_filter, sigma=sigma, mode="constant")
    convergence, galaxies = np.split(channels, [len(channels) - counts])
    noisy = [
        _add_noise(channel, power / (pixel_arcmin * ARCMIN) ** 2, rng)
        for channel, power, rng in _with_noise(convergence, observation, seed, number)
    ]
    return np.array([_average_seen(each, smooth) for each in (*noisy, *galaxies)])


def smooth_box(channels: np.ndarray, fwhm: float) -> np.ndarray:
    """A box (K, Z, Y, X) under a Gaussian of `fwhm` pixels, which wraps around its faces."""
    smooth = partial(scipy.ndimage.gaussian_filter, sigma=fwhm / FWHM_PER_SIGMA, mode="wrap")
    return np.array([_average_seen(each, smooth) for each in channels])


def with_random_phases(channels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A box (K, Z, Y, X) with its own mean and its own auto and cross spectra, and nothing else."""
    sides = channels.shape[1:]
    turns = np.sign(scipy.fft.rfftn(rng.standard_normal(sides)))
    turns[0, 0, 0] = 1
    return scipy.fft.irfftn(scipy.fft.rfftn(channels, sides) * turns, sides).astype(np.float32)


def _with_noise(
    channels: np.ndarray, observation: Observation, seed: int, number: int
) -> Iterator[tuple[np.ndarray, float, np.random.Generator]]:
    for k, power in enumerate(noise_power(observation, len(channels))):
        yield channels[k], power, stream(seed, f"noise of {observation.name}", number, k)


def _add_noise(values: np.ndarray, variance: float, rng: np.random.Generator) -> np.ndarray:
    if not variance:
        return values
    return values + np.float32(variance**0.5) * rng.standard_normal(values.shape, np.float32)


def _observe_pixels(
    sky: np.ndarray, /, nside: int, fwhm: float, power: float, rng: np.random.Generator
) -> np.ndarray:
    sky = _add_noise(sky, power * len(sky) / (4 * np.pi), rng)
    if not fwhm:
        return sky
    window = beam(fwhm, nside)

    def smooth(values: np.ndarray) -> np.ndarray:
        alm = harmonics.analyse(values, len(window) - 1)
        return harmonics.synthesise(harmonics.multiply(alm, window), nside)

    return _average_seen(sky, smooth) if np.isnan(sky).any() else smooth(sky)


def _observe_harmonics(
    alm: np.ndarray, /, nside: int, fwhm: float, power: float, rng: np.random.Generator
) -> np.ndarray:
    window = beam(fwhm, nside, harmonics.lmax_of(alm))
    alm = harmonics.multiply(alm, window)
    if not fwhm:
        return _observe_pixels(harmonics.synthesise(alm, nside), nside, fwhm, power, rng)
    if power:
        # White noise in the pixels is white in the harmonics too, and this saves a transform.
        alm += harmonics.draw(power * window**2, rng)
    return harmonics.synthesise(alm, nside)


def _average_seen(values: np.ndarray, smooth: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """smooth(values·seen) / smooth(seen): an average over unmasked pixels, which does not sag."""
    seen = ~np.isnan(values)
    cover = smooth(seen.astype(np.float32))
    cover[~seen | (cover < _LEAST_COVER * cover.max())] = np.nan
    return smooth(np.where(seen, values, np.float32(0))) / cover
