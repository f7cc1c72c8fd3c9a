"""The engine's inner loops for a CPU, each one pass through cache. `torch_loops` defines them."""

import math

import numpy as np
import torch
from ducc0 import fft
from numba import njit
from numpy import ndarray
from torch import Tensor

from c3nn.core.compiling import finite_kernel, kernel
from c3nn.core.grid import Grid
from c3nn.core.threads import side_by_side
from c3nn.core.torch_loops import Taps, pairs_of

WORKING_SET = 2**20  # numbers in one chunk's planes: few enough to stay in cache
CHUNKS = 8  # in a task
MOST_MAPS = 64  # in a task, so that a batch of small maps is still shared among threads
BLOCK = 1024  # pixels in one run: enough to outweigh a call, and every order still fits in cache
ROWS = 8  # of a spectrum, read in one run

run = side_by_side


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
) -> tuple[ndarray, Tensor]:
    scales = units.numpy()
    values = maps.numpy().astype(scales.dtype, copy=False)
    powers = np.empty((planes, *maps.shape[:2], *grid.shape), scales.dtype)
    bands = np.zeros((order, *maps.shape[:2], len(grid.y.seen), len(grid.x.seen)))
    _raise_powers(values, scales, grid.y.band, grid.x.band, powers, bands)
    return powers, torch.from_numpy(bands)


