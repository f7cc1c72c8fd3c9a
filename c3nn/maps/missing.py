"""Missing pixels that are not NaN: fill values, and sentinels such as −9999."""

import numpy as np
from scipy.ndimage import binary_dilation, convolve1d

from c3nn.maps.mapset import Maps

SENTINELS = np.array([99, 99.9, 999, 999.9, 9999, 99999, 999999, 32767, 32768, 65535], "f4")
# A gap in a plane's values ends them if it is this many times the span of those before it. Tall
# peaks are real, so far more is asked above the rest than below.
GAP_BELOW, GAP_ABOVE, GAP_TO_SENTINEL = 100, 1e4, 2
FEWEST_VALUES, PILE_UP = 16, 10  # a fill value is this many times as common as those beside it


def missing(plane: np.ndarray) -> np.ndarray:
    """The values that mark missing pixels in one channel of a map or sky.

    >>> plane = np.random.default_rng(0).normal(size=(20, 20)).astype("f4")
    >>> plane[:3], plane[9, 9] = 0, -9999
    >>> missing(plane).tolist()
    [-9999.0, 0.0]
    """
    values, counts = np.unique(plane[np.isfinite(plane)], return_counts=True)
    if len(values) < 3:
        return values[:0]
    # A field that is mostly one value, such as stars' mass, may have a single tall peak.
    sparse = counts[: max(len(values) * 3 // 4, 2)].max() > counts.sum() / 2 and values[0] >= 0
    above = np.inf if sparse and values[-1] < 1e19 else GAP_ABOVE
    low, high = _beyond(values, GAP_BELOW), _beyond(-values[::-1], above)
    real = slice(low, len(values) - high)
    return np.r_[values[:low], _fill(plane, values[real], counts[real]), values[real.stop :]]


def _beyond(rising: np.ndarray, ratio: float) -> int:
    """How many of the lowest values are cut off from the others by a gap."""
    values, third = rising.astype(float), len(rising) // 3
    core = values[-third - 1] if third > 2 else values[-1]  # the far end may be missing too
    gaps, spans = np.diff(values[: third + 1]), core - values[1 : third + 1]
    wide = gaps > GAP_TO_SENTINEL * spans
    (candidates,) = np.nonzero(wide)
    cut = np.isin(abs(rising[candidates]), SENTINELS) | (gaps[wide] > ratio * spans[wide])
    return int(candidates[cut].max(initial=-1)) + 1


def _fill(plane: np.ndarray, values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The value, if any, that piles up in a field that is otherwise continuous."""
    if len(values) < FEWEST_VALUES or counts.max() < PILE_UP:
        return values[:0]
    beside = np.r_[np.ones(8), 0, np.ones(8)]
    usual = convolve1d(counts.astype(float), beside, mode="constant")
    usual /= convolve1d(np.ones(len(counts)), beside, mode="constant")
    if len(piles := np.flatnonzero(counts >= PILE_UP * usual)) != 1:
        return values[:0]
    top = int(piles[0])
    if 0 < top < len(values) - 1:
        return values[top : top + 1]
    if plane.ndim < 2:
        return values[:0]
    if top == 0 and values[:2].tolist() == [0, 1] and counts[1:].argmax() == 0:
        return values[:0]  # sparse counts, whose voids are empty
    # The least or greatest value may be real, as in voids or at saturation. But then the field
    # comes near it all around, whereas holes are solid and border on any value.
    filled, others = plane == values[top], np.delete(counts, top)
    solid = (filled[..., 1:] & filled[..., :-1]).sum() / counts[top] - filled.mean()
    rim = plane[binary_dilation(filled) & ~filled & np.isfinite(plane)]
    half = np.delete(values, top)[others.cumsum().searchsorted(others.sum() / 2)]
    apart = abs(values[top] - values[1 if top == 0 else -2]) > 0.6 * abs(half - values[top])
    ordinary = rim.size > 0 and abs(np.mean(rim > half) - 0.5) < 0.35
    holes = (
        (apart or (ordinary and filled.mean() < 0.4))
        if solid > 0.3
        else apart and filled.mean() < 0.15
    )
    return values[top : top + int(holes)]


class Unfilled:
    """`maps` with NaN for the `fills` {(map, channel): values} that `missing` found in them."""

    def __init__(self, maps: Maps, fills: dict[tuple[int, int], np.ndarray]) -> None:
        self.maps, self.fills, self.shape = maps, fills, maps.shape

    def __getitem__(self, indices: np.ndarray, /) -> np.ndarray:
        maps = np.array(self.maps[indices], np.float32)
        for index, one in zip(indices, maps, strict=True):
            for channel, plane in enumerate(one):
                plane[np.isin(plane, self.fills.get((index, channel), ()))] = np.nan
        return maps
