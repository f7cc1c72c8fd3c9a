"""The engine's inner loops for a CPU, each one pass through cache. `torch_loops` defines them."""

import numpy as np
import torch
from numba import njit
from numpy import ndarray
from torch import Tensor

from c3nn.core.grid import Grid
from c3nn.core.threads import side_by_side
from c3nn.core.torch_loops import Taps

WORKING_SET = 2**21  # numbers in one chunk's planes: few enough to stay in cache
MOST_MAPS = 64  # in a chunk, so that a batch of small maps is still shared among threads
BLOCK = 256  # pixels whose every order fits in the fastest cache

run = side_by_side
# glibc gives freed memory back to the kernel, to be faulted in again for the next chunk, unless
# it has seen a block this large freed (mallopt(3), "dynamic mmap threshold").
np.empty(31 * 2**20, np.uint8)

# Sums may be reordered so that they vectorise, but NaN must survive: it marks a mask.
kernel = njit(cache=True, nogil=True, fastmath={"reassoc", "contract", "nsz"}, error_model="numpy")
finite_kernel = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")


def profile(maps: Tensor) -> Tensor:
    means = np.empty((*maps.shape[:2], 5))
    _profile(maps.flatten(2).flatten(0, 1).numpy(), means.reshape(-1, 5))
    return torch.from_numpy(means)


@kernel
def _profile(maps: ndarray, means: ndarray) -> None:
    for i in range(len(maps)):
        signed = first = second = fourth = tenth = 0.0
        for x in range(maps.shape[1]):
            value = np.float64(maps[i, x])
            square = value * value
            quartic = square * square
            signed += value
            first += abs(value)
            second += square
            fourth += quartic
            tenth += quartic * quartic * square
        for j, total in enumerate((first, second, fourth, tenth, signed)):
            means[i, j] = total / maps.shape[1]


def raise_powers(
    maps: Tensor, units: Tensor, grid: Grid, planes: int, order: int
) -> tuple[Tensor, Tensor]:
    powers = units.new_empty(planes, *maps.shape[:2], *grid.shape)
    shape = (order, *maps.shape[:2], grid.band_seen.shape[1], maps.shape[3])
    bands = torch.zeros(shape, dtype=torch.float64)
    arrays = (maps.to(units.dtype), units, grid.band, powers, bands)
    _raise_powers(*(array.numpy() for array in arrays))
    return powers, bands


