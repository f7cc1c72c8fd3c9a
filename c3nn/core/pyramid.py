"""Maps of any dimension, split into a few isotropic bands at each of several resolutions.

B is the binomial blur (¼, ½, ¼) along each axis. A level has up to three planes for each channel,
x − Bx, Bx − B³x and B³x, and every second pixel of B³x is the next level's x.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

BLURS = (0, 1, 3)  # how often B is applied to give each smoothing of a level
WHOLE = 1 - 1e-5  # the share of a blur that falls on seen pixels, for a pixel to be used
_ALL = (slice(None), slice(None))  # maps and channels


class Planes(NamedTuple):
    """One level: `values` (D, depth × K, pixels), of mean 0, and 0 off the `used` pixels."""

    values: Tensor
    used: Tensor  # how many, (D or 1, 1, 1)


def smoothings(maps: Tensor) -> Iterator[list[Tensor]]:
    """Level after level, x, Bx and B³x of `maps` (D, K, *sides), which are 0 beyond their edge."""
    axes = range(2, maps.ndim)
    while True:
        level, sides = [maps], maps.shape[2:]
        blurred = pad(maps, [BLURS[-1]] * 2 * len(axes))
        for before, after in pairwise(BLURS):
            for axis in [*axes] * 2 * (after - before):
                length = blurred.shape[axis] - 1
                blurred = blurred.narrow(axis, 0, length).lerp(blurred.narrow(axis, 1, length), 0.5)
            margin = BLURS[-1] - after
            level.append(blurred[_ALL + tuple(slice(margin, margin + side) for side in sides)])
        yield level
        maps = level[-1][_ALL + (slice(None, None, 2),) * len(axes)]


def usable(coverage: Sequence[Tensor], depth: int) -> Tensor:
    """The pixels at which a level of `depth` is measured, from the `smoothings` of the seen pixels.

    A difference of blurs is large wherever an edge or a hole cuts into it, and such patchy variance
    would pass for kurtosis. A single smoothing only needs half of its pixels.
    """
    return coverage[depth - 1] > (WHOLE if depth > 1 else 0.5)


def pixel_weights(seen: Tensor, depths: Sequence[int]) -> list[Tensor]:
    """At each level of `seen` (D or 1, 1, *sides): 1 over a `usable` pixel's seen share, or 0."""
    return [
        (usable(coverage, depth) / coverage[depth - 1].clamp(min=0.5)).flatten(2)
        for depth, coverage in zip(depths, smoothings(seen), strict=False)
    ]


def pyramid(maps: Tensor, weights: list[Tensor], depths: Sequence[int]) -> Iterator[Planes]:
    """The levels of `maps` (D, K, *sides), which are 0 in the holes that gave the `weights`.

    A level of depth d has d planes for each channel, the finest first, which add up to its x.

    >>> weights = pixel_weights(torch.ones(1, 1, 20, 20), [3, 1])
    >>> [each.values.shape[1:] for each in pyramid(torch.randn(5, 2, 20, 20), weights, [3, 1])]
    [torch.Size([6, 400]), torch.Size([2, 100])]
    """
    for depth, weight, level in zip(depths, weights, smoothings(maps), strict=False):
        values = maps.new_empty(len(maps), depth, *level[0].shape[1:])
        for band in range(depth - 1):
            torch.sub(level[band], level[band + 1], out=values[:, band])
        values[:, -1] = level[depth - 1]
        values, used = values.flatten(3).flatten(1, 2).mul_(weight), weight.sign()
        count = used.sum(dim=2, keepdim=True)
        values.addcmul_(values.sum(dim=2, keepdim=True) / count.clamp(min=1), used, value=-1)
        yield Planes(values, count)


def profile(level: int, smoothing: int) -> np.ndarray:
    """Along one axis and in the map's pixels, the kernel of a level's x, Bx or B³x (0, 1 or 2).

    >>> profile(0, 1).tolist()
    [0.25, 0.5, 0.25]
    """
    kernel = np.ones(1)
    for below, blurs in enumerate([BLURS[-1]] * level + [BLURS[smoothing]]):
        pair = np.r_[0.5, np.zeros(2**below - 1), 0.5]
        for _ in range(2 * blurs):
            kernel = np.convolve(kernel, pair)
    return kernel


def width(level: int, smoothing: int) -> float:
    """The σ of that `profile`, in pixels."""
    kernel = profile(level, smoothing)
    return float(kernel @ (np.arange(len(kernel)) - len(kernel) // 2) ** 2) ** 0.5


def band_kernels(level: int, depth: int, size: int, dimensions: int) -> np.ndarray:
    """The filters that give a level's bands, cut to `size` pixels a side: (depth, size, …)."""
    kernels = np.zeros((depth + 1, *[size] * dimensions))
    for smoothing in range(depth):
        wide = np.pad(profile(level, smoothing), size // 2)
        line = wide[(len(wide) - size) // 2 :][:size]
        kernels[smoothing] = np.prod(np.meshgrid(*[line] * dimensions), axis=0)
    return -np.diff(kernels, axis=0)
