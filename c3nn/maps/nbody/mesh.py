"""Between particles and a periodic mesh, on a CPU. Positions are in units of the box's side."""

from itertools import pairwise

import numpy as np
from ducc0 import fft
from numba import njit
from numpy import ndarray

from c3nn.core.compiling import finite_kernel


def slab_contrasts(positions: ndarray, slabs: int, side: int) -> ndarray:
    """δ in each of `slabs` along each axis, by cloud in cell: (3 slabs, side, side)."""
    counts = np.zeros((3, slabs, side, side), np.float32)
    for axis in range(3):
        _deposit(positions, axis, True, counts[axis])
    return np.concatenate(counts) * np.float32(slabs * side**2 / len(positions)) - 1


def box_contrast(positions: ndarray, side: int) -> ndarray:
    """δ on a cube of this `side`, by cloud in cell."""
    counts = np.zeros((side,) * 3, np.float32)
    _deposit(positions, 0, False, counts)
    counts *= side**3 / len(positions)
    counts -= 1
    return counts


def pull(positions: ndarray, particles: int, side: int) -> ndarray:
    """−∇φ at each particle, for ∇²φ = δ on a mesh of this `side`, in units of their spacing.

    This is pmpp's force over 1.5 Ωm. That has no wave shorter than two spacings, so most lines of
    the transforms are zero, and are left out. The mesh is never whole: two sheets at a time stay in
    the cache, for the particles between them.
    """
    waves = np.fft.fftfreq(side, 1 / side)
    kept, half = np.flatnonzero(abs(waves) <= particles // 2), particles // 2 + 1
    places, rows, starts = _sorted_by_sheet(positions, side)
    # The first sheet comes again at the end, with no particles above it.
    sheets = [(n % side, slice(*ends)) for n, ends in enumerate(pairwise(starts))]
    pair = np.zeros((2, side, side), np.float32)
    lines = np.empty((side, side // 2 + 1), np.complex64)
    low, across = lines[:, :half], np.zeros((side, len(kept), half), np.complex64)

    for sheet, above in sheets:
        _deposit(places[above], 0, False, pair)
        fft.r2c(pair[0], (1,), out=lines)
        across[sheet] += fft.c2c(low, (0,), out=low)[kept]
        pair[0], pair[1] = pair[1], 0
    modes = fft.c2c(across, (0,), out=across, nthreads=0)[kept]

    numbers: tuple[ndarray, ...] = np.meshgrid(
        waves[kept], waves[kept], np.arange(half), indexing="ij", sparse=True
    )
    k = [(2 * np.pi / particles * each).astype(np.float32) for each in numbers]
    squares = k[0] ** 2 + k[1] ** 2 + k[2] ** 2
    squares[0, 0, 0] = np.inf
    modes *= np.complex64(1j / len(positions)) / squares

    pulls = np.empty_like(positions)
    lines[:] = 0
    for axis in range(3):
        across[:] = 0
        across[kept] = modes * (k[axis] * (2 * abs(numbers[axis]) < side))
        fft.c2c(across, (0,), forward=False, out=across, nthreads=0)
        for sheet, above in reversed(sheets):
            pair[1], low[:] = pair[0], 0
            low[kept] = across[sheet]
            fft.c2c(low, (0,), forward=False, out=low)
            fft.c2r(lines, (1,), side, forward=False, out=pair[0])
            _gather(pair, places[above], rows[above], pulls[:, axis])
    return pulls


@njit(inline="always")
def _neighbours(position: float, side: int) -> tuple[int, int, np.float32]:
    """The cells below and above a `position` from 0 to 1, and the share of the one above."""
    place = position * side
    below = int(place)
    share = np.float32(place - below)
    below = below if below < side else 0
    return below, below + 1 if below + 1 < side else 0, share


@finite_kernel
def _sorted_by_sheet(positions: ndarray, side: int) -> tuple[ndarray, ...]:
    """The particles' places and rows, sheet by sheet, and where each sheet's begin.

    A place is a position whose first axis spans two sheets alone.
    """
    starts = np.zeros(side + 2, np.int64)
    for n in range(len(positions)):
        starts[_neighbours(positions[n, 0], side)[0] + 1] += 1
    starts = np.cumsum(starts)
    free, places, rows = starts.copy(), np.empty_like(positions), np.empty(len(positions), np.int32)
    for n in range(len(positions)):
        sheet, _, share = _neighbours(positions[n, 0], side)
        at = free[sheet]
        free[sheet], rows[at] = at + 1, n
        places[at, 0] = share / 2
        places[at, 1], places[at, 2] = positions[n, 1], positions[n, 2]
    return places, rows, starts


@finite_kernel
def _deposit(positions: ndarray, first: int, sharp: bool, counts: ndarray) -> None:
    """`counts` has the particles' axes from the `first` on, along which they may be `sharp`."""
    one, second, third = np.float32(1), (first + 1) % 3, (first + 2) % 3
    for n in range(len(positions)):
        z, far, u = _neighbours(positions[n, first], counts.shape[0])
        y, up, v = _neighbours(positions[n, second], counts.shape[1])
        x, right, w = _neighbours(positions[n, third], counts.shape[2])
        for sheet, share in ((z, one if sharp else one - u), (far, one - one if sharp else u)):
            if share:
                counts[sheet, y, x] += share * (one - v) * (one - w)
                counts[sheet, y, right] += share * (one - v) * w
                counts[sheet, up, x] += share * v * (one - w)
                counts[sheet, up, right] += share * v * w


@finite_kernel
def _gather(mesh: ndarray, positions: ndarray, rows: ndarray, out: ndarray) -> None:
    one = np.float32(1)
    for n in range(len(positions)):
        z, far, u = _neighbours(positions[n, 0], mesh.shape[0])
        y, up, v = _neighbours(positions[n, 1], mesh.shape[1])
        x, right, w = _neighbours(positions[n, 2], mesh.shape[2])
        total = one - one
        for sheet, share in ((z, one - u), (far, u)):
            below = (one - w) * mesh[sheet, y, x] + w * mesh[sheet, y, right]
            above = (one - w) * mesh[sheet, up, x] + w * mesh[sheet, up, right]
            total += share * ((one - v) * below + v * above)
        out[rows[n]] = total
