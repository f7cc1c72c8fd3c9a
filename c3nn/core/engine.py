"""Moments, a chunk of maps at a time, in the plan's scaled units.

The power sums p_l of Eq. 2 (`recursion`) are correlations, done by FFT. Since
∂Cⁿ/∂p_l = (−1)ˡ⁻¹ Cⁿ⁻ˡ / l, the derivatives are correlations between planes that are then at hand:

    ∂cⁿ/∂w[k,a] = Σ_{l=1…n} (−w[k,a])ˡ⁻¹ ⟨Cⁿ⁻ˡ(x) S[k,x+a]ˡ⟩,
    ∂cⁿ/∂S[k,y] = Σ_{l=1…n} (−S[k,y])ˡ⁻¹ Σ_a w[k,a]ˡ Cⁿ⁻ˡ(y−a) / pixels.

So there is no tape. Either each map's `jacobian` comes with the forward pass, or `pull_back` makes
the planes again. The terms with C⁰, the only ones that hold the top power, are plain sums and need
no transform.
"""

import math
from functools import cached_property
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from c3nn.core.grid import Grid, along_axes, contracted
from c3nn.core.plan import Plan
from c3nn.core.torch_loops import Taps

Planes = Any  # an array of the kind that the loops keep


class Powers(NamedTuple):
    """Of one chunk of maps."""

    first: Planes  # the maps as planes for the taps, with no pixels if there are none
    bands: Tensor  # the sums of Sˡ in the grid's bands, (D, N, K × bands)
    spectra: Planes


