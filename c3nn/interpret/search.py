"""The search for a filter's heaviest configurations.

A configuration is a set of sites up to congruence: its distances and its channels. Those of n
sites are found by adding every possible site to a base of n − 1, in all of the base's lattice
orientations at once. So each configuration that contains a searched base gets its exact weight.
"""

from collections.abc import Iterator
from functools import cache
from itertools import combinations, permutations, product
from typing import NamedTuple, Self

import numpy as np
import scipy

from c3nn.interpret.filter_sums import lags

# Of the largest value in a transform; what is smaller cannot be told from its rounding error.
_ROUNDING = 1e-13


class Found(NamedTuple):
    """M configurations of n sites, whose `pixels` are integers (M, n, axes).

    `ordered` sums the weight products over ordered tuples, and `layouts` counts the ordered
    orientations, so each has a factor `symmetries`: the reorderings that change nothing.
    """

    pixels: np.ndarray
    channels: np.ndarray
    ordered: np.ndarray
    layouts: np.ndarray
    symmetries: np.ndarray

    @property
    def weight(self) -> np.ndarray:
        return self.ordered / self.symmetries

    @property
    def per_orientation(self) -> np.ndarray:
        return self.ordered / self.layouts

    def take(self, which: np.ndarray) -> Self:
        return type(self)(*(field[which] for field in self))

    def leading(self, count: int | None) -> Self:
        """Those among the first `count` by weight or by weight per orientation, best first."""
        ranks = np.minimum(_ranks(self.weight), _ranks(self.per_orientation))
        order = np.argsort(ranks, kind="stable")
        return self.take(order if count is None else order[ranks[order] < count])


def single_sites(weights: np.ndarray) -> Found:
    """The configurations of one site, from which the search starts."""
    channels = np.arange(len(weights))[:, None]
    ones, pixels = np.ones(len(weights), int), np.zeros((len(weights), 1, weights.ndim - 1), int)
    return Found(pixels, channels, weights.reshape(len(weights), -1).sum(1), ones, ones)


def none_found(sites: int, axes: int) -> Found:
    pixels, counts = np.empty((0, sites, axes), int), np.empty(0, int)
    return Found(pixels, pixels[..., 0], np.empty(0), counts, counts)


def squared_sides(pixels: np.ndarray) -> np.ndarray:
    """The squared distances of pixels (..., n, axes), in the order 12, 13, ..., 23, ..."""
    first, second = np.triu_indices(pixels.shape[-2], 1)
    return _norm(pixels[..., first, :] - pixels[..., second, :])


def orientations(pixels: np.ndarray, size: int) -> np.ndarray:
    """Each rotation or reflection of `pixels` (n, axes) on the lattice that fits the filter.

    The result is (orientations, n, axes), with the first pixel at 0 and the rest in the same order.
    """
    pixels, (steps, norms) = pixels - pixels[0], _steps(size, pixels.shape[1])
    layouts = pixels[None, :1]
    for site, pixel in enumerate(pixels[1:], start=1):
        candidates = steps[norms == _norm(pixel)]
        angles = layouts @ candidates.T == (pixels[:site] @ pixel)[:, None]
        layout, step = np.nonzero(angles.all(axis=1))
        layouts = np.concatenate([layouts[layout], candidates[step, None]], axis=1)
    return layouts[(np.ptp(layouts, axis=1) < size).all(axis=1)]


def products(weights: np.ndarray, channels: np.ndarray, layouts: np.ndarray) -> np.ndarray:
    """Π_j w[k_j, a + r_j] for each layout r and each place a of its first pixel: (O, F, …)."""
    result = np.zeros((len(layouts), *weights.shape[1:]))
    for target, layout in zip(result, layouts, strict=True):
        low, high = -layout.min(axis=0), weights.shape[-1] - layout.max(axis=0)
        window = target[*map(slice, low, high, strict=True)]
        window[...] = 1
        for channel, pixel in zip(channels, layout, strict=True):
            window *= weights[channel, *map(slice, low + pixel, high + pixel, strict=True)]
    return result


def extend(weights: np.ndarray, bases: Found, keep: int | None) -> tuple[Found, float]:
    """The configurations that add one site to one of `bases`, for one filter (K, F, …).

    At least the `keep` leading ones are returned. The second result bounds the `ordered` weight
    of those that were dropped.
    """
    pool = [none_found(bases.pixels.shape[1] + 1, weights.ndim - 1)[:4]]
    floor = floor_per_orientation = 0.0
    waiting = 0
    for pixels, channels, sums, counts in _extensions(weights, bases):
        new, where = np.nonzero((sums > floor) | (sums > floor_per_orientation * counts))
        if len(new):
            with_new = np.column_stack([np.tile(channels, (len(new), 1)), new])
            pool.append((pixels[where], with_new, sums[new, where], counts[where]))
            waiting += len(new)
        if keep and waiting > 4 * keep:
            found = _distinct(pool)
            if len(found.weight) > keep:
                floor = np.sort(found.weight)[-keep - 1]
                floor_per_orientation = np.sort(found.per_orientation)[-keep - 1]
            leads = (found.ordered >= floor) | (found.per_orientation >= floor_per_orientation)
            pool, waiting = [found.take(leads)[:4]], 0
    return _distinct(pool), float(floor)


