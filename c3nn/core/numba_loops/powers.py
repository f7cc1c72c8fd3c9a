"""From maps to their powers, and back."""

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from c3nn.core.compiling import finite_kernel, kernel
from c3nn.core.grid import Grid
from c3nn.core.numba_loops.runs import clear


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
                clear(firsts.reshape(-1))
                clear(strips.reshape(-1))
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
                clear(powers[0, d, k, z, height:].reshape(-1))  # only taps read these
            clear(powers[0, d, k, depth:].reshape(-1))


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
