"""The mean of each moment, predicted from a filter and a correlation function (Eqs. 4 and 5)."""

from collections.abc import Callable
from itertools import combinations
from typing import Any, Literal

import numpy as np
import pandas as pd
import scipy

from c3nn.errors import InputError
from c3nn.interpret.filter_sums import (
    Padding,
    as_filters,
    draw_tuples,
    inside,
    lag_weights,
    lags,
    total_weight,
)
from c3nn.seeds import stream

Correlation = Callable[[np.ndarray], np.ndarray]

HIGHEST_ORDER = {"gaussian": 4, "lognormal": 4, "other": 2}
_REPLICATES, _DRAWS = 8, 2**15


def xi_from_spectrum(cl: Any, pixel_arcmin: float) -> Correlation:
    """ξ(r) = Σ (2ℓ+1)/4π · C_ℓ P_ℓ(cos θ), for r in pixels.

    `cl` is (L,) or (K, K, L), from ℓ = 0, and includes any beam or pixel window.
    """
    cl = np.asarray(cl, dtype=float)
    series = np.moveaxis(cl * (2 * np.arange(cl.shape[-1]) + 1) / (4 * np.pi), -1, 0)
    return lambda r: np.polynomial.legendre.legval(
        np.cos(np.radians(r * pixel_arcmin / 60)), series
    )


def xi_from_table(separations: np.ndarray, xi: np.ndarray) -> Correlation:
    """ξ(r) between values (N,) or (K, K, N) at rising `separations` in pixels, and 0 beyond."""
    return lambda r: np.apply_along_axis(
        lambda row: np.interp(r, separations, row, right=0), -1, xi
    )


def predict_moments(
    weights: Any,
    xi: Correlation,
    shape: tuple[int, int],
    *,
    distribution: Literal["gaussian", "lognormal", "other"] = "gaussian",
    shift: float | None = None,
    order: int | None = None,
    padding: Padding = "zero",
    periodic_field: bool = False,
    holes: np.ndarray | None = None,
) -> pd.DataFrame:
    """The mean moments of a zero-mean field on maps of `shape` (H, W), in the field's units.

    `weights` is (A, K, F, F). `xi` maps N separations in pixels to correlations, (N,) for one
    channel or (K, K, N). `order` defaults to the highest known: 4, or 2 for an "other" field.
    `periodic_field` says that the field itself, and not only the padding, wraps around the map.
    `holes` is true on masked pixels: (H, W), (K, H, W), or (masks, K, H, W) if maps differ in it.

    The Gaussian terms are summed exactly. What a lognormal field adds to them, what a mask does,
    and what periodic padding does to a field that does not wrap, is integrated by quasi-Monte
    Carlo. The columns are filter, order, predicted and integration_error, the standard error of
    that integral.
    """
    filters = as_filters(weights)
    _, channels, size, *sides = filters.shape
    if len(sides) > 1:
        raise InputError("moments are predicted for flat maps, and these filters are of boxes")
    if distribution not in HIGHEST_ORDER:
        raise InputError(f"distribution must be one of {list(HIGHEST_ORDER)}, not {distribution!r}")
    highest = HIGHEST_ORDER[distribution]
    if order is not None and not 1 <= order <= highest:
        raise InputError(f"a {distribution!r} field has theory from order 1 to {highest}")
    if (distribution == "lognormal") != bool(shift):
        raise InputError("a lognormal field needs a non-zero shift, and no other field takes one")
    seam = padding == "periodic" and not periodic_field
    extent = np.maximum(shape, size) if seam else (size, size)
    table = _tabulate(xi, channels, extent, shape if periodic_field else None)

    masks = None
    if holes is not None and np.any(holes):
        masks = np.array(holes, bool, ndmin=4)
        if masks.shape[2:] != tuple(shape) or masks.shape[1] not in (1, channels):
            raise InputError(f"holes of shape {np.shape(holes)} do not fit maps of {shape}")
        masks = np.broadcast_to(masks, (len(masks), channels, *shape))

    rows = []
    for number, kernel in enumerate(filters, 1):
        for n in range(1, (order or highest) + 1):
            mean, error = _predict(
                kernel, n, table, shape, padding, shift=shift, seam=seam, masks=masks
            )
            rows.append((number, n, mean, error))
    return pd.DataFrame(rows, columns=["filter", "order", "predicted", "integration_error"])


def _tabulate(
    xi: Correlation, channels: int, extent: Any, period: tuple[int, int] | None
) -> np.ndarray:
    """ξ[k, l, |Δy|, |Δx|]."""
    steps = [np.arange(length) for length in extent]
    if period:
        steps = [np.minimum(s % p, -s % p) for s, p in zip(steps, period, strict=True)]
    squared, index = np.unique(np.add.outer(steps[0] ** 2, steps[1] ** 2), return_inverse=True)
    values = np.array(xi(np.sqrt(squared)), dtype=float, ndmin=3)
    expected = (channels, channels, len(squared))
    if values.shape != expected or not np.isfinite(values).all():
        raise InputError(f"xi must return finite values of shape {expected}, not {values.shape}")
    return values[:, :, index]


