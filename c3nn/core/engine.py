"""Moments and their derivatives, a chunk of maps at a time, in the plan's scaled units.

The power sums p_l of Eq. 2 (`recursion`) are correlations, done by FFT. Since
∂Cⁿ/∂p_l = (−1)ˡ⁻¹ Cⁿ⁻ˡ / l, the derivatives are correlations between planes that are then at hand:

    ∂cⁿ/∂w[k,a] = Σ_{l=1…n} (−w[k,a])ˡ⁻¹ ⟨Cⁿ⁻ˡ(x) S[k,x+a]ˡ⟩,
    ∂cⁿ/∂S[k,y] = Σ_{l=1…n} (−S[k,y])ˡ⁻¹ Σ_a w[k,a]ˡ Cⁿ⁻ˡ(y−a) / pixels.

So nothing map-sized is kept for a backward pass. Either each map's Jacobian comes with the forward
one, or `pull_back` makes the planes again. The terms with C⁰, the only ones that hold the top
power, are plain sums and need no transform.
"""

import math
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from c3nn.core.grid import Grid, along_axes
from c3nn.core.plan import Plan
from c3nn.core.torch_loops import Taps, pairs_of

Planes = Any  # an array of the kind that the loops keep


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
        self._is_rest, weights = (each[:, :, *corner].flatten(1) for each in (is_rest, weights))
        self._rest = weights * self._is_rest
        # What each cell's sum of S adds to c¹, and its sum of the top power to cᴺ: (cells, A).
        self._linear = (weights * self._images).T
        self._top = (self._factors[:, -1] * self._rest * self._images / order).T

    def moment_maps(self, maps: Tensor) -> Tensor:
        """C¹ … Cᴸ on the centres, (D, A, L, *sides)."""
        powers, _, _, sums = self._power_sums(maps)
        planes, _, _ = self.loops.expand(sums, powers, self.taps, self.grid, self.order, False)
        return torch.as_tensor(planes)[:, :, :, *(a.centres for a in self.grid.axes)].movedim(0, 2)

    def moments(self, maps: Tensor, slopes: bool) -> tuple[Tensor, Tensor | None]:
        """The moments (D, A, N) and, if `slopes`, pixels × their Jacobian (D, A, N, cells).

        The Jacobian is for mirrored filters only.
        """
        grid, loops, order = self.grid, self.loops, self.order

        def reduced(chunk: Tensor) -> tuple[Tensor, Tensor, Tensor, Any]:
            powers, bands, spectra, sums = self._power_sums(chunk)
            planes, totals, by_tap = loops.expand(sums, powers, self.taps, grid, order, slopes)
            if not (slopes and self.transformed):
                return bands, totals, by_tap, None
            moments = loops.transform(planes, grid.reach)
            return bands, totals, by_tap, self._correlate(moments, spectra)

        bands, sums, by_tap, crossed = zip(*map(reduced, maps.split(self.chunk)), strict=True)
        totals, windows = torch.cat(sums), self._windows(bands)
        totals[..., -1] += windows[:, -1] @ self._top
        # Maps of zero mean leave c¹ so little scatter that it needs float64.
        totals[..., 0] = windows[:, 0] @ self._linear
        if not slopes:
            return totals / grid.pixels, None

        factors = self._factors.to(self.units)
        jacobian = windows[:, None].to(factors) * factors
        if self.transformed:
            first, *middle, _ = (axis.to_lags for axis in grid.axes)
            folded = first[:, : len(first.T) // 2 + 1].clone()
            folded[:, [0, -1]] /= 2  # these two modes are their own negatives
            correlations = along_axes([folded, *middle, None], torch.cat(crossed))
            by_power = correlations.flatten(3).split([*range(order - 1, 0, -1)], dim=2)
            for j, terms in enumerate(by_power):
                jacobian[:, :, j + 1 :].addcmul_(terms, factors[:, j, None])
        if (tap_slopes := torch.cat(by_tap)).numel():
            shares = (tap_slopes * self.tap_shares[:, None]).to(jacobian)
            jacobian.scatter_add_(3, self.tap_cells[:, None].expand_as(shares), shares)
        return totals / grid.pixels, jacobian

    def pull_back(
        self, maps: Tensor, upstream: Tensor, by_maps: bool, by_weights: bool
    ) -> tuple[Tensor | None, Tensor | None]:
        """The gradients of Σ `upstream` (D, A, N) × moments: by the `maps`, and (A, cells).

        They are the module's sums, with G_l = Σ_n upstream_n Cⁿ⁻ˡ in place of Cⁿ⁻ˡ.
        """
        grid, loops = self.grid, self.loops
        # Each filter's G is made of order 1, to stay in float32's range.
        sizes = upstream.abs().amax(dim=(0, 2)).clamp(min=1e-300)
        upstream, shares = upstream / sizes[:, None], sizes / sizes.max()
        gains = (sizes.max() / grid.pixels / self.units).to(self.units)
        backwards = [
            (each.conj() * shares.to(gains).view(-1, *[1] * (each.ndim - 1)))
            .transpose(0, 1)
            .contiguous()
            for each in (self.spectra if by_maps else [])
        ]
        edges = self._edges(shares) if by_maps else None

        def work(task: tuple[Tensor, Tensor]) -> tuple[list[Tensor], Tensor | None]:
            gradients, bands, by_tap, crossed = [], [], [], None
            for chunk, seeds in zip(*(each.split(self.chunk) for each in task), strict=True):
                powers, band_sums, spectra, sums = self._power_sums(chunk)
                planes, tap_slopes, tapped = loops.expand_back(
                    sums, powers, self.taps, grid, seeds, shares if by_maps else None
                )
                bands.append(band_sums)
                by_tap.append(tap_slopes)
                adjoints = loops.transform(planes, grid.reach) if self.transformed else None
                if by_weights and self.transformed:
                    crossed = loops.add_cross(crossed, adjoints, spectra, grid.mirrored)
                if edges is not None:
                    if self.transformed:
                        spread = loops.mix(backwards, adjoints)
                        planes = loops.transform_back(spread, chunk.shape[2:])
                    else:
                        planes = powers[:0]
                    flat = torch.einsum("dan,an...->dn...", seeds, edges).to(gains)
                    gradient = loops.lower_powers(
                        chunk, self.units, grid, planes, flat, tapped, gains
                    )
                    gradients.append(gradient)
            if not by_weights:
                return gradients, None
            return gradients, self._by_cell(task[1], bands, torch.cat(by_tap), crossed)

        # Each task ends by taking its cross spectra to the lags, so tasks are few.
        step = max(
            self.task, min(len(maps) // loops.CHUNKS, loops.MOST_MAPS), min(len(maps) // 2, 4)
        )
        tasks = zip(maps.split(step), upstream.split(step), strict=True)
        gradients, by_cell = zip(*loops.run(work, tasks), strict=True)
        return (
            torch.cat([each for own in gradients for each in own]) if by_maps else None,
            sum(by_cell) * sizes[:, None] / grid.pixels if by_weights else None,
        )

    def _power_sums(self, maps: Tensor) -> tuple[Planes, Tensor, Planes, Planes]:
        """The maps' powers, their sums in bands, their spectra, and p_1 … p_L."""
        grid, loops = self.grid, self.loops
        powers, bands = loops.raise_powers(
            maps, self.units, grid, max(self.transformed, 1), self.order
        )
        if not self.transformed:  # every weight is a tap
            wanted = self.planes if self.planes == self.order else 0
            sums = self.units.new_zeros(wanted, len(maps), self.filters, *grid.shape)
            return powers, bands, None, sums
        spectra = loops.transform(powers, maps.shape[2:])
        sums = loops.transform_back(loops.mix(self.spectra, spectra), grid.reach)
        return powers, bands, spectra, sums

    def _windows(self, bands: Any) -> Tensor:
        """Σ_x S[k,x+a]ˡ over the centres, (D, N, cells), from each chunk's sums in `bands`."""
        return along_axes([axis.seen for axis in self.grid.axes], torch.cat(bands)).flatten(2)

    def _correlate(self, moments: Planes, powers: Planes) -> Tensor:
        """The cross spectra of Cᵐ and Sˡ for each pair (m, l), at the last axis's lags.

        Only their even part matters, at a few lags: thin products replace a transform. The result
        is (D, A, pairs, K, modes from 0 up of the first axis, those of any middle one, R).
        """
        loops, to_lags, modes = self.loops, self.grid.axes[-1].to_lags.T, powers.shape[3:]
        numbers = moments.shape[1] * len(pairs_of(len(powers))) * self.channels
        rows = range(modes[0] // 2 + 1)
        step = max(loops.WORKING_SET // 2 // (numbers * math.prod(modes[1:])), 1)  # fits in cache

        def of_filter(a: int) -> Tensor:
            parts = [
                loops.cross(moments, powers, a, rows[top:][:step]) @ to_lags for top in rows[::step]
            ]
            return torch.cat(parts, dim=3)

        return torch.stack([of_filter(a) for a in range(self.filters)], dim=1)

    def _by_cell(
        self, seeds: Tensor, bands: list[Tensor], tap_slopes: Tensor, crossed: Planes
    ) -> Tensor:
        """One task's gradient by the weights, (A, cells), from its summed `crossed` spectra."""
        correlations = torch.einsum("dan,dnc->anc", seeds, self._windows(bands))
        to_lags = [axis.to_lags for axis in self.grid.axes]
        for power in range(self.transformed):
            correlations[:, power] += along_axes(
                to_lags, torch.as_tensor(crossed[power])
            ).real.flatten(1)
        by_tap = tap_slopes.sum(dim=0) * self.tap_shares
        return (correlations * self._factors).sum(dim=1).scatter_add_(1, self.tap_cells, by_tap)

    def _edges(self, shares: Tensor) -> Tensor:
        """`shares` (A,) × Σ_a w[k,a]ˡ C⁰(y−a), which is one number in a band: (A, N, K, *bands)."""
        signs = (-1.0) ** torch.arange(self.order, device=shares.device)[:, None]
        powers = self._factors * signs * (self._rest * self._images * shares[:, None])[:, None]
        lags = powers.unflatten(2, (self.channels, *self.grid.lags))
        return along_axes([axis.seen.T for axis in self.grid.axes], lags)

    @cached_property
    def _factors(self) -> Tensor:
        """(−w)ˡ⁻¹ for l = 1 … N, and 0 for the taps: (A, N, cells)."""
        factors = [self._is_rest.to(self._rest)]
        for _ in range(1, self.order):
            factors.append(-factors[-1] * self._rest)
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