class Engine:
    """Scaled float64 `weights` (A, K, F, …), made ready for maps on one grid.

    `loops` is `numba_loops` or `torch_loops`. `planes` is how many moment maps are wanted whole:
    order − 1 is enough for the moments and their derivatives. Those by the weights are at K R…
    *cells*, a cell being a channel and a lag along each axis.
    """

    def __init__(
        self, weights: Tensor, plan: Plan, grid: Grid, order: int, planes: int, loops: ModuleType
    ) -> None:
        self.grid, self.order, self.loops, self.planes = grid, order, loops, planes
        self.filters, self.channels = weights.shape[:2]
        self.units = torch.tensor(plan.channel_units).to(grid.inside)
        self.transformed = 0 if plan.is_tap.all() else planes

        shape = (self.channels, *grid.lags)
        numbers = order * (self.channels + self.filters) * grid.inside.numel()
        numbers += self.filters * order**2 * math.prod(shape)
        # A chunk of maps fits in cache. A thread's task is several, which share the small algebra.
        self.chunk = max(1, min(loops.WORKING_SET // numbers, loops.MOST_MAPS))
        self.task = max(1, min(loops.CHUNKS * loops.WORKING_SET // numbers, loops.MOST_MAPS))
        self.task -= self.task % self.chunk

        cells = np.arange(math.prod(shape)).reshape(shape)
        cells = cells[:, *np.ix_(*(axis.cell for axis in grid.axes))]
        self.cells = torch.tensor(cells, device=weights.device)  # of each pixel of a filter
        self._place_taps(weights, plan.is_tap, cells.ravel())

        is_rest = torch.tensor(~plan.is_tap, device=weights.device)
        self.spectra = self._spectra(weights * is_rest) if self.transformed else []
        corner = [slice(-lags, None) for lags in grid.lags]  # a pixel of each cell
        self._images = torch.tensor(np.bincount(cells.ravel()), device=weights.device)
        self._is_rest, self._weights = (
            each[:, :, *corner].flatten(1) for each in (is_rest, weights)
        )
        self.rest = self._weights * self._is_rest
        self.kept: dict[int, Powers] = {}  # by a chunk's first map

    def moment_maps(self, maps: Tensor) -> Tensor:
        """C¹ … Cᴸ on the centres, (D, A, L, *sides)."""
        planes = torch.as_tensor(self.expand(self.powers(maps), slopes=False)[0])
        return planes[:, :, :, *(axis.centres for axis in self.grid.axes)].movedim(0, 2)

    def moments(self, maps: Tensor, *, keep: bool = False) -> Tensor:
        """The moments (D, A, N). `keep` prepares for `pull_back`."""
        numbers = self.transformed * self.channels * self.chunk * self.grid.inside.numel()
        chunks = min(self.loops.KEPT // numbers, len(maps) // self.chunk) if keep * numbers else 0
        shape = (chunks, self.transformed, self.chunk, self.channels, *self.grid.shape)
        room = self.loops.room_for_spectra(shape, self.units)

        def reduced(start: int) -> tuple[Tensor, Tensor]:
            number = start // self.chunk
            powers = self.powers(
                maps[start:][: self.chunk], room[number] if number < chunks else None
            )
            if number < chunks:
                self.kept[start] = powers
            return self.expand(powers, slopes=False)[1], powers.bands

        def work(starts: range) -> Tensor:
            return self.means(*map(torch.cat, zip(*map(reduced, starts), strict=True)))

        return torch.cat(self.loops.run(work, self.tasks(len(maps), self.task)))

    def tasks(self, count: int, step: int) -> list[range]:
        """The first map of each chunk, in runs of `step` maps."""
        return [
            range(first, min(first + step, count), self.chunk) for first in range(0, count, step)
        ]

    def powers(self, maps: Tensor, room: Planes = None) -> Powers:
        """Of one chunk of `maps`. `room` is where their spectra go."""
        loops, wanted = self.loops, max(self.transformed, 1)
        planes, bands = loops.raise_powers(maps, self.units, self.grid, wanted, self.order)
        spectra = loops.transform(planes, maps.shape[2:], room) if self.transformed else None
        return Powers(loops.under_taps(planes[0], self.taps), bands.flatten(2), spectra)

    def power_sums(self, powers: Powers) -> Planes:
        """p_1 … p_L of the weights that are no taps, (L, D, A, *grid)."""
        if self.transformed:
            mixed = self.loops.mix(self.spectra, powers.spectra)
            return self.loops.transform_back(mixed, self.grid.reach)
        wanted = self.planes if self.planes == self.order else 0  # every weight is a tap
        return self.units.new_zeros(wanted, len(powers.bands), self.filters, *self.grid.shape)

    def expand(self, powers: Powers, slopes: bool) -> tuple[Planes, Tensor, Tensor]:
        """The moment maps, their totals and, if `slopes`, the totals' derivatives by the taps."""
        sums = self.power_sums(powers)
        return self.loops.expand(sums, powers.first, self.taps, self.grid, self.order, slopes)

    def means(self, totals: Tensor, bands: Tensor) -> Tensor:
        """Add the top power to cᴺ, and redo c¹: maps of zero mean leave it too little scatter."""
        totals[..., -1] += bands[:, -1] @ self._ends[:, 1].T
        totals[..., 0] = bands[:, 0] @ self._ends[:, 0].T
        return totals / self.grid.pixels

    @cached_property
    def _ends(self) -> Tensor:
        """What a band's sum of S adds to c¹, and its sum of the top power to cᴺ."""
        top = self.factors[:, -1] * self.rest / self.order
        return self.in_bands(torch.stack([self._weights, top], dim=1))

    def in_bands(self, weights: Tensor) -> Tensor:
        """Σ_a `weights`[k,a] C⁰(y−a), one number in each band: (…, cells) to (…, K × bands)."""
        lags = (weights * self._images).unflatten(-1, (self.channels, *self.grid.lags))
        return along_axes([axis.seen.T for axis in self.grid.axes], lags).flatten(weights.ndim - 1)

    def windows(self, bands: Tensor) -> Tensor:
        """Σ_x S[k,x+a]ˡ over the centres: (…, K × bands) to (…, cells)."""
        seen = [axis.seen for axis in self.grid.axes]
        bands = bands.unflatten(-1, (self.channels, *(each.shape[1] for each in seen)))
        return contracted(seen, bands).flatten(0, len(seen) - 1).movedim(0, -1).flatten(-2)

    @cached_property
    def factors(self) -> Tensor:
        """(−w)ˡ⁻¹ for l = 1 … N, and 0 for the taps: (A, N, cells)."""
        factors = [self._is_rest.to(self.rest)]
        for _ in range(1, self.order):
            factors.append(-factors[-1] * self.rest)
        return torch.stack(factors, dim=1)

    def _place_taps(self, weights: Tensor, is_tap: np.ndarray, cells: np.ndarray) -> None:
        """List each filter's taps, filling the shorter lists with weights of zero."""
        flat = is_tap.reshape(len(is_tap), -1)
        chosen = np.argsort(~flat, axis=1, kind="stable")[:, : flat.sum(axis=1).max()]
        genuine = np.take_along_axis(flat, chosen, axis=1)
        channel, *pixel = np.unravel_index(chosen, is_tap.shape[1:])
        shape, half = self.grid.shape, is_tap.shape[2] // 2
        shift = np.ravel_multi_index(pixel, shape) - np.ravel_multi_index(
            [half] * len(shape), shape
        )

        def place(array: np.ndarray) -> Tensor:
            return torch.tensor(np.ascontiguousarray(array), device=weights.device)

        weight = weights.flatten(1).gather(1, place(chosen)) * place(genuine)
        self.taps = Taps(weight.to(self.units), place(channel), place(shift % math.prod(shape)))
        self.tap_cells = place(cells[chosen])
        self.tap_shares = place(genuine / np.bincount(cells)[cells[chosen]])

    def _spectra(self, rest: Tensor) -> list[Tensor]:
        """What multiplies Ŝˡ to give p̂_l, (A, K, *modes) for each l: real for a mirrored filter."""
        waves = [axis.to_spectrum for axis in self.grid.axes]
        area, dtype = self.grid.inside.numel(), waves[0].dtype
        if rest.requires_grad:  # the backward pass may run with TF32, which spares float64
            waves = [each.to(torch.result_type(each, rest)) for each in waves]

        def spectrum(power: int) -> Tensor:
            return along_axes(waves, (rest**power / area).to(waves[0].dtype)).to(dtype)

        return self.loops.run(spectrum, range(1, self.transformed + 1))
