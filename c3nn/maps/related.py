"""Maps that share pixels: copies, turns, flips and overlapping tiles, even if each was rescaled.

Each map gives a few signatures, of the surroundings of its sharpest pixels. Two maps with one
signature are laid over each other there, and are related only if they agree wherever they overlap.
So values that agree by chance, as counts do, cost a little time and merge nothing.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import permutations, product

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.ndimage import laplace
from scipy.special import gammaln

ANCHORS, REACH = 64, 4  # signatures a map, and the pixels that each takes in on every side
MOST_MISSES = 3  # a map's failed comparisons, which keeps the time linear
LEAST_OVERLAP = 1 / 32  # of a map
LEAST_NATS = 60  # in the arrangement of the values that overlap, or they could agree by chance


def related_groups(maps: Iterable[np.ndarray], read: Callable[[int], np.ndarray]) -> np.ndarray:
    """For each of the `maps` (K, *sides), the number of one that it shares pixels with, or its own.

    `read` gives a map again by its number. The relation is followed through any chain of maps.

    >>> first, second = np.random.default_rng(0).normal(size=(2, 1, 24, 24))
    >>> maps = [first, second, 2 * first[:, ::-1] + 1]
    >>> related_groups(maps, maps.__getitem__).tolist()
    [0, 1, 0]
    """
    found = [_signatures(one) for one in maps]
    owners = np.repeat(np.arange(len(found)), [len(each) for each, _ in found])
    signatures, anchors = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(signatures, kind="stable")
    equal = (np.diff(signatures[order]) == 0) & (np.diff(owners[order]) != 0)
    first, second = order[:-1][equal], order[1:][equal]
    pairs = owners[first] * len(found) + owners[second]
    _, example, votes = np.unique(pairs, return_index=True, return_counts=True)

    sets, misses, read = DisjointSet(range(len(found))), Counter[int](), lru_cache(8)(read)
    for match in example[np.argsort(-votes, kind="stable")]:
        a, b = int(owners[first[match]]), int(owners[second[match]])
        if not sets.connected(a, b) and max(misses[a], misses[b]) < MOST_MISSES:
            if _agree(read(a), anchors[first[match]], read(b), anchors[second[match]]):
                sets.merge(a, b)
            else:
                misses.update((a, b))
    return np.array([sets[number] for number in range(len(found))])


def merged_groups(labels: np.ndarray, groups: np.ndarray, related: np.ndarray) -> np.ndarray:
    """The maps' `groups`, joined wherever they hold `related` maps, and each named after one.

    Groups that merely pair the i-th maps of the classes give way where they would chain together
    far more than the relation does: the classes are then in unrelated orders.
    """
    sets = DisjointSet(groups.tolist())
    for own, other in zip(groups.tolist(), groups[related].tolist(), strict=True):
        sets.merge(own, other)
    only_pairs = all(len(set(groups[labels == n])) == (labels == n).sum() for n in set(labels))
    if only_pairs and 2 * sets.n_subsets < len(set(related[labels == 0])):
        return related.astype(str)
    return np.array([sets[group] for group in groups.tolist()])


def _signatures(one: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Hashes that no turn, flip, offset or unit changes, and the pixels that they are about."""
    plane = max(one, key=lambda channel: len(np.unique(channel[*[slice(8)] * channel.ndim])) > 1)
    reach = min(REACH, min(plane.shape) // 6)
    if not reach:
        return np.zeros(0, np.uint64), np.zeros((0, plane.ndim), int)
    sharpness = np.nan_to_num(abs(laplace(laplace(plane))))[*[slice(reach, -reach)] * plane.ndim]
    sharpest = np.argpartition(-sharpness.ravel(), min(ANCHORS, sharpness.size - 1))[:ANCHORS]
    anchors = np.column_stack(np.unravel_index(sharpest, sharpness.shape)) + reach

    steps = np.array([*product(range(-reach, reach + 1), repeat=plane.ndim)])
    _, ring = np.unique((steps**2).sum(axis=1), return_inverse=True)
    around = plane[*(anchors[:, None] + steps).T].T.astype(float)
    sums = np.nan_to_num(around - plane[*anchors.T][:, None]) @ np.eye(ring.max() + 1)[ring]
    size = np.linalg.norm(sums, axis=1, keepdims=True)
    lit = size[:, 0] > 0
    digits = np.rint(4096 * sums[lit] / size[lit]).astype(np.int64).view(np.uint64)
    return digits @ np.uint64(1_000_003) ** np.arange(sums.shape[1], dtype=np.uint64), anchors[lit]


def _agree(a: np.ndarray, at_a: np.ndarray, b: np.ndarray, at_b: np.ndarray) -> bool:
    """Whether some turn or flip of `b`, with `at_b` laid on `at_a`, is `a` in other units."""
    axes = np.arange(len(at_b))
    for order, flipped in product(permutations(axes), product((False, True), repeat=len(axes))):
        turned = np.flip(b.transpose(0, *np.add(order, 1)), tuple(1 + axes[[*flipped]]))
        at = at_b[[*order]]
        at = np.where(flipped, np.subtract(turned.shape[1:], 1) - at, at)
        before = np.minimum(at_a, at)
        after = np.minimum(a.shape[1:] - at_a, turned.shape[1:] - at)
        x, y = (
            each[:, *map(slice, centre - before, centre + after, strict=True)]
            for each, centre in ((a, at_a), (turned, at))
        )
        near = (slice(None), *(slice(max(n - REACH, 0), n + REACH + 1) for n in before))
        if (
            x.size >= LEAST_OVERLAP * a.size
            and _nats(x[near], y[near]) >= 0
            and _nats(x, y) > LEAST_NATS
        ):
            return True
    return False


def _nats(x: np.ndarray, y: np.ndarray) -> float:
    """In the arrangement of the values of `x` (K, …), or −1 if `y` is not `x` in other units."""
    seen = np.isfinite(x + y).all(axis=0)
    if seen.sum() < 2:
        return 0
    x, y = (each[:, seen].astype(float) for each in (x, y))
    dx, dy = (each - each.mean(axis=1, keepdims=True) for each in (x, y))
    if ((dx * dy).sum(axis=1) ** 2 < (1 - 1e-6) * (dx**2).sum(axis=1) * (dy**2).sum(axis=1)).any():
        return -1
    counts = [np.unique(channel, return_counts=True)[1] for channel in x]
    return max(gammaln(n.sum() + 1) - gammaln(n + 1).sum() for n in counts).clip(min=0)
