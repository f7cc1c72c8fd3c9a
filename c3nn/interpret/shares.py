"""Each configuration's measured share of the difference between two classes of maps."""

from collections.abc import Sequence
from functools import reduce
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

import c3nn
from c3nn.errors import InputError
from c3nn.interpret.configurations import sites
from c3nn.interpret.correlations import Tuple, pair_correlations, tuple_correlations
from c3nn.interpret.filter_sums import Padding, as_filters, edge_factor, lag_weights, lags
from c3nn.interpret.search import orientations, products
from c3nn.seeds import stream

_BLOCKS = 10


def measure_shares(
    table: pd.DataFrame,
    weights: Any,
    classes: Sequence[Any],
    *,
    padding: Padding = "zero",
    groups: Sequence[np.ndarray] | None = None,
    among: Sequence[np.ndarray] | None = None,
    moments: Sequence[np.ndarray] | None = None,
    pixels: int = 2**23,
    seed: int = 0,
) -> pd.DataFrame:
    """`table`, from `rank_configurations`, with what each row adds to its moment on real maps.

    `classes` holds two stacks (D, K, *sides). A row's `contribution_0` and `contribution_1` are
    W × edge factor × its measured correlation in each. Its `share` is their difference over the
    moment's difference, so the shares of all of a moment's configurations sum to 1.

    Of each class a seeded sample of about `pixels` pixels is read, from the indices `among` (pass
    the training maps). `share_error` is a jackknife over whole `groups`. `moments`, (D, A, order)
    for each class, spares computing them. `attrs["maps"]` holds the sample's sizes, and
    `attrs["differences"]` each moment's difference on it, with its error.
    """
    filters: Any = as_filters(weights)
    shape = tuple(classes[0].shape[1:])
    if (
        len(classes) != 2
        or classes[1].shape[1:] != shape
        or (shape[0], len(shape)) != (filters.shape[1], filters.ndim - 1)
    ):
        found = [tuple(maps.shape) for maps in classes]
        sides = "H, W" if filters.ndim == 4 else "Z, Y, X"
        raise InputError(f"expected two stacks (D, {filters.shape[1]}, {sides}), not {found}")
    samples = [
        _sample(np.arange(maps.shape[0]) if among is None else among[label], shape, pixels, seed)
        for label, maps in enumerate(classes)
    ]
    labels = samples if groups is None else [np.asarray(groups[c])[samples[c]] for c in (0, 1)]
    _, codes = np.unique(np.concatenate(labels), return_inverse=True)
    blocks = np.split(codes % _BLOCKS, [len(samples[0])])

    parts = _Parts(table, filters, shape[1:], padding)
    order = int(table["order"].to_numpy().max(initial=2))
    counts = np.array([np.bincount(block, minlength=_BLOCKS) for block in blocks])
    part_sums = np.zeros((2, _BLOCKS, len(table)))
    moment_sums = np.zeros((2, _BLOCKS, len(filters), order))
    for label, block in tqdm(np.argwhere(counts), "configurations", disable=None, leave=False):
        indices = samples[label][blocks[label] == block]
        maps: Any = np.asarray(classes[label][indices])
        contributions, all_pairs = parts.measure(maps)
        part_sums[label, block] = len(maps) * contributions
        if order > 2:
            values = (
                moments[label][indices] if moments else c3nn.moments(maps, filters, order, padding)
            )
            moment_sums[label, block] = np.asarray(values)[..., :order].sum(0)
        moment_sums[label, block, :, 1] = len(maps) * all_pairs

    means = _jackknife(part_sums, counts)
    differences = np.subtract(*_jackknife(moment_sums, counts)[::-1])
    own = differences[:, table["filter"].to_numpy() - 1, table["order"].to_numpy() - 1]
    shares = np.divide(means[1] - means[0], own, out=np.full_like(own, np.nan), where=own != 0)
    measured = table.assign(
        contribution_0=means[0, 0],
        contribution_1=means[1, 0],
        share=shares[0],
        share_error=_error(shares[1:]),
    )
    errors = _error(differences[1:])
    measured.attrs["maps"] = [len(sample) for sample in samples]
    measured.attrs["differences"] = [
        {"filter": a + 1, "order": n + 1, "difference": differences[0, a, n], "error": errors[a, n]}
        for a in range(len(filters))
        for n in range(1, order)
    ]
    return measured


