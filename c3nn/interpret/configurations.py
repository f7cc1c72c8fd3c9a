"""Pairs, triangles and quadrilaterals, ranked by the weight that a filter gives them (Figure 2)."""

from typing import Any

import numpy as np
import pandas as pd

from c3nn.errors import InputError
from c3nn.interpret.filter_sums import as_filters, draw_tuples, elementary, total_weight
from c3nn.interpret.search import Found, extend, none_found, single_sites, squared_sides
from c3nn.seeds import stream

SHAPES = {2: "pair", 3: "triangle", 4: "quadrilateral"}


def rank_configurations(
    weights: Any,
    order: int = 4,
    *,
    top: int | None = 12,
    pixel_arcmin: float | None = None,
    cell_mpc: float | None = None,
    effort: float = 1.0,
) -> pd.DataFrame:
    """Each filter's configurations of 2 to `order` (at most 4) sites, heaviest first.

    `weights` is (A, K, F, F). A configuration's `weight` W is the sum of weight products over its
    congruent placements in the filter. Every pair is listed; of larger shapes, the `top` by W and
    the `top` by W per orientation. `top=None` lists everything, which suits small filters only.

    Triangles are sought among those with a leading pair as a side, and quadrilaterals among those
    that contain a leading triangle; `effort` multiplies the number of these bases. At 1, the
    search for triangles is complete up to 4 channels of 31×31. `attrs["searches"]` gives, for
    each filter and order, the `bases` used and a `ceiling` on the W of anything unsearched.

    The filters of boxes are (A, K, F, F, F), and their pixels are `cell_mpc` Mpc/h wide.
    """
    if not 1 <= order <= max(SHAPES):
        raise InputError(f"configurations are ranked up to order {max(SHAPES)}, not {order}")
    if (top is not None and top < 1) or effort <= 0:
        raise InputError(f"top and effort must be positive, not {top} and {effort}")
    filters = as_filters(weights)
    axes = filters.ndim - 2
    pair_bases = effort * min(5000, 2**24 / filters[0].size / 16 ** (axes - 2))
    unit = ("arcmin", pixel_arcmin) if axes == 2 else ("mpc", cell_mpc)
    bases_for = {3: int(np.ceil(pair_bases)), 4: int(np.ceil(pair_bases / 16))}

    # The empty table gives the columns, which is all that order 1 has.
    tables, searches = [_table(none_found(2, axes), 1, *unit)], []
    for number, kernel in enumerate(filters, 1):
        found, unseen = single_sites(kernel), 0.0
        for n in range(2, order + 1):
            ranked = found.leading(None)
            count = len(ranked.ordered) if top is None or n == 2 else bases_for[n]
            bases = ranked.take(np.arange(len(ranked.ordered))[:count])
            # On a flat map a placed base leaves the added site two places, which are mirror images.
            # In a box they lie on a circle, which meets each line of a sheet at most twice.
            places = 2 * kernel.shape[-1] ** (axes - 2)
            ceiling = places * kernel.max() * ranked.ordered[count:].max(initial=unseen)
            listed = None if n == 2 else top
            keep = listed and max(listed, bases_for.get(n + 1, 0) if n < order else 0)
            found, dropped = extend(kernel, bases, keep)
            unseen = max(ceiling, dropped)
            tables.append(_table(found.leading(listed), number, *unit))
            search = {"bases": len(bases.ordered), "ceiling": float(ceiling)}
            searches.append({"filter": number, "order": n, **search})
    table = pd.concat(tables, ignore_index=True)
    table.attrs["searches"] = searches
    return table


def sites(row: Any) -> tuple[np.ndarray, np.ndarray]:
    """A table row's channels, from 0, and its pixels (sites, axes), with x last."""
    texts = [row.channels, *(getattr(row, axis) for axis in "zyx" if hasattr(row, axis))]
    numbers = np.array([text.split() for text in texts], int)
    return numbers[0] - 1, numbers[1:].T


def sorted_sides(row: Any) -> np.ndarray:
    """A table row's distances in pixels, shortest first."""
    return np.sort(np.sqrt(squared_sides(sites(row)[1])))


def weight_summary(weights: Any, order: int) -> pd.DataFrame:
    """Where each filter's weight lies, for every order from 2 to `order`.

    `one_pixel` is the fraction of it on tuples of different channels at a single pixel, and
    `shared_pixel` on tuples with at least two such sites. Half of it is on tuples whose longest
    side is from `span_low` to `span_high` pixels (the quartiles of a seeded sample).
    """
    rows = []
    for number, kernel in enumerate(as_filters(weights), 1):
        for n in range(2, order + 1):
            total = total_weight(kernel, n)
            if total == 0:
                continue
            _, *pixels = draw_tuples(kernel, stream(0, "spans").random((n, 4096)))
            longest = np.sqrt(squared_sides(np.transpose(pixels)).max(axis=1))
            one_pixel = elementary(kernel, n)[-1, -1].sum() / total
            shared_pixel = max(0.0, 1 - total_weight(kernel.sum(0), n) / total)
            span = np.quantile(longest, [0.25, 0.75], method="nearest")
            rows.append((number, n, one_pixel, shared_pixel, *span))
    columns = ["filter", "order", "one_pixel", "shared_pixel", "span_low", "span_high"]
    return pd.DataFrame(rows, columns=columns)


def _table(found: Found, number: int, unit: str, pixel_size: float | None) -> pd.DataFrame:
    found = found.take(np.argsort(-found.weight, kind="stable"))
    sides = np.sqrt(squared_sides(found.pixels))
    pixels = found.pixels - found.pixels.min(axis=1, keepdims=True)
    return pd.DataFrame(
        {
            "filter": number,
            "order": found.pixels.shape[1],
            "rank": np.arange(1, len(sides) + 1),
            "channels": _joined(found.channels + 1),
            "separation_pixels": sides.max(1),
            f"separation_{unit}": sides.max(1) * (pixel_size or np.nan),
            "sides_pixels": _joined(sides),
            f"sides_{unit}": _joined(sides * pixel_size) if pixel_size else "",
            **{"xyz"[n]: _joined(pixels[..., -1 - n]) for n in range(pixels.shape[2])},
            "orientations": found.layouts // found.symmetries,
            "weight": found.weight,
            "weight_per_orientation": found.per_orientation,
        }
    )


def _joined(rows: np.ndarray) -> Any:
    return pd.array([" ".join(f"{value:.4g}" for value in row) for row in rows.tolist()], dtype=str)
