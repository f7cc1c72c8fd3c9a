"""Which slab of which box stands at each distance, and how a patch of sky sees it.

Distances are comoving, in Mpc/h. The layout is the same in every cosmology, so that two runs from
one white noise differ by their physics alone.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from c3nn.core.compiling import finite_kernel
from c3nn.maps import born
from c3nn.maps.cosmology import HUBBLE_DISTANCE, Cosmology

SLABS = 4  # along each axis of a box
START = 0.1  # the scale factor at which second-order perturbation theory hands over to gravity
FARTHEST = 6800  # z = 9 in the fiducial cosmology
EARLIEST = 0.3  # the scale factor of the first snapshot. Lenses beyond it are nearly linear.
_REDSHIFTS = np.expm1(np.linspace(0, np.log(31), 4000))


class Box(NamedTuple):
    """One of a simulation's boxes, and the lens planes that it supplies."""

    side: float
    distances: ndarray  # (planes,) of their middles
    snapshots: ndarray  # (planes,) which snapshot each is cut from, the earliest being 0
    snapshot_distances: ndarray  # at which the light cone has each snapshot's age
    early_steps: int  # up to the first snapshot

    @property
    def thickness(self) -> float:
        return self.side / SLABS

    def times(self, cosmology: Cosmology) -> ndarray:
        """The scale factors at which the steps end."""
        seen = 1 / (1 + redshift(cosmology, self.snapshot_distances))
        return np.r_[np.linspace(START, seen[0], self.early_steps + 1)[1:], seen[1:]]


def lay_out(sides: Sequence[float], field: float, steps: int) -> list[Box]:
    """Each box serves until a patch of `field` radians is as wide as it, and the last to the end.

    Near lenses need resolution, and far ones volume. `steps` would span all of time.
    """
    boxes, near, fiducial = [], 0.0, Cosmology()
    for side in sides:
        far, thickness = (
            FARTHEST if side == sides[-1] else min(side / field, FARTHEST),
            side / SLABS,
        )
        distances = near + thickness * (np.arange(max(round((far - near) / thickness), 1)) + 0.5)
        ages = np.maximum(1 / (1 + redshift(fiducial, distances)), EARLIEST)
        edges = np.linspace(ages[-1], ages[0], int(np.ptp(ages) * steps) + 2)
        middles = (edges[1:] + edges[:-1]) / 2
        snapshots, early = np.digitize(ages, edges[1:-1]), int((middles[0] - START) * steps) + 1
        boxes.append(Box(side, distances, snapshots, distance(fiducial, 1 / middles - 1), early))
        near = distances[-1] + thickness / 2
    return boxes


def distance(cosmology: Cosmology, z: ndarray) -> ndarray:
    return HUBBLE_DISTANCE * born.distance(born.background(cosmology), z)


def redshift(cosmology: Cosmology, distances: ndarray) -> ndarray:
    return np.interp(distances, distance(cosmology, _REDSHIFTS), _REDSHIFTS)


def wavenumbers(side: int) -> ndarray:
    """Of the real transform of a slab, in units of the box's lowest."""
    return np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side)) * side


def cloud_window(side: int) -> ndarray:
    """By which cloud in cell, or linear interpolation, multiplies those modes."""
    return (np.sinc(np.fft.fftfreq(side))[:, None] * np.sinc(np.fft.rfftfreq(side))) ** 2


@finite_kernel
def add_plane(
    kappa: ndarray, weights: ndarray, slabs: ndarray, cells: float, draws: ndarray
) -> None:
    """Add `weights` (K,) times a periodic slab to each patch of `kappa` (patches, K, side, side).

    A pixel is so many `cells` wide. A patch's four `draws`, from 0 to 1, choose one of the
    `slabs`, turn it, and shift it along each axis.
    """
    side, length = kappa.shape[2], slabs.shape[1]
    cell, share = np.empty((4, side), np.uint32), np.empty((2, side), np.float32)
    row = np.empty(side, np.float32)
    for patch in np.argsort(draws[:, 0]):  # slab by slab, so that each stays in the cache
        choice, turn, down, across = draws[patch]
        slab = slabs[int(choice * len(slabs))]
        cos, sin = cells * np.cos(2 * np.pi * turn), cells * np.sin(2 * np.pi * turn)
        for y in range(side):
            # Where each pixel falls is found first, in loops that vectorise.
            starts = (down * length + cos * y, sin), (across * length - sin * y, cos)
            for axis, (start, step) in enumerate(starts):
                for x in range(side):
                    place = start + step * x
                    place -= length * np.floor(place / length)
                    below = min(np.int32(place), length - 1)
                    share[axis, x], cell[axis, x] = place - below, below
                    cell[axis + 2, x] = below + 1 if below + 1 < length else 0
            for x in range(side):
                i, j, under, right = cell[0, x], cell[1, x], cell[2, x], cell[3, x]
                upper = slab[i, j] + share[1, x] * (slab[i, right] - slab[i, j])
                lower = slab[under, j] + share[1, x] * (slab[under, right] - slab[under, j])
                row[x] = upper + share[0, x] * (lower - upper)
            for k in range(len(weights)):
                for x in range(side):
                    kappa[patch, k, y, x] += weights[k] * row[x]
