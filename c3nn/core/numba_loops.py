"""The engine's inner loops for a CPU, each one pass through cache. `torch_loops` defines them."""

import math
from collections.abc import Iterator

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
KEPT = 2**27  # numbers in the spectra that one call may keep for its backward pass
TRANSFORMED_BYTES = 2**22
CROSSED = 512  # modes in one run
BLOCK = 1024  # pixels in one run: enough to outweigh a call, and every order still fits in cache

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
    powers = np.empty((planes, *maps.shape[:2], *grid.shape), scales.dtype)
    bands = np.zeros((len(maps), order, maps.shape[1], *(a.seen.shape[1] for a in grid.axes)))
    values = maps.numpy().astype(scales.dtype, copy=False)
    _raise_powers(_sheets(values, 2), scales, *_bands(grid), _sheets(powers, 3), _sheets(bands, 3))
    return powers, torch.from_numpy(bands)


def _sheets(array: ndarray, leading: int) -> ndarray:
    """A flat map as a box that is one sheet deep."""
    return array[*[slice(None)] * leading, None] if array.ndim == leading + 2 else array


def _bands(grid: Grid) -> list[ndarray]:
    return [np.zeros(1, int), *(axis.band for axis in grid.axes)][-3:]


@finite_kernel
def _raise_powers(
    maps: ndarray,
    units: ndarray,
    band_z: ndarray,
    band_y: ndarray,
    band_x: ndarray,
    powers: ndarray,
    bands: ndarray,
) -> None:
    count, channels, depth, height, width = maps.shape
    planes, order, pitch = len(powers), bands.shape[1], powers.shape[5]
    base, power = np.zeros(pitch, maps.dtype), np.zeros(pitch, maps.dtype)
    # Each column's sums within a band of rows. Only the first power's need float64.
    firsts = np.empty((bands.shape[4], pitch))
    strips = np.empty((order, bands.shape[4], pitch), maps.dtype)
    for d in range(count):
        for k in range(channels):
            inverse = maps.dtype.type(1 / units[k])
            for z in range(depth):
                _clear(firsts.reshape(-1))
                _clear(strips.reshape(-1))
                for y in range(height):
                    b = band_y[y]
                    for x in range(width):
                        base[x] = maps[d, k, z, y, x] * inverse
                    for x in range(pitch):
                        powers[0, d, k, z, y, x] = power[x] = base[x]
                        firsts[b, x] += base[x]
                    for n in range(1, planes):
                        for x in range(pitch):
                            powers[n, d, k, z, y, x] = power[x] = value = power[x] * base[x]
                            strips[n, b, x] += value
                    for n in range(planes, order):
                        for x in range(pitch):
                            power[x] = value = power[x] * base[x]
                            strips[n, b, x] += value
                for b in range(len(firsts)):
                    _add_by_band(bands[d, 0, k, band_z[z], b], firsts[b], band_x)
                    for n in range(1, order):
                        _add_by_band(bands[d, n, k, band_z[z], b], strips[n, b], band_x)
                _clear(powers[0, d, k, z, height:].reshape(-1))  # only taps read these
            _clear(powers[0, d, k, depth:].reshape(-1))


