"""Connected moments of planes, each map in units of its own covariance.

For a filter θ in the planes' span, the connected moment of order n is the n-th tensor contracted
n times with θ. So one pass over the pixels measures every such filter.
"""

from collections.abc import Callable
from functools import cache
from itertools import combinations_with_replacement, permutations
from math import comb

import torch
from torch import Tensor

# Planes are whitened, so their variance is about 1. A map with less than this is blank.
LEAST_VARIANCE = 1e-6


@cache
def distinct(planes: int, order: int) -> Tensor:
    """The indices i ≤ j ≤ … of a symmetric tensor's distinct entries, (entries, order)."""
    return torch.tensor([*combinations_with_replacement(range(planes), order)])


def entries(tensors: Tensor, order: int) -> Tensor:
    """The `distinct` entries along the last `order` axes."""
    return tensors[..., *distinct(tensors.shape[-1], order).T]


def symmetric(values: Tensor, planes: int, order: int) -> Tensor:
    """The whole tensors (D, planes, …) whose `entries` are `values`."""
    return values[:, _places(planes, order)]


@cache
def _places(planes: int, order: int) -> Tensor:
    places = torch.empty([planes] * order, dtype=torch.long)
    for axes in permutations(distinct(planes, order).T):
        places[axes] = torch.arange(len(axes[0]))
    return places


def of_matrices(function: Callable[[Tensor], Tensor], matrices: Tensor) -> Tensor:
    """A `function` of covariance matrices (…, M, M), such as their logarithm."""
    values, vectors = torch.linalg.eigh(matrices)
    return vectors * function(values.clamp(min=LEAST_VARIANCE))[..., None, :] @ vectors.mT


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
