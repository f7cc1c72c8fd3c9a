"""N-point correlations measured on maps. A NaN pixel is left out of every tuple."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np
import scipy

from c3nn.interpret.filter_sums import lags

Tuple = tuple[np.ndarray, np.ndarray]

_CACHED_PIXELS = 2**15


def pair_correlations(maps: np.ndarray, size: int, *, periodic: bool) -> np.ndarray:
    """ξ_kl(r) of `maps` (D, K, *sides) at each lag within a filter: (K, K, 2F−1, …)."""
    return _mean_over_present(partial(_pair_sums, size=size, periodic=periodic), maps, 2)


def tuple_correlations(maps: np.ndarray, tuples: list[Tuple], *, periodic: bool) -> np.ndarray:
    """The mean product over all translations of each tuple: (channels, pixels (n, axes))."""
    orders = np.array([len(channels) for channels, _ in tuples])
    return _mean_over_present(partial(_tuple_sums, tuples=tuples, periodic=periodic), maps, orders)


def _mean_over_present(
    sums: Callable[[np.ndarray], np.ndarray], maps: np.ndarray, orders: np.ndarray | int
) -> np.ndarray:
    present = ~np.isnan(maps)
    values = np.where(present, maps, 0)
    # Products are taken in single precision, whose range the maps' own units could leave.
    unit = float(np.abs(values).max()) or 1.0
    if np.all(present == present[0]):
        counts = len(maps) * sums(present[:1].astype(np.float32)).round()
    else:
        counts = sums(present.astype(np.float32)).round()
    totals = sums((values / unit).astype(np.float32, copy=False)) * unit**orders
    return np.divide(totals, counts, out=np.zeros_like(totals), where=counts > 0)


def _pair_sums(maps: np.ndarray, size: int, periodic: bool) -> np.ndarray:
    shape = maps.shape[2:]
    grid = shape if periodic else [scipy.fft.next_fast_len(n + size - 1, real=True) for n in shape]
    spectra, channels = scipy.fft.rfftn(maps.astype(float), grid), maps.shape[1]
    within = np.ix_(*(lags(size) % length for length in grid))
    sums = np.empty((channels, channels, *[2 * size - 1] * len(shape)))
    for k in range(channels):
        cross = np.einsum("d...,dl...->l...", spectra[:, k].conj(), spectra[:, k:])
        sums[k, k:] = scipy.fft.irfftn(cross, grid)[:, *within]
        sums[k + 1 :, k] = np.flip(sums[k, k + 1 :], tuple(range(1, maps.ndim - 1)))
    return sums


def _tuple_sums(maps: np.ndarray, tuples: list[Tuple], periodic: bool) -> np.ndarray:
    """Maps are padded and laid end to end, so that a shift is a slice and a sum a dot product."""
    reach = max(np.abs(pixels - pixels[0]).max() for _, pixels in tuples)
    # Zeros serve the map on either side of them; a wrapped border serves only its own.
    margin = [(0, 0), (0, 0), *[(reach, reach * periodic)] * (maps.ndim - 2)]
    strides = np.cumprod([1, *np.add(maps.shape[:2:-1], sum(margin[-1]))])[::-1]
    shifts = [((pixels - pixels[0]) @ strides).tolist() for _, pixels in tuples]
    start = reach * strides.sum()

    def flat(chunk: np.ndarray, wrap: bool) -> np.ndarray:
        padded = np.pad(chunk, margin, "wrap") if wrap else np.pad(chunk, margin)
        return np.pad(padded.swapaxes(0, 1).reshape(chunk.shape[1], -1), [(0, 0), (0, start)])

    sums = np.zeros(len(tuples))
    at_once = max(1, _CACHED_PIXELS // maps[0, 0].size)
    for chunk in np.split(maps, range(at_once, len(maps), at_once)):
        anchors = flat(chunk, False)
        others = flat(chunk, True) if periodic else anchors
        end = anchors.shape[1] - start
        for index, ((channels, _), shift) in enumerate(zip(tuples, shifts, strict=True)):
            factors = [
                others[channel, start + step : end + step]
                for channel, step in zip(channels[1:], shift[1:], strict=True)
            ]
            sums[index] += anchors[channels[0], start:end] @ reduce(np.multiply, factors)
    return sums
