"""What is done to every map before a model sees it, in training and ever after."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import fft

from c3nn.maps.mapset import Maps

# Maps are periodic if the squared step across their edge is below this many of those within.
SEAMLESS = 1.5


@dataclass(frozen=True)
class Conditioning:
    """Take `offset` off each channel, and remove the waves shorter than `shortest` pixels.

    The waves are Fourier modes if the maps are `periodic`, and else those of the maps reflected in
    their edges. Holes are filled with the map's mean for the cut, and stay masked.

    >>> stripes = np.tile(np.float32([5, 7]), (1, 1, 2, 2))
    >>> Conditioning((1.0,), shortest=3, periodic=True).apply(stripes)[np.array([0])][0, 0, 0]
    array([5., 5., 5., 5.], dtype=float32)
    """

    offset: tuple[float, ...] = ()
    shortest: float | None = None
    periodic: bool = False

    def apply(self, maps: Maps) -> Maps:
        """`maps`, conditioned as they are read."""
        return _Conditioned(maps, self) if self.offset or self.shortest else maps


class _Conditioned:
    def __init__(self, maps: Maps, how: Conditioning) -> None:
        self.maps, self.how, self.shape = maps, how, maps.shape
        self.axes = tuple(range(2, len(maps.shape)))
        self.offset = np.array(how.offset or [0], "f4").reshape(-1, *[1] * len(self.axes))

    def __getitem__(self, indices: np.ndarray, /) -> np.ndarray:
        maps = np.asarray(self.maps[indices], np.float32) - self.offset
        if not self.how.shortest:
            return maps
        holes, axes, periodic = np.isnan(maps), self.axes, self.how.periodic
        mean = np.ma.array(maps, mask=holes).mean(axes, float, keepdims=True).filled(0)
        waves = [fft.fftfreq(n) if periodic else np.arange(n) / (2 * n) for n in self.shape[2:]]
        kept = reduce(np.add.outer, [each**2 for each in waves]) <= self.how.shortest**-2
        there, back = (fft.fftn, fft.ifftn) if periodic else (fft.dctn, fft.idctn)
        cut = back(kept * there(np.where(holes, 0, maps - mean), axes=axes), axes=axes).real
        return np.where(holes, np.nan, cut + mean).astype(np.float32)


def are_periodic(maps: np.ndarray) -> bool:
    """Whether `maps` (D, K, *sides) join up across their edges in every channel. Noise does."""
    for axis in range(2, maps.ndim):
        last, first, second = (maps.take(i, axis, mode="wrap").astype(float) for i in (-1, 0, 1))
        across, within = (
            np.nansum((first - other).swapaxes(0, 1).reshape(maps.shape[1], -1) ** 2, axis=1)
            for other in (last, second)
        )
        if (across > SEAMLESS * within).any() or np.isnan(first - last).mean() > 0.5:
            return False
    return True


def rounding_variance(maps: np.ndarray) -> np.ndarray:
    """For each channel of float32 `maps` (D, K, *sides), the variance that storing it has added.

    That is from a float's last bit, in half or single precision, or from a grid of values, such
    as the int16 of a store. A coarse grid is no rounding: the values are counts.
    """
    variance = np.zeros(maps.shape[1])
    for one in maps:
        for channel, plane in enumerate(one):
            values = plane[np.isfinite(plane)][: 2**16]
            if len(gaps := np.diff(np.unique(values))):
                with np.errstate(over="ignore"):
                    half = (values.astype(np.float16) == values).all() and (values % 1).any()
                rms = np.sqrt(np.mean(np.square(values, dtype=float)))
                last_bit = float(np.finfo(np.float16 if half else np.float32).eps) * rms
                grid = float(gaps.min()) if gaps.min() < values.std(dtype=float) / 30 else 0
                variance[channel] = max(variance[channel], max(last_bit, grid) ** 2 / 12)
    return variance
