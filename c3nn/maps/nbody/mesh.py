"""Between particles and a periodic mesh, on a CPU. Positions are in units of the box's side."""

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
    the transforms are zero, and are left out.
    """
    waves = np.fft.fftfreq(side, 1 / side)
    kept, half = np.flatnonzero(abs(waves) <= particles // 2), particles // 2 + 1
    modes = fft.r2c(box_contrast(positions, side), (2,), nthreads=0)[..., :half]
    for axis in (1, 0):
        modes = fft.c2c(modes, (axis,), nthreads=0).take(kept, axis)

    numbers: tuple[ndarray, ...] = np.meshgrid(
        waves[kept], waves[kept], np.arange(half), indexing="ij", sparse=True
    )
    k = [(2 * np.pi / particles * each).astype(np.float32) for each in numbers]
    squares = k[0] ** 2 + k[1] ** 2 + k[2] ** 2
    squares[0, 0, 0] = np.inf
    modes *= np.complex64(1j / side**3) / squares

    pulls, mesh = np.empty_like(positions), np.empty((side,) * 3, np.float32)
    across = np.empty((side, len(kept), half), np.complex64)
    whole = np.zeros((side, side, side // 2 + 1), np.complex64)
    for axis in range(3):
        across[:], whole[..., :half] = 0, 0
        across[kept] = modes * (k[axis] * (2 * abs(numbers[axis]) < side))
        whole[:, kept, :half] = fft.c2c(across, (0,), forward=False, out=across, nthreads=0)
        fft.c2c(whole[..., :half], (1,), forward=False, out=whole[..., :half], nthreads=0)
        _gather(
            fft.c2r(whole, (2,), side, forward=False, out=mesh, nthreads=0), positions, axis, pulls
        )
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
def _gather(mesh: ndarray, positions: ndarray, axis: int, out: ndarray) -> None:
    one = np.float32(1)
    for n in range(len(positions)):
        z, far, u = _neighbours(positions[n, 0], len(mesh))
        y, up, v = _neighbours(positions[n, 1], len(mesh))
        x, right, w = _neighbours(positions[n, 2], len(mesh))
        total = one - one
        for sheet, share in ((z, one - u), (far, u)):
            below = (one - w) * mesh[sheet, y, x] + w * mesh[sheet, y, right]
            above = (one - w) * mesh[sheet, up, x] + w * mesh[sheet, up, right]
            total += share * ((one - v) * below + v * above)
        out[n, axis] = total
