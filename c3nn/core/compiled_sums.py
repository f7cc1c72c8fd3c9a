"""`pixel_sums` for a CPU, in one pass through cache."""

from math import comb

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from c3nn.core.compiling import finite_kernel
from c3nn.core.pixel_sums import PixelSums

RUN = 512  # pixels at a time: those of all the leading planes stay in the nearest cache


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
