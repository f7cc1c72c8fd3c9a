"""The padded grid on which maps are transformed, and the constant matrices that go with it."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Axis:
    """One axis of the grid, with P pixels, for maps with S pixels and a filter with F.

    The Jacobian is kept at R lags: all F, or only those from 0 up for a mirrored filter, each
    standing for the mean over its mirror images.
    """

    length: int  # P
    centres: slice  # the map pixels on which the filter is centred
    lags: Tensor  # (R,)
    cell: np.ndarray  # (F,) which lag each filter pixel belongs to
    waves: Tensor  # (P, F) takes a filter to the spectrum that correlates with it
    cosines: Tensor  # (P/2 + 1, R) takes an even spectrum back to the lags
    band: np.ndarray  # (S,) the map pixels of one band are under the same lags
    seen: Tensor  # (bands, R) float64: whether a band is ever under a lag


@dataclass(frozen=True)
class Grid:
    """Both axes. A plane is a map on the grid, its corner at the origin and the rest zero."""

    y: Axis
    x: Axis
    mirrored: bool
    inside: Tensor  # (Py Px,) 1 on the centres, else 0
    pixels: int  # the number of centres

    @property
    def shape(self) -> tuple[int, int]:
        return self.y.length, self.x.length


@lru_cache(maxsize=16)
@torch.inference_mode(False)  # a cached grid may serve autograd later
def make_grid(
    sides: tuple[int, int],
    size: int,
    margin: int,
    mirrored: bool,
    dtype: torch.dtype,
    device: torch.device,
) -> Grid:
    """The grid for maps of `sides`, with centres at least `margin` pixels from the edge."""
    y, x = (_axis(side, size, margin, mirrored, dtype, device) for side in sides)
    inside = torch.zeros(y.length, x.length, dtype=dtype, device=device)
    inside[y.centres, x.centres] = 1
    pixels = (sides[0] - 2 * margin) * (sides[1] - 2 * margin)
    return Grid(y, x, mirrored, inside.flatten(), pixels)


def fast_length(at_least: int) -> int:
    """The next multiple of 4 that has no prime factor above 7."""
    length = rest = 4 * math.ceil(at_least / 4)
    for prime in (2, 3, 5, 7):
        while rest % prime == 0:
            rest //= prime
    return length if rest == 1 else fast_length(length + 4)


def _axis(
    side: int, size: int, margin: int, mirrored: bool, dtype: torch.dtype, device: torch.device
) -> Axis:
    half = size // 2
    # The grid wraps around, so one gap of half a filter pads both edges.
    length = fast_length(max(side + half - margin, size))
    offsets = np.arange(-half, half + 1)
    lags, cell = np.unique(abs(offsets) if mirrored else offsets, return_inverse=True)
    mean_of_images = np.eye(len(lags))[cell] / np.bincount(cell)

    waves = np.exp(2j * np.pi * np.outer(np.arange(length), offsets) / length)
    cosines = waves.real[: length // 2 + 1] @ mean_of_images / length
    cosines[[0, -1]] /= 2  # these two frequencies are their own negatives
    centre = np.arange(side)[:, None] - offsets
    seen = ((margin <= centre) & (centre < side - margin)) @ mean_of_images
    seen, band = np.unique(seen, axis=0, return_inverse=True)

    def place(array: np.ndarray) -> Tensor:
        kind = dtype.to_complex() if np.iscomplexobj(array) else dtype
        return torch.tensor(array, dtype=kind, device=device)

    return Axis(
        length=length,
        centres=slice(margin, side - margin),
        lags=torch.tensor(lags, device=device),
        cell=cell,
        waves=place(waves.real if mirrored else waves),
        cosines=place(cosines),
        band=band,
        seen=torch.tensor(seen, device=device),
    )
