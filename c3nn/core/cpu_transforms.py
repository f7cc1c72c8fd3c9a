"""The transforms of `torch_loops` for a CPU, which skip the rows of padding."""

from functools import partial

import numpy as np
from numpy import ndarray

try:
    from ducc0 import fft
except ImportError:  # the core also runs, more slowly, with nothing but torch, numpy and numba
    _along_x, _back_along_x = np.fft.rfft, partial(np.fft.irfft, norm="forward")
    _along_y = partial(np.fft.fft, axis=-2)
    _back_along_y = partial(np.fft.ifft, axis=-2, norm="forward")
else:
    _along_x, _along_y = partial(fft.r2c, axes=(-1,)), partial(fft.c2c, axes=(-2,))
    _back_along_y = partial(_along_y, forward=False)

    def _back_along_x(spectra: ndarray, out: ndarray) -> ndarray:  # type: ignore[misc]
        return fft.c2r(spectra, (-1,), out.shape[-1], forward=False, out=out)


def transform(planes: ndarray, rows: int) -> ndarray:
    shape = (*planes.shape[:-1], planes.shape[-1] // 2 + 1)
    spectra = np.empty(shape, np.result_type(planes, np.complex64))
    _along_x(planes[..., :rows, :], out=spectra[..., :rows, :])
    spectra[..., rows:, :] = 0
    return _along_y(spectra, out=spectra)


def transform_back(spectra: ndarray, rows: int) -> ndarray:
    planes = np.empty((*spectra.shape[:-1], 2 * spectra.shape[-1] - 2), spectra.real.dtype)
    _back_along_y(spectra, out=spectra)
    _back_along_x(spectra[..., :rows, :], out=planes[..., :rows, :])
    return planes