def _predict(
    weights: np.ndarray,
    order: int,
    table: np.ndarray,
    shape: tuple[int, int],
    padding: Padding,
    *,
    shift: float | None,
    seam: bool,
    masks: np.ndarray | None,
) -> tuple[float, float]:
    """One moment's mean and its integration error."""
    total = total_weight(weights, order)
    if total == 0 or order == 1 or (order == 3 and not shift):
        return 0.0, 0.0
    # On a filter that is nearly one pixel, order 4's closed form cancels to rounding noise.
    closed = order == 2 or (order == 4 and total > 1e-15 * weights.max() ** 4)
    exact = _gaussian_mean(weights, order, table, shape, padding) if closed else 0.0
    if closed and not seam and masks is None and (order == 2 or not shift):
        return exact, 0.0

    sides = np.array(shape)[:, None, None]
    remainders = []
    for replicate in range(_REPLICATES):
        sobol = scipy.stats.qmc.Sobol(order + 2, seed=stream(0, "theory", replicate))
        uniform = sobol.random(_DRAWS).T
        channels, *pixels = draw_tuples(weights, uniform[:order])
        margin = weights.shape[-1] // 2 * (padding == "valid")
        centres = margin + (uniform[order:, None] * (sides - 2 * margin)).astype(int)
        places = np.array(pixels) - weights.shape[-1] // 2 + centres
        product = _product_mean(table, channels, places % sides if seam else places, shift)
        term = product - _product_mean(table, channels, places, None) if closed else product
        on_map = np.all((places >= 0) & (places < sides), axis=(0, 1)) | (padding != "zero")
        remainder = np.mean(term * on_map)
        if masks is not None:
            # A mask spares compact tuples more than wide ones, which shifts the mean of the rest.
            kept = [on_map & ~mask[channels, *(places % sides)].any(axis=0) for mask in masks]
            means = [product[each].mean() if each.any() else 0 for each in kept]
            remainder += on_map.mean() * (np.mean(means) - product[on_map].mean())
        remainders.append(total * remainder)
    return exact + np.mean(remainders), np.std(remainders, ddof=1) / np.sqrt(_REPLICATES)


def _product_mean(
    table: np.ndarray, channels: np.ndarray, places: np.ndarray, shift: float | None
) -> np.ndarray:
    """⟨Π κ_i⟩ for tuples of sites: `channels` is (n, draws) and `places` (2, n, draws)."""
    order = len(channels)
    xi = {
        (i, j): table[channels[i], channels[j], *np.abs(places[:, i] - places[:, j])]
        for i, j in combinations(range(order), 2)
    }
    if order == 2:
        return xi[0, 1]
    if not shift:
        return xi[0, 1] * xi[2, 3] + xi[0, 2] * xi[1, 3] + xi[0, 3] * xi[1, 2]
    # ⟨Π(1 + κ_i/λ)⟩ = Π_{i<j}(1 + ξ_ij/λ²) for every subset; inclusion-exclusion leaves ⟨Π κ_i⟩.
    logs = {pair: np.log1p(value / shift**2) for pair, value in xi.items()}
    terms = [
        (-1) ** (order - n) * np.expm1(sum(logs[pair] for pair in combinations(subset, 2)))
        for n in range(2, order + 1)
        for subset in combinations(range(order), n)
    ]
    return shift**order * np.sum(terms, axis=0)


def _gaussian_mean(
    weights: np.ndarray, order: int, table: np.ndarray, shape: tuple[int, int], padding: Padding
) -> float:
    """Order 2 or 4 by Wick's theorem, with M_ij = w_i w_j ξ_ij and M_ii = 0.

    Order 2 is ½ ΣM. Order 4 sums over two pairs with no site in common, which is
    ⅛ (ΣM)² − ½ Σ_i (Σ_j M_ij)² + ¼ ΣM², averaged over the ways that the map's edge crops w.
    """
    channels, size, _ = weights.shape
    steps = np.abs(lags(size))
    xi = table[:, :, steps[:, None], steps]
    xi[range(channels), range(channels), size - 1, size - 1] = 0
    if order == 2:
        return float(np.sum(lag_weights(weights, shape, padding) * xi))

    grid = (scipy.fft.next_fast_len(2 * size - 1, real=True),) * 2
    spectrum = scipy.fft.rfft2(xi, grid)
    (downs, down_counts), (acrosses, across_counts) = (
        np.unique(inside(length, size, padding), axis=0, return_counts=True) for length in shape
    )
    same = slice(size - 1, 2 * size - 1)
    by_crop = []
    for down in downs:
        cropped = weights * down[:, None] * acrosses[:, None, None, :]
        mixed = np.einsum("klyx,clyx->ckyx", spectrum, scipy.fft.rfft2(cropped, grid))
        rows = (cropped * scipy.fft.irfft2(mixed, grid)[..., same, same]).reshape(len(cropped), -1)
        by_crop.append(rows.sum(1) ** 2 / 8 - (rows**2).sum(1) / 2)
    average = np.average(by_crop, weights=np.outer(down_counts, across_counts))
    return float(average + np.sum(lag_weights(weights**2, shape, padding) * xi**2) / 2)
