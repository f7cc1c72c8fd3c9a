"""The auto and cross power of maps of any dimension, in bands of wavenumber."""

from functools import reduce

import numpy as np
import torch
from torch import Tensor

TAPER = 0.1  # the share of a side, at each of its ends, over which a map fades to 0


class Modes:
    """The Fourier modes of maps with these `sides`, from the longest wave to the shortest.

    Maps that are not `periodic` are tapered, or the step at their edge would hide their small
    scales. `wavenumbers` are in cycles per pixel, and leave out 0.
    """

    def __init__(self, sides: tuple[int, ...], periodic: bool) -> None:
        axes = [*map(np.fft.fftfreq, sides[:-1]), np.fft.rfftfreq(sides[-1])]
        lengths = np.sqrt(reduce(np.add.outer, [axis**2 for axis in axes])).ravel()
        rising = np.argsort(lengths, kind="stable")[1:]
        self.wavenumbers, self._rising = lengths[rising], torch.tensor(rising)
        self.sides = sides
        self._axes = tuple(range(-len(sides), 0))
        ramps = [_ramp(side) for side in sides]
        self._taper = None if periodic else torch.tensor(reduce(np.multiply.outer, ramps)).float()

    def amplitudes(self, maps: Tensor) -> Tensor:
        """The real and imaginary parts of `maps` (D, K, *sides), as (D, K, modes, 2)."""
        if self._taper is not None:
            maps = maps * self._taper.to(maps.device)
        spectra = torch.fft.rfftn(maps, dim=self._axes, norm="ortho").flatten(2)
        rising = self._rising.to(maps.device).expand(*spectra.shape[:2], -1)
        return torch.view_as_real(spectra.gather(2, rising))


def band_powers(amplitudes: Tensor, counts: list[int]) -> Tensor:
    """The mean of Re(a_j a_k*) over each run of `counts` modes: (D, bands, K, K), as float64.

    >>> modes = Modes((4, 4), periodic=True)
    >>> stripes = torch.tensor([1.0, -1.0]).repeat(1, 1, 4, 2)
    >>> band_powers(modes.amplitudes(stripes), [5, 6]).flatten().mul(6).round().tolist()
    [0.0, 16.0]
    """
    bands = amplitudes[:, :, : sum(counts)].flatten(2).split([2 * n for n in counts], dim=2)
    sums = torch.stack([band @ band.mT for band in bands], dim=1).double()
    return sums / sums.new_tensor(counts)[:, None, None]


def _ramp(side: int) -> np.ndarray:
    from_edge = np.minimum(np.arange(side), np.arange(side)[::-1]) + 0.5
    return np.sin(np.pi / 2 * np.minimum(from_edge / (TAPER * side), 1)) ** 2
