"""The search for a filter's heaviest configurations.

A configuration is a set of sites up to congruence: its distances and its channels. Those of n
sites are found by adding every possible site to a base of n − 1, in all of the base's lattice
orientations at once. So each configuration that contains a searched base gets its exact weight.
"""

from collections.abc import Iterator
from itertools import combinations, permutations
from typing import NamedTuple, Self

import numpy as np
import scipy

from c3nn.interpret.filter_sums import lags

# Of the largest value in a transform; what is smaller cannot be told from its rounding error.
_ROUNDING = 1e-13


class Found(NamedTuple):
    """M configurations of n sites, whose pixels are the complex numbers x + iy.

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
    ones = np.ones(len(weights), int)
    return Found(0j * channels, channels, weights.sum((1, 2)), ones, ones)


def none_found(sites: int) -> Found:
    pixels, counts = np.empty((0, sites), complex), np.empty(0, int)
    return Found(pixels, pixels.real.astype(int), np.empty(0), counts, counts)


def squared_sides(pixels: np.ndarray) -> np.ndarray:
    """The squared distances of pixels (..., n), in the order 12, 13, ..., 23, ..."""
    first, second = np.triu_indices(pixels.shape[-1], 1)
    return _norm(pixels[..., first] - pixels[..., second])


def orientations(pixels: np.ndarray, size: int) -> np.ndarray:
    """Each rotation or reflection of `pixels` (n,) that lies on the lattice and fits the filter.

    The result is (orientations, n), with the first pixel at 0 and the pixels in the same order.
    """
    pixels = pixels - pixels[0]
    arm = pixels[np.argmax(_norm(pixels))]
    if arm == 0:
        return pixels[None]
    steps = _steps(size)
    shape = pixels * arm.conjugate()
    turned = np.multiply.outer(steps[_norm(steps) == _norm(arm)], [shape, shape.conj()])
    turned = turned.reshape(-1, len(pixels)) / _norm(arm)
    rounded = turned.round()
    on_lattice = np.abs(turned - rounded).max(1) < 1e-9
    distinct = dict.fromkeys(map(tuple, rounded[on_lattice & _fits(rounded, size)]))
    return np.array(list(distinct))


def products(weights: np.ndarray, channels: np.ndarray, layouts: np.ndarray) -> np.ndarray:
    """Π_j w[k_j, a + r_j] for each layout r and each place a of its first pixel: (O, F, F)."""
    size = weights.shape[-1]
    product = np.zeros((len(layouts), size, size))
    for target, layout in zip(product, layouts, strict=True):
        ys, xs = layout.imag.astype(int), layout.real.astype(int)
        top, bottom, left, right = -ys.min(), size - ys.max(), -xs.min(), size - xs.max()
        window = target[top:bottom, left:right]
        window[...] = 1
        for channel, y, x in zip(channels, ys, xs, strict=True):
            window *= weights[channel, top + y : bottom + y, left + x : right + x]
    return product


def extend(weights: np.ndarray, bases: Found, keep: int | None) -> tuple[Found, float]:
    """The configurations that add one site to one of `bases`, for one filter (K, F, F).

    At least the `keep` leading ones are returned. The second result bounds the `ordered` weight
    of those that were dropped.
    """
    pool = [none_found(bases.pixels.shape[1] + 1)[:4]]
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
    """For each base: its G extended shapes (G, n), its channels, sums (K, G) and layouts (G,)."""
    size = weights.shape[-1]
    grid = scipy.fft.next_fast_len(2 * size - 1, real=True)
    spectrum = scipy.fft.rfft2(weights, (grid, grid))[:, None]
    images = (weights[:, ::-1], weights.swapaxes(1, 2))
    symmetric = all(np.allclose(weights, image, rtol=1e-12, atol=0) for image in images)
    steps = _steps(size)
    cells = (steps.imag.astype(int) % grid) * grid + steps.real.astype(int) % grid

    by_shape: dict[bytes, list[int]] = {}
    for index, sides in enumerate(squared_sides(bases.pixels)):
        by_shape.setdefault(sides.tobytes(), []).append(index)
    for members in by_shape.values():
        layouts = orientations(bases.pixels[members[0]], size)
        layouts, copies = _up_to_symmetry(layouts) if symmetric else (layouts, [1] * len(layouts))
        layout, step = np.nonzero(_room(layouts, steps, size))
        distances = _norm(layouts[layout].T - steps[step])
        keys = np.ravel_multi_index(tuple(distances), (2 * size**2,) * len(distances))
        _, first, shape = np.unique(keys, return_index=True, return_inverse=True)
        gather = scipy.sparse.csr_array(
            (np.take(copies, layout).astype(float), (shape, layout * grid**2 + cells[step])),
            shape=(len(first), len(layouts) * grid**2),
        )
        pixels = np.column_stack([layouts[layout[first]], steps[step[first]]])
        counts = gather.sum(1).astype(int)
        vertex, occupied = np.nonzero(distances[:, first] == 0)
        for channels in bases.channels[members]:
            base = scipy.fft.rfft2(products(weights, channels, layouts), (grid, grid))
            added = scipy.fft.irfft2(base.conj() * spectrum, (grid, grid))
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
    """One of each set of layouts that the square's symmetries map onto each other, with counts."""
    images = np.multiply.outer([1, 1j, -1, -1j], [layouts, layouts.conj()]).reshape(
        8, *layouts.shape
    )
    copies: dict[frozenset, list[int]] = {}
    for index, orbit in enumerate(images.swapaxes(0, 1).tolist()):
        copies.setdefault(frozenset(map(tuple, orbit)), []).append(index)
    return layouts[[same[0] for same in copies.values()]], [len(same) for same in copies.values()]


def _room(layouts: np.ndarray, steps: np.ndarray, size: int) -> np.ndarray:
    """(layouts, steps): whether the layout still fits the filter with a pixel added at the step."""
    room = np.ones((len(layouts), len(steps)), bool)
    for old, new in ((layouts.real, steps.real), (layouts.imag, steps.imag)):
        room &= (new > old.max(1)[:, None] - size) & (new < old.min(1)[:, None] + size)
    return room


def _fits(layouts: np.ndarray, size: int) -> np.ndarray:
    return (np.ptp(layouts.real, axis=-1) < size) & (np.ptp(layouts.imag, axis=-1) < size)


def _steps(size: int) -> np.ndarray:
    return np.add.outer(1j * lags(size), lags(size)).ravel()


def _norm(pixels: np.ndarray) -> np.ndarray:
    return (pixels.real**2 + pixels.imag**2).astype(int)


def _ranks(values: np.ndarray) -> np.ndarray:
    return np.argsort(np.argsort(-values, kind="stable"))
