"""Transforms, and the products of spectra."""

from collections.abc import Iterator

import numpy as np
import torch
from ducc0 import fft
from numba import njit
from numpy import ndarray
from torch import Tensor

from c3nn.core import torch_loops
from c3nn.core.compiling import finite_kernel
from c3nn.core.numba_loops.runs import BLOCK, clear, flat
from c3nn.core.torch_loops import pairs_of

TRANSFORMED_BYTES = 2**22
# On Intel's processors torch's MKL goes forward in half of ducc0's time, unless planes are small.
BY_MKL = torch.backends.mkl.is_available() and "Intel" in torch.cpu.get_capabilities()["cpu_name"]
MKL_SIDE = 64
CROSSED = 512  # modes in one run


def room_for_spectra(shape: tuple[int, ...], units: Tensor | ndarray) -> ndarray:
    kind = np.result_type(np.asarray(units), np.complex64)
    return np.empty((*shape[:-1], shape[-1] // 2 + 1), kind)


def transform(planes: ndarray, reach: tuple[int, ...], out: ndarray | None = None) -> ndarray:
    within = tuple(map(slice, reach[:-1]))
    if BY_MKL and min(planes.shape[3:]) >= MKL_SIDE:
        for axis, end in enumerate(reach[:-1], start=3):
            planes[*[slice(None)] * axis, end:] = 0
        given = None if out is None else torch.from_numpy(out)
        return torch_loops.transform(torch.from_numpy(planes), reach, given).contiguous().numpy()
    spectra = room_for_spectra(planes.shape, planes) if out is None else out
    for source, target in _batches(planes, spectra):
        fft.r2c(source[:, *within], (-1,), out=target[:, *within])
        for axis in range(len(within), 0, -1):  # lines of zeros are left out
            part = target[:, *within[: axis - 1]]
            target[:, *within[: axis - 1], reach[axis - 1] :] = 0
            fft.c2c(part, (axis,), out=part)
    return spectra


def transform_back(spectra: ndarray, reach: tuple[int, ...]) -> ndarray:
    width = 2 * spectra.shape[-1] - 2
    planes = np.empty((*spectra.shape[:-1], width), spectra.real.dtype)
    within = tuple(map(slice, reach[:-1]))
    for source, target in _batches(spectra, planes):
        for axis in range(1, len(reach)):
            part = source[:, *within[: axis - 1]]
            fft.c2c(part, (axis,), forward=False, out=part)
        fft.c2r(source[:, *within], (-1,), width, forward=False, out=target[:, *within])
        if len(reach) > 2:  # `expand` runs over whole sheets
            target[:, : reach[0], reach[1] :] = 0
    return planes


def _batches(*arrays: ndarray) -> Iterator[list[ndarray]]:
    """A few planes of each array at a time, which stay in cache from one axis to the next."""
    stacks = [each.reshape(-1, *each.shape[3:]) for each in arrays]
    step = max(1, TRANSFORMED_BYTES // stacks[0][0].nbytes)
    for start in range(0, len(stacks[0]), step):
        yield [each[start : start + step] for each in stacks]


def mix(filters: list[Tensor], spectra: ndarray) -> ndarray:
    mixed = np.empty((*spectra.shape[:2], len(filters[0]), *spectra.shape[3:]), spectra.dtype)
    for weights, source, target in zip(filters, flat(spectra), flat(mixed), strict=True):
        _mix(flat(weights.numpy(), 2), source, target)
    return mixed


@finite_kernel
def _mix(filters: ndarray, spectra: ndarray, mixed: ndarray) -> None:
    count, channels, modes = spectra.shape
    for start in range(0, modes, BLOCK):
        for a, d in np.ndindex(len(filters), count):
            total, w, s = mixed[d, a, start : start + BLOCK], filters[a], spectra[d]
            clear(total)
            for k in range(0, channels - 1, 2):  # two at once, since the stores take the time
                u, v, x, y = w[k, start:], w[k + 1, start:], s[k, start:], s[k + 1, start:]
                for q in range(len(total)):
                    total[q] += u[q] * x[q] + v[q] * y[q]
            u, x = w[-1, start:], s[-1, start:]
            for q in range(len(total) * (channels % 2)):
                total[q] += u[q] * x[q]


def cross(moments: ndarray, powers: ndarray, a: int, rows: range) -> Tensor:
    planes, count, channels, _, *modes = powers.shape
    real = powers.real.dtype
    products = np.empty((count, len(pairs_of(planes)), channels, len(rows), *modes), real)
    left, right = (flat(each, 4).view(real) for each in (moments, powers))
    _cross(left, right, a, rows.start, flat(products))
    return torch.from_numpy(products)


@finite_kernel
def _cross(moments: ndarray, powers: ndarray, a: int, first_row: int, products: ndarray) -> None:
    planes, count, channels = powers.shape[:3]
    # Complex numbers vectorise badly, so each block is taken apart once for all of its pairs.
    left = np.empty((planes, 4, CROSSED), products.dtype)
    right = np.empty((4, CROSSED), products.dtype)
    for d in range(count):
        for start in range(0, products.shape[3], CROSSED):
            size, pair = min(CROSSED, products.shape[3] - start), 0
            for m in range(planes):
                _split(moments[m, d, a], first_row, start, size, left[m])
            for n in range(planes):
                for k in range(channels):
                    _split(powers[n, d, k], first_row, start, size, right)
                    for m in range(planes - n):
                        target = products[d, pair + m, k, start:]
                        for q in range(size):
                            target[q] = (
                                left[m, 0, q] * right[0, q]
                                + left[m, 1, q] * right[1, q]
                                + left[m, 2, q] * right[2, q]
                                + left[m, 3, q] * right[3, q]
                            )
                pair += planes - n


@finite_kernel
def _split(spectrum: ndarray, first_row: int, start: int, size: int, parts: ndarray) -> None:
    """The real and imaginary parts of `size` modes from `start` on, then of those of row −q."""
    width, done = spectrum.shape[1] // 2, 0
    up = spectrum.reshape(-1)[2 * (first_row * width + start) :]
    _take_apart(up, parts[0, :size], parts[1])
    while done < size:
        row, column = first_row + (start + done) // width, (start + done) % width
        run = min(width - column, size - done)
        down = spectrum[len(spectrum) - row if row else 0, 2 * column :]
        _take_apart(down, parts[2, done : done + run], parts[3, done:])
        done += run


@njit(inline="always")
def _take_apart(numbers: ndarray, real: ndarray, imaginary: ndarray) -> None:
    for q in range(len(real)):
        real[q], imaginary[q] = numbers[2 * q], numbers[2 * q + 1]


def add_cross(total: ndarray | None, left: ndarray, right: ndarray, real: bool) -> ndarray:
    if total is None:
        shape = (len(left), left.shape[2], *right.shape[2:])
        total = np.zeros(shape, left.real.dtype if real else left.dtype)
    (_add_real_cross if real else _add_cross)(flat(total), flat(left), flat(right))
    return total


@finite_kernel
def _add_cross(total: ndarray, left: ndarray, right: ndarray) -> None:
    for n, a, k in np.ndindex(total.shape[:3]):
        for d in range(left.shape[1]):
            for q in range(total.shape[3]):
                total[n, a, k, q] += left[n, d, a, q].conjugate() * right[n, d, k, q]


@finite_kernel
def _add_real_cross(total: ndarray, left: ndarray, right: ndarray) -> None:
    for n, a, k in np.ndindex(total.shape[:3]):
        for d in range(left.shape[1]):
            for q in range(total.shape[3]):
                total[n, a, k, q] += (left[n, d, a, q].conjugate() * right[n, d, k, q]).real
