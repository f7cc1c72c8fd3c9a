"""The two-point function of simulated fields, as it appears between the pixels of patches."""

from collections.abc import Iterator

import numpy as np
import scipy
from ducc0.healpix import Healpix_Base

from c3nn.maps import harmonics, patches
from c3nn.maps.observing import FWHM_PER_SIGMA, Observation, beam, noise_power
from c3nn.maps.patches import ARCMIN, Patches
from c3nn.seeds import stream

# In pixels: the diagonal of the largest filter, and how far every lattice distance is listed.
_FARTHEST = 145
_ALL_LISTED = 16
_PAIRS = 20_000
_TORUS = 1024  # pixels: far wider than any listed separation


def separations(side: int) -> np.ndarray:
    """The distances, in pixels, at which ξ is listed for maps of this `side`."""
    return np.array([np.hypot(*lags[0]) for lags in _lags(side)])


def observed_correlation(
    spectra: np.ndarray, nside: int, observation: Observation, lmax: int | None = None
) -> np.ndarray:
    """ξ (K, K, separations) of skies of `spectra`, averaged over the true angles between pixels.

    Those differ from separation × pixel size: the projection shrinks them towards a patch's edge,
    and each end moves to the nearest HEALPix centre. `lmax` is for skies held as harmonics.
    """
    noise = np.diag(noise_power(observation, len(spectra)))[..., None]
    if observation.smoothing or lmax:  # these pass through harmonics
        window = beam(observation.smoothing, nside, lmax)
        spectra = np.pad(spectra, [(0, 0), (0, 0), (0, len(window))])[..., : len(window)]
        spectra = (spectra + noise) * window**2 if observation.smoothing else spectra

    lags = list(_lags(observation.patches.side))
    angles = np.array(list(_pair_angles(nside, observation.patches, lags)))
    step = 0.1 / spectra.shape[-1]
    bins = np.rint(angles / step).astype(np.int32)
    table = harmonics.correlation(spectra, np.minimum(step * np.arange(bins.max() + 1), np.pi))
    xi = np.stack([table[..., pairs].mean(axis=-1) for pairs in bins], axis=-1)
    if not observation.smoothing:
        xi += noise * 3 * nside**2 / np.pi * (angles == 0).mean(axis=1)
    return xi


def flat_correlation(spectra: np.ndarray, observation: Observation) -> np.ndarray:
    """ξ (K, K, separations) of flat fields of `spectra`, after `observe_flat`, off their edge."""
    layout = observation.patches
    pixel, sigma = layout.pixel_arcmin * ARCMIN, observation.smoothing / FWHM_PER_SIGMA
    waves = np.hypot(np.fft.fftfreq(_TORUS)[:, None], np.fft.rfftfreq(_TORUS))
    ell = np.rint(2 * np.pi * waves / pixel).astype(int).clip(max=spectra.shape[-1])
    point = np.zeros((_TORUS, _TORUS))
    point[0, 0] = 1
    kernel = scipy.ndimage.gaussian_filter(point, sigma / layout.pixel_arcmin, mode="wrap")
    window, lags = abs(scipy.fft.rfft2(kernel)) ** 2, list(_lags(layout.side))
    noise = np.diag(noise_power(observation, len(spectra)))
    xi = np.zeros((*noise.shape, len(lags)))
    for pair in np.ndindex(noise.shape):  # one at a time, since each fills the torus
        torus = scipy.fft.irfft2((np.append(spectra[pair], 0)[ell] + noise[pair]) * window)
        xi[pair] = [torus[*steps.T].mean() for steps in lags]
    return xi / pixel**2


def _lags(side: int) -> Iterator[np.ndarray]:
    """For each listed separation, the steps (n, 2) of that length, with a row step of 0 or more."""
    reach = min(side - 1, _FARTHEST + 1)
    steps = np.mgrid[0 : reach + 1, -reach : reach + 1].reshape(2, -1).T
    squares = (steps**2).sum(axis=1)
    distinct = np.unique(squares[squares <= (_FARTHEST + 1) ** 2])
    # Further out, one in every half pixel is enough to interpolate.
    new_half_pixel = np.diff((2 * np.sqrt(distinct)).astype(int), append=-1) != 0
    for square in distinct[(distinct <= _ALL_LISTED**2) | new_half_pixel]:
        yield steps[squares == square]


def _pair_angles(nside: int, layout: Patches, lags: list[np.ndarray]) -> Iterator[np.ndarray]:
    """For each separation, the angles on the sky of a fixed random sample of such pairs."""
    directions = Healpix_Base(nside, "RING").pix2vec(patches.pixels(nside, layout))
    rng = stream(0, "pairs")
    patch = rng.integers(len(directions), size=_PAIRS)
    choice, row, column = rng.random((3, _PAIRS))
    for steps in lags:
        down, across = steps[(choice * len(steps)).astype(int)].T
        y = (row * (layout.side - down)).astype(int)
        x = (column * (layout.side - abs(across))).astype(int) - np.minimum(across, 0)
        chords = directions[patch, y, x] - directions[patch, y + down, x + across]
        yield 2 * np.arcsin(np.linalg.norm(chords, axis=1) / 2)
