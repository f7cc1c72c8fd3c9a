"""Sums over a filter's sites, a site being one channel at one pixel. No map enters them."""

from functools import reduce
from itertools import product
from typing import Any, Literal

import numpy as np

from c3nn.errors import InputError

Padding = Literal["zero", "valid", "periodic"]


def as_filters(weights: Any) -> np.ndarray:
    """An array or tensor of shape (A, K, F, F), (K, F, F) or (F, F), as (A, K, F, F) float64.

    The filters of boxes must have all their axes, (A, K, F, F, F).
    """
    if hasattr(weights, "detach"):
        weights = weights.detach().cpu().numpy()
    filters = np.array(weights, dtype=float, ndmin=4)
    if filters.ndim > 5 or len(set(filters.shape[2:])) > 1 or filters.shape[-1] % 2 == 0:
        raise InputError(
            "weights must have shape (A, K, F, F) with F odd, or for boxes (A, K, F, F, F), "
            f"not {filters.shape}"
        )
    if not np.all(np.isfinite(filters) & (filters >= 0)):
        raise InputError("weights must be finite and not negative, as a trained filter's are")
    return filters


def inside(length: int, size: int, padding: Padding) -> np.ndarray:
    """Along one axis, (centres, F): whether a filter's pixel falls on the map."""
    if padding not in ("zero", "valid", "periodic"):
        raise InputError(f"padding must be 'zero', 'valid' or 'periodic', not {padding!r}")
    if padding != "zero":
        return np.ones((1, size), bool)
    positions = np.add.outer(np.arange(length), np.arange(size) - size // 2)
    return (positions >= 0) & (positions < length)


def edge_factor(length: int, size: int, padding: Padding) -> np.ndarray:
    """Along one axis, (F, F): the fraction of centres that put both filter pixels on the map."""
    on_map = inside(length, size, padding).astype(float)
    return on_map.T @ on_map / len(on_map)


def lags(size: int) -> np.ndarray:
    """The 2F − 1 steps that lead, along one axis, from one of a filter's pixels to another."""
    return np.arange(1 - size, size)


def lag_weights(weights: np.ndarray, shape: tuple[int, ...], padding: Padding) -> np.ndarray:
    """Eq. 4's weight on ξ_kl(r), as (K, K, 2F−1, …), for one filter (K, F, …).

    It is ½ Σ_a w_k(a) w_l(a + r) times the edge factor, and 0 where the two sites are one.
    """
    channels, size = weights.shape[:2]
    *outer, across = (edge_factor(length, size, padding) for length in shape)
    steps = np.arange(size) - np.arange(size)[:, None]
    by_step = (across[..., None] * (steps[..., None] == lags(size))).reshape(size * size, -1)
    summed = np.empty((channels, channels, *[2 * size - 1] * len(shape)))
    for lag in product(lags(size), repeat=len(outer)):
        start, end = (
            weights[:, *(slice(max(sign * n, 0), size + min(sign * n, 0)) for n in lag)]
            for sign in (-1, 1)
        )
        edge = reduce(np.multiply.outer, map(np.diagonal, outer, lag, strict=True))
        rows = np.tensordot(start * edge[..., None], end, ([*range(1, len(shape))],) * 2)
        summed[:, :, *np.add(lag, size - 1)] = (
            rows.swapaxes(1, 2).reshape(channels, channels, -1) @ by_step
        )
    summed[range(channels), range(channels), *[size - 1] * len(shape)] = 0
    return summed / 2


def elementary(weights: np.ndarray, order: int) -> np.ndarray:
    """E[n, i], the total weight of the n-tuples among the first i `weights`, for n ≤ `order`."""
    sums = np.zeros((order + 1, len(weights) + 1, *weights.shape[1:]))
    sums[0] = 1
    for n in range(1, order + 1):
        sums[n, 1:] = np.cumsum(weights * sums[n - 1, :-1], axis=0)
    return sums


def total_weight(weights: np.ndarray, order: int) -> float:
    """The sum of weight products over all tuples of `order` distinct sites."""
    return float(elementary(weights.ravel(), order)[-1, -1])


def draw_tuples(weights: np.ndarray, uniform: np.ndarray) -> tuple[np.ndarray, ...]:
    """Tuples of distinct sites, each as likely as its weight product: (channels, *pixels).

    `uniform` is (order, draws) in [0, 1), and so is the shape of each result.
    """
    sums = elementary(weights.ravel(), len(uniform))
    sites = [np.full(uniform.shape[1], weights.size)]
    for cumulative, chance in zip(sums[:0:-1], uniform, strict=True):
        sites.append(np.searchsorted(cumulative, chance * cumulative[sites[-1]], "right") - 1)
    return np.unravel_index(np.array(sites[1:]), weights.shape)