@finite_kernel
def _raise_powers(
    maps: ndarray, units: ndarray, band_y: ndarray, band_x: ndarray, powers: ndarray, bands: ndarray
) -> None:
    count, channels, height, width = maps.shape
    planes, order, pitch = len(powers), len(bands), powers.shape[4]
    flat = powers.reshape(planes, count, channels, -1)
    step = max(1, 2 * BLOCK // pitch)  # several rows at once, since long loops vectorise best
    base, spare = np.zeros(step * pitch, maps.dtype), np.zeros((2, step * pitch), maps.dtype)
    strips = np.empty((order, bands.shape[3], width))
    runs = np.append(np.flatnonzero(np.diff(band_x)) + 1, width)
    for d in range(count):
        for k in range(channels):
            inverse = maps.dtype.type(1 / units[k])
            strips[:] = 0
            for top in range(0, height, step):
                rows = min(step, height - top)
                part = slice(top * pitch, (top + rows) * pitch)
                for y in range(rows):
                    source, target = maps[d, k, top + y], base[y * pitch :]
                    for x in range(width):
                        target[x] = source[x] * inverse
                lower = base
                for n in range(order):
                    power = flat[n, d, k, part] if n < planes else spare[n % 2, : rows * pitch]
                    if n:
                        for x in range(len(power)):
                            power[x] = lower[x] * base[x]
                    else:
                        _copy(power, base[: len(power)])
                    lower = power
                    for y in range(rows):
                        source, target = power[y * pitch :], strips[n, band_y[top + y]]
                        for x in range(width):
                            target[x] += source[x]
            for n in range(planes):
                flat[n, d, k, height * pitch :] = 0
            for n in range(order):
                for b in range(strips.shape[1]):
                    strip, totals, start = strips[n, b], bands[n, d, k, b], 0
                    for end in runs:
                        totals[band_x[start]] += (
                            strip[start] if end == start + 1 else _total(strip[start:end])
                        )
                        start = int(end)


def transform(planes: ndarray, rows: int) -> ndarray:
    shape = (*planes.shape[:-1], planes.shape[-1] // 2 + 1)
    spectra = np.empty(shape, np.result_type(planes, np.complex64))
    fft.r2c(planes[..., :rows, :], (-1,), out=spectra[..., :rows, :])
    spectra[..., rows:, :] = 0
    return fft.c2c(spectra, (-2,), out=spectra)


def transform_back(spectra: ndarray, rows: int) -> ndarray:
    width = 2 * spectra.shape[-1] - 2
    planes = np.empty((*spectra.shape[:-1], width), spectra.real.dtype)
    fft.c2c(spectra, (-2,), forward=False, out=spectra)
    fft.c2r(spectra[..., :rows, :], (-1,), width, forward=False, out=planes[..., :rows, :])
    return planes


def mix(filters: list[Tensor], spectra: ndarray) -> ndarray:
    mixed = np.empty((*spectra.shape[:2], len(filters[0]), *spectra.shape[3:]), spectra.dtype)
    for weights, source, target in zip(filters, _flat(spectra), _flat(mixed), strict=True):
        _mix(_flat(weights.numpy()), source, target)
    return mixed


def _flat(planes: ndarray) -> ndarray:
    return planes.reshape(*planes.shape[:-2], planes.shape[-2] * planes.shape[-1])


@finite_kernel
def _mix(filters: ndarray, spectra: ndarray, mixed: ndarray) -> None:
    count, channels, modes = spectra.shape
    for start in range(0, modes, 2 * BLOCK):
        part = slice(start, start + 2 * BLOCK)
        for d in range(count):
            for a in range(len(filters)):
                total = mixed[d, a, part]
                total[:] = 0
                for k in range(channels):
                    weight, spectrum = filters[a, k, part], spectra[d, k, part]
                    for q in range(len(total)):
                        total[q] += weight[q] * spectrum[q]


def expand(
    sums: ndarray | Tensor, powers: ndarray, taps: Taps, grid: Grid, order: int, slopes: bool
) -> tuple[ndarray, Tensor, Tensor]:
    sums, maps = np.asarray(sums), _flat(powers[0])
    totals = np.zeros((*sums.shape[1:3], order))
    tap_slopes = np.zeros((*totals.shape, taps.weight.shape[1]))
    # Twice over, so that a shifted block is one run of memory.
    twice = np.tile(maps, 2) if taps.weight.numel() else maps
    weight, channel, shift, inside = (tensor.numpy() for tensor in (*taps, grid.inside))
    end = grid.y.centres.stop * grid.x.length  # no centre lies beyond
    _expand(end, slopes, _flat(sums), twice, weight, channel, shift, inside, totals, tap_slopes)
    return sums, torch.from_numpy(totals), torch.from_numpy(tap_slopes)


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
    """`recursion`, then the taps. Overwrites the power sums with the moment maps."""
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


def cross(moments: ndarray, powers: ndarray, a: int, rows: range) -> Tensor:
    planes, count, channels, _, modes = powers.shape
    whole_vectors = 8 * math.ceil(modes / 8)
    real = powers.real.dtype
    products = np.empty((len(rows), count, len(pairs_of(planes)), channels, whole_vectors), real)
    _cross(moments.view(real), powers.view(real), a, rows.start, products)
    return torch.from_numpy(products)


@finite_kernel
def _cross(moments: ndarray, powers: ndarray, a: int, first_row: int, products: ndarray) -> None:
    rows, count, _, channels, width = products.shape
    planes = len(powers)
    # Complex numbers vectorise badly, so each row is taken apart once for all of its pairs.
    left = np.zeros((ROWS, planes, 4, width), products.dtype)
    right = np.zeros((4, width), products.dtype)
    for d in range(count):
        for top in range(0, rows, ROWS):
            block = min(ROWS, rows - top)
            for m in range(planes):
                for r in range(block):
                    _split(moments[m, d, a], first_row + top + r, left[r, m])
            first_pair = 0
            for n in range(planes):
                for k in range(channels):
                    for r in range(block):
                        _split(powers[n, d, k], first_row + top + r, right)
                        for m in range(planes - n):
                            for q in range(width):
                                products[top + r, d, first_pair + m, k, q] = (
                                    left[r, m, 0, q] * right[0, q]
                                    + left[r, m, 1, q] * right[1, q]
                                    + left[r, m, 2, q] * right[2, q]
                                    + left[r, m, 3, q] * right[3, q]
                                )
                first_pair += planes - n


@njit(inline="always")
def _split(spectrum: ndarray, up: int, parts: ndarray) -> None:
    """The real and imaginary parts of the rows q_y = ±up."""
    down = len(spectrum) - up if up else 0
    for q in range(spectrum.shape[1] // 2):
        parts[0, q], parts[1, q] = spectrum[up, 2 * q], spectrum[up, 2 * q + 1]
    for q in range(spectrum.shape[1] // 2):
        parts[2, q], parts[3, q] = spectrum[down, 2 * q], spectrum[down, 2 * q + 1]
