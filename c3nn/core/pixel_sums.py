"""The sums over pixels from which `cumulants` are made: nearly all of the ladder's arithmetic."""

from math import comb
from typing import NamedTuple

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from c3nn.core.compiling import finite_kernel
from c3nn.core.cumulants import distinct

RUN = 512  # pixels at a time on a CPU: those of all the leading planes stay in the nearest cache


class PixelSums(NamedTuple):
    """Float64 sums for D maps. The last three hold a symmetric tensor's `distinct` entries."""

    powers: Tensor  # (D, S, order − 1): each single plane to the powers 2 … order
    pairs: Tensor
    triples: Tensor  # empty below order 3
    quadruples: Tensor  # empty below order 4


def tensor_sums(planes: Tensor, single: Tensor, leading: Tensor, order: int, few: int) -> PixelSums:
    """The sums for filters `single` (S, M) and `leading` (T, M) of `planes` (D, M, pixels).

    Only the first `few` leading filters enter the quadruples. This is the definition, for any
    device; `compiled_sums` is faster on a CPU.
    """
    one, z = single.to(planes) @ planes, leading.to(planes) @ planes
    one = one.double() if order > 4 else one  # a tall peak would leave float32's range
    powers = torch.stack([(one**n).sum(dim=2) for n in range(2, order + 1)], dim=2)
    count, (i, j) = len(leading), distinct(len(leading), 2).T
    place = torch.zeros(count, count, dtype=torch.long).index_put((i, j), torch.arange(len(i)))
    pairs = z[:, i] * z[:, j]
    triples = quadruples = pairs.new_zeros(len(z), 0)
    if order > 2:
        i, j, k = distinct(count, 3).T
        triples = (pairs @ z.mT)[:, place[i, j], k]
    if order > 3:
        i, j, k, m = distinct(min(few, count), 4).T
        quadruples = (pairs @ pairs.mT)[:, place[i, j], place[k, m]]
    return PixelSums(*(each.double() for each in (powers, pairs.sum(dim=2), triples, quadruples)))


def compiled_sums(
    planes: Tensor, single: Tensor, leading: Tensor, order: int, few: int
) -> PixelSums:
    """`tensor_sums` for float32 planes on a CPU."""
    counts = len(leading), len(leading) * (order > 2), min(few, len(leading)) * (order > 3)
    sums = [np.zeros((len(planes), len(single), order - 1))]
    sums += [np.zeros((len(planes), comb(m + n - 1, n))) for n, m in enumerate(counts, start=2)]
    # With few channels, the first single filters are the leading ones.
    repeated = len(leading) * single[: len(leading)].equal(leading)
    filters = torch.cat([leading, single[repeated:]]).float().numpy()
    _sums(planes.contiguous().numpy(), filters, len(leading), counts[2], *sums)
    return PixelSums(*map(torch.from_numpy, sums))


@finite_kernel
def _sums(
    planes: ndarray,
    filters: ndarray,
    leading: int,
    few: int,
    powers: ndarray,
    pairs: ndarray,
    triples: ndarray,
    quadruples: ndarray,
) -> None:
    first_single, zero = len(filters) - powers.shape[1], np.float32(0)
    z, pair, triple = np.empty((leading + 1, RUN), "f4"), np.empty(RUN, "f4"), np.empty(RUN, "f4")
    for d in range(len(planes)):
        for start in range(0, planes.shape[2], RUN):
            for f in range(len(filters)):
                _filter(z[min(f, leading)], filters[f], planes[d], start)
                if f >= first_single:
                    _add_powers(powers[d, f - first_single], z[min(f, leading)])
            second = third = fourth = 0
            for i in range(leading):
                for j in range(i, leading):
                    total = zero
                    for x in range(RUN):
                        pair[x] = z[i, x] * z[j, x]
                        total += pair[x]
                    pairs[d, second] += total
                    second += 1
                    for k in range(j, leading if triples.size else j):
                        total = zero
                        for x in range(RUN):
                            total += pair[x] * z[k, x]
                        triples[d, third] += total
                        third += 1
                        for x in range(RUN if k < few else 0):
                            triple[x] = pair[x] * z[k, x]
                        for m in range(k, few):
                            total = zero
                            for x in range(RUN):
                                total += triple[x] * z[m, x]
                            quadruples[d, fourth] += total
                            fourth += 1


@finite_kernel
def _filter(out: ndarray, weights: ndarray, planes: ndarray, start: int) -> None:
    """`weights` @ `planes` from pixel `start` on, and 0 past the last."""
    out[:] = 0
    whole = len(weights) - len(weights) % 4
    count = min(RUN, planes.shape[1] - start)
    for m in range(0, whole, 4):  # four at once, since the stores are what takes the time
        a, b, c, d = weights[m], weights[m + 1], weights[m + 2], weights[m + 3]
        p, q = planes[m, start:], planes[m + 1, start:]
        r, s = planes[m + 2, start:], planes[m + 3, start:]
        for x in range(count):
            out[x] += a * p[x] + b * q[x] + c * r[x] + d * s[x]
    for m in range(whole, len(weights)):
        a, p = weights[m], planes[m, start:]
        for x in range(count):
            out[x] += a * p[x]


@finite_kernel
def _add_powers(totals: ndarray, plane: ndarray) -> None:
    second = third = fourth = np.float32(0)
    for x in range(RUN):
        square = plane[x] * plane[x]
        second += square
        third += square * plane[x]
        fourth += square * square
    for n, total in enumerate((second, third, fourth)):
        if n < len(totals):
            totals[n] += total
    for x in range(RUN if len(totals) > 3 else 0):
        power = np.float64(plane[x]) ** 4
        for n in range(3, len(totals)):
            power *= plane[x]
            totals[n] += power
