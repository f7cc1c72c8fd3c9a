"""From power sums and taps to moment maps, and back."""

import math

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from c3nn.core.compiling import finite_kernel
from c3nn.core.grid import Grid
from c3nn.core.numba_loops.runs import BLOCK, add_product, clear, copy, dot, flat, total_of
from c3nn.core.torch_loops import Taps


def under_taps(maps: ndarray, taps: Taps) -> ndarray:
    """Twice over, so that a shifted block is one run of memory."""
    return np.tile(flat(maps, 2), 2 * bool(taps.weight.numel()))


def expand(
    sums: ndarray | Tensor, twice: ndarray, taps: Taps, grid: Grid, order: int, slopes: bool
) -> tuple[ndarray, Tensor, Tensor]:
    sums = np.asarray(sums)
    totals = np.zeros((*sums.shape[1:3], order))
    tap_slopes = np.zeros((*totals.shape, taps.weight.shape[1]))
    _expand(flat(sums), twice, *_setting(taps, grid), slopes, totals, tap_slopes)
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
    _expand_back(flat(sums), twice, *_setting(taps, grid), *rest, tap_slopes, flat(tapped, 2))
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
    copy(series[0], inside[start : start + size])
    for n in range(1, order + 1):
        term = series[n, :size]
        clear(term)
        for j in range(1, min(n, len(sums)) + 1):
            factor = sums.dtype.type((1 if j % 2 else -1) / n)
            add_product(term, factor, sums[j - 1, d, a, start:], series[n - j])
    for t in range(weight.shape[1]):
        under = twice[d, channel[a, t], start + shift[a, t] :]
        for n in range(before.shape[1] if len(before) else 0):
            copy(before[t, n], series[n, :size])
        for n in range(order, 0, -1):
            add_product(series[n, :size], weight[a, t], under, series[n - 1])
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
                totals[d, a, n] += total_of(series[n + 1, :size])
                if n < len(sums):
                    copy(sums[n, d, a, start:], series[n + 1, :size])

            # Without a tap, the series is the one before it times that of the taps after it.
            if len(before):
                clear(after.reshape(-1))
                copy(after[0], series[0, :size])
            for t in range(len(before) - 1, -1, -1):
                under = twice[d, channel[a, t], start + shift[a, t] :]
                for n in range(order - 1, -1, -1):
                    copy(without, before[t, n, :size])
                    for j in range(1, min(n, len(before) - 1 - t) + 1):
                        add_product(without[:size], one, before[t, n - j], after[j])
                    tap_slopes[d, a, n, t] += dot(without[:size], under)
                    if n:
                        add_product(after[n, :size], weight[a, t], under, after[n - 1])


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
                clear(plane)
                for m in range(1, order - power + 1):
                    add_product(plane, seeds[d, a, power + m - 1], centres, series[m])

            # `after` holds the derivatives by C¹ … Cᴺ as each tap left them.
            for n in range(order if len(before) else 0):
                clear(after[n])
                add_product(after[n, :size], seeds[d, a, n], centres, centres)
            for t in range(len(before) - 1, -1, -1):
                k, at = channel[a, t], start + shift[a, t]
                clear(slope)
                for n in range(order):
                    add_product(slope, one, after[n], before[t, n])
                    if n + 1 < order:
                        add_product(after[n, :size], weight[a, t], twice[d, k, at:], after[n + 1])
                tap_slopes[d, a, t] += dot(slope, twice[d, k, at:])
                if len(tapped):
                    target = tapped[d, k, at : at + size]
                    add_product(target, shares[a] * weight[a, t], slope, centres)