@finite_kernel
def _raise_powers(
    maps: ndarray, units: ndarray, band: ndarray, powers: ndarray, bands: ndarray
) -> None:
    count, channels, height, width = maps.shape
    planes, pitch = len(powers), powers.shape[4]
    flat = powers.reshape(planes, count, channels, -1)
    step = max(1, 8 * BLOCK // pitch)  # several rows at once, since long loops vectorise best
    base, spare = np.zeros(step * pitch, maps.dtype), np.zeros((2, step * pitch), maps.dtype)
    for d in range(count):
        for k in range(channels):
            inverse = maps.dtype.type(1 / units[k])
            for top in range(0, height, step):
                rows = min(step, height - top)
                part = slice(top * pitch, (top + rows) * pitch)
                for y in range(rows):
                    source, target = maps[d, k, top + y], base[y * pitch :]
                    for x in range(width):
                        target[x] = source[x] * inverse
                lower = base
                for n in range(len(bands)):
                    power = flat[n, d, k, part] if n < planes else spare[n % 2, : rows * pitch]
                    if n:
                        for x in range(len(power)):
                            power[x] = lower[x] * base[x]
                    else:
                        _copy(power, base[: len(power)])
                    lower = power
                    for y in range(rows):
                        source, target = power[y * pitch :], bands[n, d, k, band[top + y]]
                        for x in range(width):
                            target[x] += source[x]
            for n in range(planes):
                flat[n, d, k, height * pitch :] = 0


def mix(filters: Tensor, spectra: Tensor) -> Tensor:
    mixed = spectra.new_empty(*spectra.shape[:2], filters.shape[1], *spectra.shape[3:])
    _mix(*(array.flatten(3).numpy() for array in (filters, spectra, mixed)))
    return mixed


@finite_kernel
def _mix(filters: ndarray, spectra: ndarray, mixed: ndarray) -> None:
    planes, count, channels, modes = spectra.shape
    for n in range(planes):
        for start in range(0, modes, 8 * BLOCK):
            part = slice(start, start + 8 * BLOCK)
            for d in range(count):
                for a in range(filters.shape[1]):
                    total = mixed[n, d, a, part]
                    total[:] = 0
                    for k in range(channels):
                        weight, spectrum = filters[n, a, k, part], spectra[n, d, k, part]
                        for q in range(len(total)):
                            total[q] += weight[q] * spectrum[q]


def expand(
    sums: Tensor, maps: Tensor, taps: Taps, grid: Grid, order: int, slopes: bool
) -> tuple[Tensor, Tensor, Tensor]:
    totals = torch.zeros(*sums.shape[1:3], order, dtype=torch.float64)
    tap_slopes = totals.new_zeros(*totals.shape, taps.weight.shape[1])
    # Twice over, so that a shifted block is one run of memory.
    twice = maps.repeat(1, 1, 2) if taps.weight.numel() else maps
    arrays = (sums, twice, *taps, grid.inside, totals, tap_slopes)
    end = grid.y.centres.stop * grid.x.length  # no centre lies beyond
    _expand(end, slopes, *(array.numpy() for array in arrays))
    return sums, totals, tap_slopes


@finite_kernel
def _expand(
    end: int,
    slopes: bool,
    sums: ndarray,
    twice: ndarray,
    weight: ndarray,
    channel: ndarray,
    shift: ndarray,
    inside: ndarray,
    totals: ndarray,
    tap_slopes: ndarray,
) -> None:
    """Overwrites the power sums with the moment maps."""
    planes, count, filters, pixels = sums.shape
    order, taps, real = totals.shape[2], weight.shape[1], sums.dtype.type
    series = np.empty((order + 1, BLOCK), sums.dtype)
    before = np.empty((taps if slopes else 0, order, BLOCK), sums.dtype)
    after = np.empty((order, BLOCK), sums.dtype)
    without = np.empty(BLOCK, sums.dtype)
    for d in range(count):
        for a in range(filters):
            for start in range(0, end, BLOCK):
                part = slice(start, min(start + BLOCK, end))
                _copy(series[0], inside[part])
                size = part.stop - start
                for n in range(1, order + 1):
                    term = series[n, :size]
                    term[:] = 0
                    for j in range(1, min(n, planes) + 1):
                        factor = real((1 if j % 2 else -1) / n)
                        _add_product(term, factor, sums[j - 1, d, a, part], series[n - j])
                for t in range(taps):
                    under = twice[d, channel[a, t], start + shift[a, t] :]
                    for n in range(order, 0, -1):
                        if slopes:
                            _copy(before[t, n - 1], series[n - 1, :size])
                        _add_product(series[n, :size], weight[a, t], under, series[n - 1])
                for n in range(order):
                    totals[d, a, n] += _total(series[n + 1, :size])
                    if n < planes:
                        _copy(sums[n, d, a, part], series[n + 1, :size])

                # Without a tap, the series is the one before it times that of the taps after it.
                if len(before):
                    after[0], after[1:] = 1, 0
                for t in range(len(before) - 1, -1, -1):
                    under = twice[d, channel[a, t], start + shift[a, t] :]
                    later = taps - 1 - t
                    for n in range(order - 1, -1, -1):
                        _copy(without, before[t, n, :size])
                        for j in range(1, min(n, later) + 1):
                            _add_product(without[:size], real(1), before[t, n - j], after[j])
                        tap_slopes[d, a, n, t] += _dot(without[:size], under)
                        if n:
                            _add_product(after[n, :size], weight[a, t], under, after[n - 1])
            for n in range(planes):
                sums[n, d, a, end:pixels] = 0


@finite_kernel
def _copy(target: ndarray, source: ndarray) -> None:
    for x in range(len(source)):
        target[x] = source[x]


@finite_kernel
def _add_product(total: ndarray, factor: np.floating, left: ndarray, right: ndarray) -> None:
    for x in range(len(total)):
        total[x] += factor * left[x] * right[x]


@finite_kernel
def _total(values: ndarray) -> float:
    total = 0.0
    for x in range(len(values)):
        total += values[x]
    return total


@finite_kernel
def _dot(left: ndarray, right: ndarray) -> float:
    total = left.dtype.type(0)
    for x in range(len(left)):
        total += left[x] * right[x]
    return total


def cross(moments: Tensor, powers: Tensor, pairs: Tensor, rows: range) -> Tensor:
    shape = (len(rows), *moments.shape[1:3], len(pairs), powers.shape[2], powers.shape[4])
    products = torch.empty(shape, dtype=powers.dtype.to_real())
    _cross(moments.numpy(), powers.numpy(), pairs.numpy(), rows.start, products.numpy())
    return products


@finite_kernel
def _cross(
    moments: ndarray, powers: ndarray, pairs: ndarray, first_row: int, products: ndarray
) -> None:
    rows, count, filters, _, channels, modes = products.shape
    for d in range(count):
        for row in range(rows):
            up = first_row + row
            down = -up % powers.shape[3]
            for a in range(filters):
                for pair in range(len(pairs)):
                    m, n = pairs[pair, 0], pairs[pair, 1]
                    for k in range(channels):
                        for q in range(modes):
                            products[row, d, a, pair, k, q] = (
                                moments[m, d, a, up, q].conjugate() * powers[n, d, k, up, q]
                                + moments[m, d, a, down, q].conjugate() * powers[n, d, k, down, q]
                            ).real