def _extensions(weights: np.ndarray, bases: Found) -> Iterator[tuple[np.ndarray, ...]]:
    """For each base: its G extended shapes, its channels, sums (K, G) and layouts (G,)."""
    size, axes = weights.shape[-1], weights.ndim - 1
    grid = (scipy.fft.next_fast_len(2 * size - 1, real=True),) * axes
    spectrum, area = scipy.fft.rfftn(weights, grid)[:, None], grid[0] ** axes
    images = (weights[:, ::-1], *(weights.swapaxes(1, axis) for axis in range(2, weights.ndim)))
    symmetric = all(np.allclose(weights, image, rtol=1e-12, atol=0) for image in images)
    steps, norms = _steps(size, axes)
    cells = np.ravel_multi_index(tuple(steps.T), grid, mode="wrap")
    by_shape: dict[bytes, list[int]] = {}
    for index, sides in enumerate(squared_sides(bases.pixels)):
        by_shape.setdefault(sides.tobytes(), []).append(index)
    for members in by_shape.values():
        layouts = orientations(bases.pixels[members[0]], size)
        layouts, copies = _up_to_symmetry(layouts) if symmetric else (layouts, [1] * len(layouts))
        layout, step = np.nonzero(_room(layouts, steps, size))
        to_steps = _norm(layouts)[..., None] + norms - 2 * layouts @ steps.T
        distances = to_steps[layout, :, step].T
        keys = np.ravel_multi_index(tuple(distances), (axes * size**2,) * len(distances))
        _, first, shape = np.unique(keys, return_index=True, return_inverse=True)
        gather = scipy.sparse.csr_array(
            (np.take(copies, layout).astype(float), (shape, layout * area + cells[step])),
            shape=(len(first), len(layouts) * area),
        )
        pixels = np.concatenate([layouts[layout[first]], steps[step[first], None]], axis=1)
        counts = gather.sum(1).astype(int)
        vertex, occupied = np.nonzero(distances[:, first] == 0)
        for channels in bases.channels[members]:
            base = scipy.fft.rfftn(products(weights, channels, layouts), grid)
            added = scipy.fft.irfftn(base.conj() * spectrum, grid)
            sums = np.array([gather @ plane.ravel() for plane in added])
            sums[sums < _ROUNDING * sums.max(1, keepdims=True)] = 0
            sums[channels[vertex], occupied] = 0
            yield pixels, channels, sums, counts


def _distinct(pool: list) -> Found:
    """Each configuration once, its sites in the order that sorts (sides, channels) first."""
    pixels, channels, ordered, layouts = (np.concatenate(part) for part in zip(*pool, strict=True))
    sites = pixels.shape[1]
    orders = np.array(list(permutations(range(sites))))
    pairs = list(combinations(range(sites), 2))
    side_index = [[pairs.index(tuple(sorted(o[[i, j]]))) for i, j in pairs] for o in orders]
    keys = np.concatenate([squared_sides(pixels)[:, side_index], channels[:, orders]], axis=2)
    least = np.ones(keys.shape[:2], bool)
    for column in np.moveaxis(keys, 2, 0):
        least &= column == column.min(1, keepdims=True, where=least, initial=2**31)
    best = least.argmax(1)
    _, once = np.unique(keys[np.arange(len(keys)), best], axis=0, return_index=True)
    rows, order = once[:, None], orders[best[once]]
    pixels = pixels[rows, order]
    return Found(
        pixels - pixels[:, :1],
        channels[rows, order],
        ordered[once],
        layouts[once],
        least[once].sum(1),
    )


def _up_to_symmetry(layouts: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """One of each set of layouts that the lattice's symmetries map onto each other, with counts.

    Those flip and reorder the axes, which are a layout's columns.
    """
    copies: dict[tuple, list[int]] = {}
    for index, layout in enumerate(layouts):
        columns = sorted(max(tuple(column), tuple(-column)) for column in layout.T)
        copies.setdefault(tuple(columns), []).append(index)
    return layouts[[same[0] for same in copies.values()]], [len(same) for same in copies.values()]


def _room(layouts: np.ndarray, steps: np.ndarray, size: int) -> np.ndarray:
    """(layouts, steps): whether the layout still fits the filter with a pixel added at the step."""
    room = np.ones((len(layouts), len(steps)), bool)
    for old, new in zip(np.moveaxis(layouts, 2, 0), steps.T, strict=True):
        room &= (new > old.max(1)[:, None] - size) & (new < old.min(1)[:, None] + size)
    return room


@cache
def _steps(size: int, axes: int) -> tuple[np.ndarray, np.ndarray]:
    """Every step from one of a filter's pixels to another, and its squared length."""
    steps = np.array([*product(lags(size), repeat=axes)])
    return steps, _norm(steps)


def _norm(pixels: np.ndarray) -> np.ndarray:
    return (pixels**2).sum(axis=-1)


def _ranks(values: np.ndarray) -> np.ndarray:
    return np.argsort(np.argsort(-values, kind="stable"))
