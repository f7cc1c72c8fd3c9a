"""Moments and their Jacobian, a chunk of maps at a time, in the plan's scaled units.

The power sums p_l of Eq. 2 (`recursion`) are correlations, done by FFT. The derivative of a moment
is a sum of correlations between planes that are then at hand:

    ∂cⁿ/∂w[k,a] = Σ_{l=1…n} (−w[k,a])ˡ⁻¹ ⟨Cⁿ⁻ˡ(x) S[k,x+a]ˡ⟩.

So the Jacobian comes with the forward pass, and nothing map-sized is kept for the backward one.
The terms with C⁰, the only ones that hold the top power, are plain sums and need no transform.
"""

import math
from functools import reduce
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.fft import irfft2

from c3nn.core.grid import Grid
from c3nn.core.plan import Plan
from c3nn.core.torch_loops import Taps, pairs_of

Planes = Any  # an array of the kind that the loops keep


class Engine:
    """Scaled float64 `weights` (A, K, F, F), made ready for maps on one grid.

    `loops` is `numba_loops` or `torch_loops`. `planes` is how many moment maps are wanted whole:
    order − 1 is enough for the moments and their Jacobian.
    """

    def __init__(
        self, weights: Tensor, plan: Plan, grid: Grid, order: int, planes: int, loops: ModuleType
    ) -> None:
        self.grid, self.order, self.loops = grid, order, loops
        self.filters = len(weights)
        self.units = torch.tensor(plan.channel_units).to(grid.inside)
        self.transformed = 0 if plan.is_tap.all() else planes
        self.planes = planes
        self.pairs = pairs_of(order - 1)

        filters, channels, size, _ = weights.shape
        numbers = order * (channels + filters) * grid.inside.numel()
        numbers += filters * channels * (order * size) ** 2 // 4
        # A chunk of maps fits in cache. A thread's task is several, which share the small algebra.
        self.chunk = max(1, min(loops.WORKING_SET // numbers, loops.MOST_MAPS))
        self.task = max(1, min(loops.CHUNKS * loops.WORKING_SET // numbers, loops.MOST_MAPS))
        self.task -= self.task % self.chunk

        # Index (k, cell_y, cell_x) of the Jacobian, flattened, for each pixel of a filter.
        shape = (weights.shape[1], len(grid.y.lags), len(grid.x.lags))
        cells = np.arange(np.prod(shape)).reshape(shape)[:, grid.y.cell[:, None], grid.x.cell]
        self.cells = torch.tensor(cells, device=weights.device)
        self._place_taps(weights, plan.is_tap, cells.ravel())

        is_rest = torch.tensor(~plan.is_tap, device=weights.device)
        rest = weights * is_rest
        self.spectra = self._spectra(rest) if self.transformed else None
        # The Jacobian's lags are the last R pixels of the filter along each axis.
        corner = (..., slice(-shape[1], None), slice(-shape[2], None))
        factors = [(-rest[corner]) ** j * is_rest[corner] for j in range(order)]
        self.factors = torch.stack(factors, dim=1).to(plan.dtype)  # (A, N, K, R, R)
        images = torch.tensor(np.bincount(cells.ravel()).reshape(shape), device=weights.device)
        # What each lag's sum of S adds to c¹, and its sum of the top power to cᴺ: (K R R, A).
        self.linear, self.top = (
            (each[corner] * images).flatten(1).T for each in (weights, -((-rest) ** order) / order)
        )

    def _place_taps(self, weights: Tensor, is_tap: np.ndarray, cells: np.ndarray) -> None:
        """List each filter's taps, filling the shorter lists with weights of zero."""
        flat = is_tap.reshape(len(is_tap), -1)
        chosen = np.argsort(~flat, axis=1, kind="stable")[:, : flat.sum(axis=1).max()]
        genuine = np.take_along_axis(flat, chosen, axis=1)
        channel, y, x = np.unravel_index(chosen, is_tap.shape[1:])
        half, (length, pitch) = is_tap.shape[2] // 2, self.grid.shape
        shift = ((y - half) * pitch + x - half) % (length * pitch)

        def place(array: np.ndarray) -> Tensor:
            return torch.tensor(np.ascontiguousarray(array), device=weights.device)

        weight = weights.flatten(1).gather(1, place(chosen)) * place(genuine)
        self.taps = Taps(weight.to(self.units.dtype), place(channel), place(shift))
        self.tap_cells = place(cells[chosen])
        self.tap_shares = place(genuine / np.bincount(cells)[cells[chosen]])

    def _spectra(self, rest: Tensor) -> list[Tensor]:
        """What multiplies Ŝˡ to give p̂_l, (A, K, Py, Q) for each l: real for a mirrored filter."""
        down, across = self.grid.y.waves, self.grid.x.waves[: self.grid.x.length // 2 + 1].T
        area, dtype = self.grid.inside.numel(), down.dtype
        if rest.requires_grad:  # the backward pass may run with TF32, which spares float64
            down, across = (each.to(torch.result_type(each, rest)) for each in (down, across))

        def spectrum(power: int) -> Tensor:
            return (down @ ((rest**power / area).to(down.dtype) @ across)).to(dtype)

        return self.loops.run(spectrum, range(1, self.transformed + 1))

    def moment_maps(self, maps: Tensor) -> Tensor:
        """C¹ … Cᴸ on the centres, (D, A, L, H, W)."""
        planes = torch.as_tensor(self._evaluate(maps, slopes=False)[0])
        return planes[..., self.grid.y.centres, self.grid.x.centres].permute(1, 2, 0, 3, 4)

    def moments(self, maps: Tensor, slopes: bool) -> tuple[Tensor, Tensor | None]:
        """The moments (D, A, N) and, if `slopes`, their Jacobian (D, A, N, K R R)."""
        grid, order = self.grid, self.order
        reduced = [self._evaluate(chunk, slopes)[1:] for chunk in maps.split(self.chunk)]
        bands, sums, by_tap, correlations = zip(*reduced, strict=True)
        totals, tap_slopes = torch.cat(sums), torch.cat(by_tap)
        windows = torch.cat(bands, dim=1)
        for axis in (grid.x, grid.y):  # BLAS is far faster with the thin factor on the left
            product = axis.seen.T @ windows.flatten(0, -2).T
            windows = product.unflatten(1, windows.shape[:-1])
        windows = windows.permute(2, 3, 4, 0, 1)  # Σ_x S[k,x+a]ˡ, (N, D, K, R, R)
        totals[..., -1] += windows[-1].flatten(1) @ self.top
        # Maps of zero mean leave c¹ so little scatter that it needs float64.
        totals[..., 0] = windows[0].flatten(1) @ self.linear
        if not slopes:
            return totals / grid.pixels, None

        windows = windows.transpose(0, 1).to(self.factors, memory_format=torch.contiguous_format)
        jacobian = windows[:, None] * self.factors
        if self.transformed:
            by_power = torch.cat(correlations).split(list(range(order - 1, 0, -1)), dim=2)
            for j, terms in enumerate(by_power):
                jacobian[:, :, j + 1 :].addcmul_(terms, self.factors[:, j, None])
        jacobian = jacobian.flatten(3)
        if tap_slopes.numel():
            shares = (tap_slopes * self.tap_shares[:, None]).to(jacobian.dtype)
            jacobian.scatter_add_(3, self.tap_cells[:, None].expand_as(shares), shares)
        return totals / grid.pixels, jacobian

    def _evaluate(self, maps: Tensor, slopes: bool) -> tuple[Planes, Tensor, Tensor, Tensor, Any]:
        """All map-sized work: moment maps, then band sums, totals, tap slopes and correlations."""
        grid, loops, order, rows = self.grid, self.loops, self.order, self.grid.y.centres.stop
        powers, bands = loops.raise_powers(maps, self.units, grid, max(self.transformed, 1), order)
        if self.transformed:
            spectra = loops.transform(powers, maps.shape[2])
            sums = loops.transform_back(loops.mix(self.spectra, spectra), rows)
        else:  # every weight is a tap
            wanted = self.planes if self.planes == order else 0
            sums = self.units.new_zeros(wanted, len(maps), self.filters, *grid.shape)
        planes, totals, tap_slopes = loops.expand(sums, powers, self.taps, grid, order, slopes)
        correlations = None
        if slopes and self.transformed:
            correlations = self._correlate(loops.transform(planes, rows), spectra)
        return planes, bands, totals, tap_slopes, correlations

    def _correlate(self, moments: Planes, powers: Planes) -> Tensor:
        """Σ_x Cᵐ(x) S[k,x+a]ˡ from their spectra, for each pair (m, l): (D, A, pairs, K, R, R)."""
        y, x, cross = self.grid.y, self.grid.x, self.loops.cross
        if not self.grid.mirrored:
            moments, powers = torch.as_tensor(moments), torch.as_tensor(powers)
            products = (moments[m, :, :, None].conj() * powers[j, :, None] for m, j in self.pairs)
            lags = (..., y.lags[:, None], x.lags)
            return torch.stack([irfft2(each, s=self.grid.shape)[lags] for each in products], dim=2)

        # Only the even part matters, at a few lags: two thin products replace each transform.
        shape = (moments.shape[1], len(self.pairs), powers.shape[2])
        modes, rows = len(x.cosines), range(len(y.cosines))
        # Blocks of rows fit in cache, but fewer than 32 would leave the product too little to do.
        step = max(32, self.loops.WORKING_SET // 2 // (math.prod(shape) * modes))
        blocks = [slice(top, top + step) for top in rows[::step]]

        def of_filter(a: int) -> Tensor:
            terms = (y.cosines[b].T @ cross(moments, powers, a, rows[b]).flatten(1) for b in blocks)
            halfway = reduce(Tensor.add_, terms).view(len(y.lags) * math.prod(shape), -1)
            return 2 * x.cosines.T @ halfway[:, :modes].T  # a real transform holds only q_x ≥ 0

        correlations = torch.stack([of_filter(a) for a in range(self.filters)])
        return correlations.unflatten(2, (-1, *shape)).permute(3, 0, 4, 5, 2, 1)