@finite_kernel
def _add_by_band(totals: ndarray, strip: ndarray, band: ndarray) -> None:
    middle, total = band[len(band) // 2], 0.0
    for x in range(len(band)):  # the one wide band, in a loop that vectorises
        total += strip[x] if band[x] == middle else 0
    totals[middle] += total
    for step in (1, -1):
        x = 0 if step == 1 else len(band) - 1
        while band[x] != middle:
            totals[band[x]] += strip[x]
            x += step


def lower_powers(
    maps: Tensor,
    units: Tensor,
    grid: Grid,
    planes: ndarray,
    bands: Tensor,
    tapped: ndarray,
    gains: Tensor,
    out: Tensor,
) -> None:
    values, (band_z, band_y, band_x) = maps.numpy().astype(planes.dtype, copy=False), _bands(grid)
    counts = (band.max() + 1 for band in (band_z, band_y, band_x))
    rows = bands.numpy().reshape(*bands.shape[:2], -1, *counts).take(band_x, axis=-1)
    arrays = _sheets(values, 2), _sheets(planes, 3), rows, _sheets(tapped, 2)
    _lower_powers(units.numpy(), gains.numpy(), band_z, band_y, *arrays, _sheets(out.numpy(), 2))


# numpy asks the kernel for huge pages, which are faulted in several times faster than torch's.
def empty_like(maps: Tensor, units: Tensor) -> Tensor:
    return torch.from_numpy(np.empty(maps.shape, units.numpy().dtype))


def room_for_spectra(shape: tuple[int, ...], units: Tensor | ndarray) -> ndarray:
    kind = np.result_type(np.asarray(units), np.complex64)
    return np.empty((*shape[:-1], shape[-1] // 2 + 1), kind)


def under_taps(maps: ndarray, taps: Taps) -> ndarray:
    """Twice over, so that a shifted block is one run of memory."""
    return np.tile(_flat(maps, 2), 2 * bool(taps.weight.numel()))


@finite_kernel
def _lower_powers(
    units: ndarray,
    gains: ndarray,
    band_z: ndarray,
    band_y: ndarray,
    maps: ndarray,
    planes: ndarray,
    rows: ndarray,
    tapped: ndarray,
    out: ndarray,
) -> None:
    order, width = rows.shape[1], maps.shape[4]
    base, total = np.empty(width, maps.dtype), np.empty(width, maps.dtype)
    for d, k, z, y in np.ndindex(maps.shape[:4]):
        inverse, gain, i, j = maps.dtype.type(-1 / units[k]), gains[k], band_z[z], band_y[y]
        for x in range(width):
            base[x], total[x] = maps[d, k, z, y, x] * inverse, 0
        for n in range(order - 1, len(planes) - 1, -1):
            for x in range(width):
                total[x] = total[x] * base[x] + rows[d, n, k, i, j, x]
        for n in range(len(planes) - 1, -1, -1):
            for x in range(width):
                total[x] = total[x] * base[x] + rows[d, n, k, i, j, x] + planes[n, d, k, z, y, x]
        for x in range(width if len(tapped) else 0):
            total[x] += tapped[d, k, z, y, x]
        for x in range(width):
            out[d, k, z, y, x] = total[x] * gain


def transform(planes: ndarray, reach: tuple[int, ...], out: ndarray | None = None) -> ndarray:
    spectra = room_for_spectra(planes.shape, planes) if out is None else out
    within = tuple(map(slice, reach[:-1]))
    for source, target in _batches(planes, spectra):
        fft.r2c(source[:, *within], (-1,), out=target[:, *within])
        for axis in range(len(within), 0, -1):  # lines of zeros are left out
            part = target[:, *within[: axis - 1]]
            target[:, *within[: axis - 1], reach[axis - 1] :] = 0
            fft.c2c(part, (axis,), out=part)
    return spectra


def transform_back(spectra: ndarray, reach: tuple[int, ...]) -> ndarray:
    width = 2 * spectra.shape[-1] - 2
    planes = np.empty((*spectra.shape[:-1], width), spectra.real.dtype)
    within = tuple(map(slice, reach[:-1]))
    for source, target in _batches(spectra, planes):
        for axis in range(1, len(reach)):
            part = source[:, *within[: axis - 1]]
            fft.c2c(part, (axis,), forward=False, out=part)
        fft.c2r(source[:, *within], (-1,), width, forward=False, out=target[:, *within])
        if len(reach) > 2:  # `expand` runs over whole sheets
            target[:, : reach[0], reach[1] :] = 0
    return planes


def _batches(*arrays: ndarray) -> Iterator[list[ndarray]]:
    """A few planes of each array at a time, which stay in cache from one axis to the next."""
    stacks = [each.reshape(-1, *each.shape[3:]) for each in arrays]
    step = max(1, TRANSFORMED_BYTES // stacks[0][0].nbytes)
    for start in range(0, len(stacks[0]), step):
        yield [each[start : start + step] for each in stacks]


def mix(filters: list[Tensor], spectra: ndarray) -> ndarray:
    mixed = np.empty((*spectra.shape[:2], len(filters[0]), *spectra.shape[3:]), spectra.dtype)
    for weights, source, target in zip(filters, _flat(spectra), _flat(mixed), strict=True):
        _mix(_flat(weights.numpy(), 2), source, target)
    return mixed


def _flat(planes: ndarray, leading: int = 3) -> ndarray:
    return planes.reshape(*planes.shape[:leading], math.prod(planes.shape[leading:]))


@finite_kernel
def _mix(filters: ndarray, spectra: ndarray, mixed: ndarray) -> None:
    count, channels, modes = spectra.shape
    for start in range(0, modes, BLOCK):
        for a, d in np.ndindex(len(filters), count):
            total, w, s = mixed[d, a, start : start + BLOCK], filters[a], spectra[d]
            _clear(total)
            for k in range(0, channels - 1, 2):  # two at once, since the stores take the time
                u, v, x, y = w[k, start:], w[k + 1, start:], s[k, start:], s[k + 1, start:]
                for q in range(len(total)):
                    total[q] += u[q] * x[q] + v[q] * y[q]
            u, x = w[-1, start:], s[-1, start:]
            for q in range(len(total) * (channels % 2)):
                total[q] += u[q] * x[q]


def expand(
    sums: ndarray | Tensor, twice: ndarray, taps: Taps, grid: Grid, order: int, slopes: bool
) -> tuple[ndarray, Tensor, Tensor]:
    sums = np.asarray(sums)
    totals = np.zeros((*sums.shape[1:3], order))
    tap_slopes = np.zeros((*totals.shape, taps.weight.shape[1]))
    _expand(_flat(sums), twice, *_setting(taps, grid), slopes, totals, tap_slopes)
    return sums, torch.from_numpy(totals), torch.from_numpy(tap_slopes)


def expand_back(
    sums: ndarray | Tensor,
    twice: ndarray,
    taps: Taps,
    grid: Grid,
    seeds: Tensor,
    shares: Tensor | None,
) -> tuple[ndarray, Tensor, ndarray]:
    sums, (count, channels, _) = np.asarray(sums), twice.shape
    tap_slopes = np.zeros((count, *taps.weight.shape))
    count *= shares is not None and tap_slopes.size > 0
    tapped = np.zeros((count, channels, 2, *grid.shape), sums.dtype)
    shares = torch.empty(0) if shares is None else shares
    rest = (np.ascontiguousarray(each.numpy(), sums.dtype) for each in (seeds, shares))
    _expand_back(_flat(sums), twice, *_setting(taps, grid), *rest, tap_slopes, _flat(tapped, 2))
    return sums, torch.from_numpy(tap_slopes), tapped.sum(axis=2)


def _setting(taps: Taps, grid: Grid) -> tuple[tuple[ndarray, ...], ndarray]:
    """The taps, and `grid.inside` as far as there are centres."""
    inside = grid.inside.numpy()[: grid.reach[0] * math.prod(grid.shape[1:])]
    return tuple(each.numpy() for each in taps), inside


@finite_kernel
def _series(
    sums: ndarray,
    twice: ndarray,
    taps: tuple[ndarray, ...],
    inside: ndarray,
    d: int,
    a: int,
    start: int,
    series: ndarray,
    before: ndarray,
) -> int:
    """`recursion`, then the taps, on the block at `start`, whose size is returned.

    If `before` has room, it gets the series as each tap found it.
    """
    weight, channel, shift = taps
    size, order = min(BLOCK, len(inside) - start), len(series) - 1
    _copy(series[0], inside[start : start + size])
    for n in range(1, order + 1):
        term = series[n, :size]
        _clear(term)
        for j in range(1, min(n, len(sums)) + 1):
            factor = sums.dtype.type((1 if j % 2 else -1) / n)
            _add_product(term, factor, sums[j - 1, d, a, start:], series[n - j])
    for t in range(weight.shape[1]):
        under = twice[d, channel[a, t], start + shift[a, t] :]
        for n in range(before.shape[1] if len(before) else 0):
            _copy(before[t, n], series[n, :size])
        for n in range(order, 0, -1):
            _add_product(series[n, :size], weight[a, t], under, series[n - 1])
    return size


@finite_kernel
def _expand(
    sums: ndarray,
    twice: ndarray,
    taps: tuple[ndarray, ...],
    inside: ndarray,
    slopes: bool,
    totals: ndarray,
    tap_slopes: ndarray,
) -> None:
    """Overwrites the power sums with the moment maps."""
    (weight, channel, shift), order, one = taps, totals.shape[2], sums.dtype.type(1)
    series = np.empty((order + 1, BLOCK), sums.dtype)
    before = np.empty((weight.shape[1] if slopes else 0, order, BLOCK), sums.dtype)
    after, without = np.empty((order, BLOCK), sums.dtype), np.empty(BLOCK, sums.dtype)
    for d, a in np.ndindex(totals.shape[:2]):
        for start in range(0, len(inside), BLOCK):
            size = _series(sums, twice, taps, inside, d, a, start, series, before)
            for n in range(order):
                totals[d, a, n] += _total(series[n + 1, :size])
                if n < len(sums):
                    _copy(sums[n, d, a, start:], series[n + 1, :size])

            # Without a tap, the series is the one before it times that of the taps after it.
            if len(before):
                _clear(after.reshape(-1))
                _copy(after[0], series[0, :size])
            for t in range(len(before) - 1, -1, -1):
                under = twice[d, channel[a, t], start + shift[a, t] :]
                for n in range(order - 1, -1, -1):
                    _copy(without, before[t, n, :size])
                    for j in range(1, min(n, len(before) - 1 - t) + 1):
                        _add_product(without[:size], one, before[t, n - j], after[j])
                    tap_slopes[d, a, n, t] += _dot(without[:size], under)
                    if n:
                        _add_product(after[n, :size], weight[a, t], under, after[n - 1])


@finite_kernel
def _expand_back(
    sums: ndarray,
    twice: ndarray,
    taps: tuple[ndarray, ...],
    inside: ndarray,
    seeds: ndarray,
    shares: ndarray,
    tap_slopes: ndarray,
    tapped: ndarray,
) -> None:
    """Overwrites the power sums. `tapped` is twice as long as a plane, like `twice`."""
    (weight, channel, shift), order, one = taps, seeds.shape[2], sums.dtype.type(1)
    series, after = np.empty((order, BLOCK), sums.dtype), np.empty((order, BLOCK), sums.dtype)
    before = np.empty((weight.shape[1], order, BLOCK), sums.dtype)
    whole = np.empty(BLOCK, sums.dtype)
    for d, a in np.ndindex(seeds.shape[:2]):
        for start in range(0, len(inside), BLOCK):
            size = _series(sums, twice, taps, inside, d, a, start, series, before)
            centres, slope = series[0, :size], whole[:size]
            for power in range(1, len(sums) + 1):
                plane = sums[power - 1, d, a, start : start + size]
                _clear(plane)
                for m in range(1, order - power + 1):
                    _add_product(plane, seeds[d, a, power + m - 1], centres, series[m])

            # `after` holds the derivatives by C¹ … Cᴺ as each tap left them.
            for n in range(order if len(before) else 0):
                _clear(after[n])
                _add_product(after[n, :size], seeds[d, a, n], centres, centres)
            for t in range(len(before) - 1, -1, -1):
                k, at = channel[a, t], start + shift[a, t]
                _clear(slope)
                for n in range(order):
                    _add_product(slope, one, after[n], before[t, n])
                    if n + 1 < order:
                        _add_product(after[n, :size], weight[a, t], twice[d, k, at:], after[n + 1])
                tap_slopes[d, a, t] += _dot(slope, twice[d, k, at:])
                if len(tapped):
                    target = tapped[d, k, at : at + size]
                    _add_product(target, shares[a] * weight[a, t], slope, centres)


@finite_kernel
def _clear(target: ndarray) -> None:
    for x in range(len(target)):
        target[x] = 0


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
    planes, count, channels, _, *modes = powers.shape
    real = powers.real.dtype
    products = np.empty((count, len(pairs_of(planes)), channels, len(rows), *modes), real)
    left, right = (_flat(each, 4).view(real) for each in (moments, powers))
    _cross(left, right, a, rows.start, _flat(products))
    return torch.from_numpy(products)


@finite_kernel
def _cross(moments: ndarray, powers: ndarray, a: int, first_row: int, products: ndarray) -> None:
    planes, count, channels = powers.shape[:3]
    # Complex numbers vectorise badly, so each block is taken apart once for all of its pairs.
    left = np.empty((planes, 4, CROSSED), products.dtype)
    right = np.empty((4, CROSSED), products.dtype)
    for d in range(count):
        for start in range(0, products.shape[3], CROSSED):
            size, pair = min(CROSSED, products.shape[3] - start), 0
            for m in range(planes):
                _split(moments[m, d, a], first_row, start, size, left[m])
            for n in range(planes):
                for k in range(channels):
                    _split(powers[n, d, k], first_row, start, size, right)
                    for m in range(planes - n):
                        target = products[d, pair + m, k, start:]
                        for q in range(size):
                            target[q] = (
                                left[m, 0, q] * right[0, q]
                                + left[m, 1, q] * right[1, q]
                                + left[m, 2, q] * right[2, q]
                                + left[m, 3, q] * right[3, q]
                            )
                pair += planes - n


@finite_kernel
def _split(spectrum: ndarray, first_row: int, start: int, size: int, parts: ndarray) -> None:
    """The real and imaginary parts of `size` modes from `start` on, then of those of row −q."""
    width, done = spectrum.shape[1] // 2, 0
    up = spectrum.reshape(-1)[2 * (first_row * width + start) :]
    _take_apart(up, parts[0, :size], parts[1])
    while done < size:
        row, column = first_row + (start + done) // width, (start + done) % width
        run = min(width - column, size - done)
        down = spectrum[len(spectrum) - row if row else 0, 2 * column :]
        _take_apart(down, parts[2, done : done + run], parts[3, done:])
        done += run


@njit(inline="always")
def _take_apart(numbers: ndarray, real: ndarray, imaginary: ndarray) -> None:
    for q in range(len(real)):
        real[q], imaginary[q] = numbers[2 * q], numbers[2 * q + 1]


def add_cross(total: ndarray | None, left: ndarray, right: ndarray, real: bool) -> ndarray:
    if total is None:
        shape = (len(left), left.shape[2], *right.shape[2:])
        total = np.zeros(shape, left.real.dtype if real else left.dtype)
    (_add_real_cross if real else _add_cross)(_flat(total), _flat(left), _flat(right))
    return total


@finite_kernel
def _add_cross(total: ndarray, left: ndarray, right: ndarray) -> None:
    for n, a, k in np.ndindex(total.shape[:3]):
        for d in range(left.shape[1]):
            for q in range(total.shape[3]):
                total[n, a, k, q] += left[n, d, a, q].conjugate() * right[n, d, k, q]


@finite_kernel
def _add_real_cross(total: ndarray, left: ndarray, right: ndarray) -> None:
    for n, a, k in np.ndindex(total.shape[:3]):
        for d in range(left.shape[1]):
            for q in range(total.shape[3]):
                total[n, a, k, q] += (left[n, d, a, q].conjugate() * right[n, d, k, q]).real
