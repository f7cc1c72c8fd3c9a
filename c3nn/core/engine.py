"""Moments and their Jacobian, a chunk of maps at a time, in the plan's scaled units.

With the power sums p_l(x) = Σ w[k,a]ˡ S[k,x+a]ˡ, each a correlation done by FFT, Eq. 2 is

    Cⁿ = (1/n) Σ_{l=1…n} (−1)ˡ⁻¹ p_l Cⁿ⁻ˡ,    C⁰ = 1,

and the derivative of its mean cⁿ is a sum of correlations between planes that are already at hand:

    ∂cⁿ/∂w[k,a] = Σ_{l=1…n} (−w[k,a])ˡ⁻¹ ⟨Cⁿ⁻ˡ(x) S[k,x+a]ˡ⟩.

So the Jacobian comes with the forward pass, and nothing map-sized is kept for the backward one.
The terms with C⁰, the only ones that hold the top power, are plain sums and need no transform.
"""

from types import ModuleType

import numpy as np
import torch
from torch import Tensor
from torch.fft import irfft2, rfft2

from c3nn.core.grid import Grid
from c3nn.core.plan import Plan
from c3nn.core.torch_loops import Taps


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
        self.pairs = torch.tensor(
            [(m, j) for j in range(order - 1) for m in range(order - 1 - j)], device=weights.device
        )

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
        # What each band of pixels adds to c¹, and by its top power to cᴺ: (A, K, bands, W).
        self.linear, self.top = (
            grid.band_seen.T.double() @ (each[corner] * images) @ grid.x.seen.T.double()
            for each in (weights, -((-rest) ** order) / order)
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

    def _spectra(self, rest: Tensor) -> Tensor:
        """What multiplies Ŝˡ to give p̂_l, (L, A, K, Py, Q): real for a mirrored filter."""
        down, across = self.grid.y.waves, self.grid.x.waves[: self.grid.x.length // 2 + 1].T
        area = self.grid.inside.numel()

        def spectrum(power: int) -> Tensor:
            return down @ ((rest**power / area).to(down.dtype) @ across)

        return torch.stack(self.loops.run(spectrum, range(1, self.transformed + 1)))

    def moment_maps(self, maps: Tensor) -> Tensor:
        """C¹ … Cᴸ on the centres, (D, A, L, H, W)."""
        planes = self._expand(maps, slopes=False)[0]
        return planes[..., self.grid.y.centres, self.grid.x.centres].permute(1, 2, 0, 3, 4)

    def moments(self, maps: Tensor, slopes: bool) -> tuple[Tensor, Tensor | None]:
        """The moments (D, A, N) and, if `slopes`, their Jacobian (D, A, N, K R R)."""
        planes, totals, tap_slopes, spectra, bands = self._expand(maps, slopes)
        grid, order = self.grid, self.order
        totals[..., -1] += (bands[-1, :, None] * self.top).sum(dim=(2, 3, 4))
        # Maps of zero mean leave c¹ so little scatter that it needs float64.
        totals[..., 0] = (bands[0, :, None] * self.linear).sum(dim=(2, 3, 4))
        if not slopes:
            return totals / grid.pixels, None

        windows = grid.band_seen @ (bands.to(planes.dtype) @ grid.x.seen)  # Σ_x S[k,x+a]ˡ
        jacobian = (windows.transpose(0, 1)[:, None] * self.factors).contiguous()
        if spectra is not None:
            correlations = self._correlate(rfft2(planes), spectra)
            for j, terms in enumerate(correlations.split(list(range(order - 1, 0, -1)), dim=2)):
                jacobian[:, :, j + 1 :].addcmul_(terms, self.factors[:, j, None])
        jacobian = jacobian.flatten(3)
        if tap_slopes.numel():
            shares = (tap_slopes * self.tap_shares[:, None]).to(jacobian.dtype)
            jacobian.scatter_add_(3, self.tap_cells[:, None].expand_as(shares), shares)
        return totals / grid.pixels, jacobian

    def _expand(
        self, maps: Tensor, slopes: bool
    ) -> tuple[Tensor, Tensor, Tensor, Tensor | None, Tensor]:
        grid, loops = self.grid, self.loops
        powers, bands = loops.raise_powers(
            maps, self.units, grid, max(self.transformed, 1), self.order
        )
        if self.transformed:
            spectra = rfft2(powers)
            sums = irfft2(loops.mix(self.spectra, spectra), s=grid.shape, norm="forward")
        else:
            spectra = None
            wanted = self.planes if self.planes == self.order else 0
            sums = powers.new_zeros(wanted, len(maps), self.filters, *grid.shape)
        planes, totals, tap_slopes = loops.expand(
            sums.flatten(3), powers[0].flatten(2), self.taps, grid, self.order, slopes
        )
        return planes.unflatten(3, grid.shape), totals, tap_slopes, spectra, bands

    def _correlate(self, moments: Tensor, powers: Tensor) -> Tensor:
        """Σ_x Cᵐ(x) S[k,x+a]ˡ from their spectra, for each pair (m, l): (D, A, pairs, K, R, R)."""
        y, x = self.grid.y, self.grid.x
        if not self.grid.mirrored:
            products = (moments[m, :, :, None].conj() * powers[j, :, None] for m, j in self.pairs)
            lags = (..., y.lags[:, None], x.lags)
            return torch.stack([irfft2(each, s=self.grid.shape)[lags] for each in products], dim=2)

        # Only the even part matters, at a few lags: two thin products replace each transform.
        shape = (*moments.shape[1:3], len(self.pairs), powers.shape[2])
        rows = range(len(y.cosines))
        step = max(1, self.loops.WORKING_SET // 8 // (int(np.prod(shape)) * len(x.cosines)))
        across = 2 * x.cosines  # a real transform holds only q_x ≥ 0
        halfway = across.new_empty(len(rows), *shape, len(x.lags))
        for start in rows[::step]:
            products = self.loops.cross(moments, powers, self.pairs, rows[start : start + step])
            torch.matmul(products.contiguous(), across, out=halfway[start : start + step])
        return torch.tensordot(y.cosines.T, halfway, dims=1).movedim(0, -2)
