"""Connected moments of planes, each map in units of its own covariance.

For a filter θ in the planes' span, the connected moment of order n is the n-th tensor contracted
n times with θ. So one pass over the pixels measures every such filter.
"""

from collections.abc import Callable
from functools import cache
from itertools import combinations_with_replacement
from math import comb

import torch
from torch import Tensor

# Planes are whitened, so their variance is about 1. A map with less than this is blank.
LEAST_VARIANCE = 1e-6
PIXELS = 2**12  # in one product on a CPU, whose pairs of planes then stay in cache


@cache
def distinct(planes: int, order: int) -> Tensor:
    """The indices i ≤ j ≤ … of a symmetric tensor's distinct entries, (entries, order)."""
    return torch.tensor([*combinations_with_replacement(range(planes), order)])


def entries(tensors: Tensor, order: int) -> Tensor:
    """The `distinct` entries along the last `order` axes."""
    return tensors[..., *distinct(tensors.shape[-1], order).T]


def of_matrices(function: Callable[[Tensor], Tensor], matrices: Tensor) -> Tensor:
    """A `function` of covariance matrices (…, M, M), such as their logarithm."""
    values, vectors = torch.linalg.eigh(matrices)
    return vectors * function(values.clamp(min=LEAST_VARIANCE))[..., None, :] @ vectors.mT


def moment_tensors(planes: Tensor, order: int, in_fourth: int) -> list[Tensor]:
    """The sums over pixels of products of 2 … min(`order`, 4) of the `planes` (D, M, pixels).

    Gives (D, M, M), (D, M, M, M) and, for the first `in_fourth` planes, (D, m, m, m, m), as float64.
    """
    sums, (maps, count, pixels) = [(planes @ planes.mT).double()], planes.shape
    if order < 3:
        return sums
    # Pair (i, j ≤ i) has place i (i + 1) / 2 + j, so the pairs of the first planes come first.
    i = torch.arange(count, device=planes.device)
    place = i.maximum(i[:, None]).add(1).mul(i.maximum(i[:, None])) // 2 + i.minimum(i[:, None])
    early = place[:in_fourth, :in_fourth]
    third = fourth = sums[0].new_zeros(())
    for block in planes.split(PIXELS if planes.is_cpu else pixels, dim=2):
        pairs = block.new_empty(maps, comb(count + 1, 2), block.shape[2])
        for row, products in enumerate(pairs.split([*range(1, count + 1)], dim=1)):
            torch.mul(block[:, : row + 1], block[:, row, None], out=products)
        third = third + (block @ pairs.mT).double()
        if order > 3:
            first = pairs[:, : comb(len(early) + 1, 2)]
            fourth = fourth + (first @ first.mT).double()
    sums.append(third[..., place])
    return [*sums, fourth[:, early][..., early]] if order > 3 else sums


def standard_cumulants(covariance: Tensor, moments: Tensor) -> Tensor:
    """The third or fourth cumulant tensor, of planes that each map's own `covariance` whitens.

        κ_ijk = ⟨ijk⟩,    κ_ijkl = ⟨ijkl⟩ − ⟨ij⟩⟨kl⟩ − ⟨ik⟩⟨jl⟩ − ⟨il⟩⟨jk⟩

    For one plane these are its skewness and its excess kurtosis.
    """
    order, planes = moments.ndim - 1, moments.shape[1]
    covariance = covariance[:, :planes, :planes]
    if order == 4:
        paired = covariance[..., None, None] * covariance[:, None, None]
        moments = moments - paired - paired.transpose(2, 3) - paired.transpose(2, 4)
    whitening = of_matrices(torch.rsqrt, covariance)
    for _ in range(order):
        moments = (whitening @ moments.flatten(2)).view_as(moments).movedim(1, -1)
    return moments


def plane_moments(planes: Tensor, order: int) -> Tensor:
    """The sums over pixels of the powers 2 … `order` of `planes` (D, M, pixels): (order − 1, D, M).

    Beyond the fourth power, a tall peak would leave float32's range.
    """
    planes = planes.double() if order > 4 else planes
    powers = [planes]
    while 2 * len(powers) < order:
        powers.append(powers[-1] * planes)
    halves = ((powers[n // 2 - 1], powers[(n - 1) // 2]) for n in range(2, order + 1))
    return torch.stack([torch.linalg.vecdot(*pair) for pair in halves]).double()


def plane_cumulants(moments: Tensor) -> Tensor:
    """κ_n / σⁿ from n = 2, for the stacked central `moments` μ_2, μ_3, … of single planes.

        κ_n = μ_n − Σ_{j=2…n−2} C(n−1, j−1) κ_j μ_{n−j}

    >>> plane_cumulants(torch.tensor([1.0, 2.0, 9.0, 44.0])).tolist()  # of an exponential law
    [1.0, 2.0, 6.0, 24.0]
    """
    deviation = moments[0].clamp(min=LEAST_VARIANCE).sqrt()
    mu = {n: moment / deviation**n for n, moment in enumerate(moments, start=2)}
    kappa: dict[int, Tensor] = {}
    for n in mu:
        kappa[n] = mu[n] - sum(comb(n - 1, j - 1) * kappa[j] * mu[n - j] for j in range(2, n - 1))
    return torch.stack([*kappa.values()])