class _Parts:
    """A table's rows as weighted sums of correlations, which the maps then supply."""

    def __init__(
        self, table: pd.DataFrame, filters: np.ndarray, shape: tuple[int, ...], padding: Padding
    ) -> None:
        self.size, self.periodic, self.rows = filters.shape[-1], padding == "periodic", len(table)
        self.lag_weights = [lag_weights(kernel, shape, padding) for kernel in filters]
        squared = reduce(np.add.outer, [lags(self.size) ** 2] * len(shape)).ravel()
        distances, self.distance_of_lag = np.unique(squared, return_inverse=True)
        edges = [edge_factor(length, self.size, padding) for length in shape]

        pairs, terms = [], []
        self.tuples: list[Tuple] = []
        for index, row in enumerate(table.itertuples()):
            channels, pixels = sites(row)
            if row.order == 2:
                distance = distances.searchsorted(round(row.separation_pixels**2))
                pairs.append((index, row.filter - 1, *channels, distance))
                continue
            for layout in _unordered(channels, pixels, self.size):
                product = products(filters[row.filter - 1], channels, layout[None])[0]
                on_map = [*map(_on_map, edges, layout.T, strict=True)]
                terms.append((index, reduce(np.matmul, on_map[::-1], product)))
                self.tuples.append((channels, layout))
        self.pairs = np.array(pairs, int).reshape(-1, 5).T
        self.owners, self.tuple_weights = np.array(terms).reshape(-1, 2).T

    def measure(self, maps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's mean contribution to its moment, and each filter's sum over all pairs."""
        contributions = np.zeros(self.rows)
        if self.tuples:
            terms = self.tuple_weights * tuple_correlations(
                maps, self.tuples, periodic=self.periodic
            )
            contributions += np.bincount(self.owners.astype(int), terms, self.rows)
        xi = pair_correlations(maps, self.size, periodic=self.periodic)
        by_distance = np.array(
            [
                [[np.bincount(self.distance_of_lag, lag.ravel()) for lag in row] for row in w * xi]
                for w in self.lag_weights
            ]
        )
        rows, kernel, first, second, distance = self.pairs
        contributions[rows] = by_distance[kernel, first, second, distance] * (1 + (first != second))
        return contributions, by_distance.sum((1, 2, 3))


def _unordered(channels: np.ndarray, pixels: np.ndarray, size: int) -> list[np.ndarray]:
    """A configuration's orientations, without those that only reorder its sites."""
    distinct = {}
    for layout in orientations(pixels, size):
        distinct[frozenset(map(tuple, np.c_[channels, layout - layout.min(axis=0)]))] = layout
    return list(distinct.values())


def _on_map(edge: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Along one axis, a layout's edge factor for each place of its first pixel."""
    ends = np.add.outer([steps.min(), steps.max()], np.arange(len(edge)))
    return edge[tuple(ends.clip(0, len(edge) - 1))]


def _sample(indices: np.ndarray, shape: tuple[int, ...], pixels: int, seed: int) -> np.ndarray:
    """Both classes draw alike, so that maps which share initial conditions stay paired."""
    if len(indices) == 0:
        raise InputError("each class needs at least one map")
    count = max(_BLOCKS, pixels // prod(shape[1:]))
    return np.sort(stream(seed, "shares").permutation(indices)[:count])


def _jackknife(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each class's mean from `sums` (2, blocks, ...): of all blocks, then without each in turn."""
    used = counts.any(0)
    sums, counts = sums[:, used], counts[:, used].reshape(2, -1, *[1] * (sums.ndim - 2))
    kept, number = (
        np.concatenate([whole := part.sum(1, keepdims=True), whole - part], axis=1)
        for part in (sums, counts)
    )
    return np.divide(kept, number, out=np.full_like(kept, np.nan), where=number > 0)


def _error(replicates: np.ndarray) -> np.ndarray:
    return np.sqrt((len(replicates) - 1) * replicates.var(0))
