"""The padded grid on which maps are transformed, and the constant matrices that go with it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Axis:
    """One axis of the grid, with P pixels, for maps with S pixels and a filter with F.

    Derivatives by the weights are kept at R lags: all F, or only those from 0 up for a mirrored
    filter, each standing for the mean over its mirror images. A spectrum has Q modes: all P, or
    along the last axis only those from 0 up.
    """

    length: int  # P
    centres: slice  # the map pixels on which the filter is centred
    cell: np.ndarray  # (F,) which lag each filter pixel belongs to
    to_spectrum: Tensor  # (Q, F) takes a filter to the spectrum that correlates with it
    to_lags: Tensor  # (R, Q) takes a cross spectrum to the correlation, which is the real part
    band: np.ndarray  # (S,) the map pixels of one band are under the same lags
    seen: Tensor  # (R, bands) float64: whether a band is ever under a lag


@dataclass(frozen=True)
class Grid:
    """Two axes, or three. A plane is a map on the grid, its corner at the origin and the rest 0."""

    axes: tuple[Axis, ...]
    mirrored: bool
    inside: Tensor  # flattened: 1 on the centres, else 0
    pixels: int  # the number of centres
    shape: tuple[int, ...]
    lags: tuple[int, ...]  # each axis's R
    reach: tuple[int, ...]  # along each axis, no centre lies at or beyond this pixel


@lru_cache(maxsize=16)
@torch.inference_mode(False)  # a cached grid may serve autograd later
def make_grid(
    sides: tuple[int, ...],
    size: int,
    margin: int,
    mirrored: bool,
    dtype: torch.dtype,
    device: torch.device,
) -> Grid:
    """The grid for maps of `sides`, with centres at least `margin` pixels from the edge."""
    axes = tuple(
        _axis(side, size, margin, mirrored, number == len(sides), dtype, device)
        for number, side in enumerate(sides, start=1)
    )
    inside = torch.zeros([axis.length for axis in axes], dtype=dtype, device=device)
    inside[*(axis.centres for axis in axes)] = 1
    return Grid(
        axes=axes,
        mirrored=mirrored,
        inside=inside.flatten(),
        pixels=math.prod(side - 2 * margin for side in sides),
        shape=tuple(inside.shape),
        lags=tuple(len(axis.to_lags) for axis in axes),
        reach=tuple(axis.centres.stop for axis in axes),
    )


def along_axes(matrices: Sequence[Tensor], values: Tensor) -> Tensor:
    """`values` with each of their last axes multiplied by one of the `matrices` (new, old).

    >>> along_axes([torch.ones(1, 2), torch.eye(3)[:2]], torch.ones(5, 2, 3)).shape
    torch.Size([5, 1, 2])
    """
    values = values @ matrices[-1].T
    for done, matrix in enumerate(matrices[-2::-1], start=1):
        flat = values.flatten(-done)
        product = matrix.expand(*flat.shape[:-2], -1, -1) @ flat  # or torch would transpose `flat`
        values = product.unflatten(-1, values.shape[-done:])
    return values


def contracted(matrices: Sequence[Tensor], values: Tensor) -> Tensor:
    """As `along_axes`, but the new axes come first, which is far faster if they are short.

    >>> contracted([torch.ones(1, 2), torch.eye(3)[:2]], torch.ones(5, 2, 3)).shape
    torch.Size([1, 2, 5])
    """
    shape = [*map(len, matrices), *values.shape[: -len(matrices)]]
    for matrix in reversed(matrices):
        values = matrix @ values.reshape(-1, matrix.shape[1]).T
    return values.view(shape)


def fast_length(at_least: int) -> int:
    """The next multiple of 4 that has no prime factor above 7."""
    length = rest = 4 * math.ceil(at_least / 4)
    for prime in (2, 3, 5, 7):
        while rest % prime == 0:
            rest //= prime
    return length if rest == 1 else fast_length(length + 4)


def _axis(
    side: int,
    size: int,
    margin: int,
    mirrored: bool,
    last: bool,
    dtype: torch.dtype,
    device: torch.device,
) -> Axis:
    half = size // 2
    # The grid wraps around, so one gap of half a filter pads both edges.
    length = fast_length(max(side + half - margin, size))
    offsets = np.arange(-half, half + 1)
    lags, cell = np.unique(abs(offsets) if mirrored else offsets, return_inverse=True)
    mean_of_images = np.eye(len(lags))[cell] / np.bincount(cell)

    modes = np.arange(length // 2 + 1 if last else length)
    waves = np.exp(2j * np.pi * np.outer(modes, offsets) / length)
    waves = waves.real if mirrored else waves
    to_lags = (waves @ mean_of_images).T / length
    if last:  # all but the two end modes stand for their negatives too
        to_lags[:, 1:-1] *= 2

    centre = np.arange(side)[:, None] - offsets
    seen = ((margin <= centre) & (centre < side - margin)) @ mean_of_images
    seen, band = np.unique(seen, axis=0, return_inverse=True)

    def place(array: np.ndarray) -> Tensor:
        kind = dtype if mirrored else dtype.to_complex()
        return torch.tensor(array, dtype=kind, device=device).contiguous()

    return Axis(
        length=length,
        centres=slice(margin, side - margin),
        cell=cell,
        to_spectrum=place(waves),
        to_lags=place(to_lags),
        band=band,
        seen=torch.tensor(seen.T, device=device),
    )
