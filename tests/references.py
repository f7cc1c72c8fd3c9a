"""Moments by methods that share nothing with the engine."""

from itertools import combinations, product

import torch
from torch.nn.functional import pad


def products(maps, weights, padding):
    """Each w[α,k,a]·S[k,x+a] in turn, as (D, A, *sides) in float64."""
    size, axes = weights.shape[2], maps.ndim - 2
    maps = maps.double().cpu()
    if padding != "valid":
        mode = "constant" if padding == "zero" else "circular"
        maps = pad(maps, [size // 2] * 2 * axes, mode=mode)
    weights = weights.double().cpu()
    for k, *pixel in product(range(maps.shape[1]), *[range(size)] * axes):
        window = [slice(at, at + n - size + 1) for at, n in zip(pixel, maps.shape[2:], strict=True)]
        yield weights[:, k, *pixel, *[None] * axes] * maps[:, None, k, *window]


def over_tuples(maps, weights, order, padding="zero"):
    """Eq. 1 to the letter: the moment maps as sums over every tuple."""
    factors = torch.stack(list(products(maps, weights, padding)))
    sums = [
        factors[torch.tensor(list(combinations(range(len(factors)), n)))].prod(1).sum(0)
        for n in range(1, order + 1)
    ]
    return torch.stack(sums, dim=2)


def pixel_by_pixel(maps, weights, order, padding="zero"):
    """The moments, by multiplying out Π(1 + v·t), which subtracts nothing."""
    series = None
    for factor in products(maps, weights, padding):
        if series is None:
            series = torch.stack([torch.ones_like(factor)] + [torch.zeros_like(factor)] * order)
        series = torch.cat([series[:1], series[1:] + factor * series[:-1]])
    return series[1:].flatten(3).mean(dim=3).permute(1, 2, 0)
