"""The gradients of Σ upstream × moments, in a second pass over the maps.

They are the sums of `engine`, with G_l = Σ_n upstream_n Cⁿ⁻ˡ in place of Cⁿ⁻ˡ.
"""

import torch
from torch import Tensor

from c3nn.core.engine import Engine, Planes
from c3nn.core.grid import contracted


def pull_back(
    engine: Engine, maps: Tensor, upstream: Tensor, by_maps: bool, by_weights: bool
) -> tuple[Tensor | None, Tensor | None]:
    """For `upstream` (D, A, N): the gradient by the `maps`, and that by the weights, (A, cells)."""
    grid, loops = engine.grid, engine.loops
    # Each filter's G is made of order 1, to stay in float32's range.
    sizes = upstream.abs().amax(dim=(0, 2)).clamp(min=1e-300)
    seeds = upstream / sizes[:, None]
    to_maps = _ToMaps(engine, maps, sizes) if by_maps else None

    def work(starts: range) -> Tensor | None:
        bands, by_tap, crossed = [], [], None
        for start in starts:
            rows = slice(start, start + engine.chunk)
            powers = engine.kept.pop(start, None) or engine.powers(maps[rows])
            sums, shares = engine.power_sums(powers), to_maps and to_maps.shares
            planes, tap_slopes, tapped = loops.expand_back(
                sums, powers.first, engine.taps, grid, seeds[rows], shares
            )
            bands.append(powers.bands)
            by_tap.append(tap_slopes)
            # With no transformed power there are no planes, and so no spectra either.
            spectra = loops.transform(planes, grid.reach) if engine.transformed else planes
            if by_weights and engine.transformed:
                crossed = loops.add_cross(crossed, spectra, powers.spectra, grid.mirrored)
            if to_maps:
                to_maps.fill(rows, seeds[rows], spectra, tapped)
        if not by_weights:
            return None
        own = seeds[starts.start : starts.stop]
        return _by_cell(engine, own, torch.cat(bands), torch.cat(by_tap), crossed)

    # Each task ends by taking its cross spectra to the lags, so tasks are few.
    count = len(maps)
    step = max(engine.task, min(count // loops.CHUNKS, loops.MOST_MAPS), min(count // 2, 4))
    by_cell = loops.run(work, engine.tasks(count, step - step % engine.chunk))
    return (
        to_maps.gradient if to_maps else None,
        sum(by_cell) * sizes[:, None] / grid.pixels if by_weights else None,
    )


class _ToMaps:
    """The `gradient` by the `maps`, for filters whose G were divided by `sizes` (A,)."""

    def __init__(self, engine: Engine, maps: Tensor, sizes: Tensor) -> None:
        self.engine, self.maps, self.shares = engine, maps, sizes / sizes.max()
        units = engine.units
        self.gradient = engine.loops.empty_like(maps, units)
        self.gains = (sizes.max() / engine.grid.pixels / units).to(units)
        shares = self.shares.to(units).view(-1, *[1] * len(engine.grid.axes))
        self.filters = [(w.conj().transpose(0, 1) * shares).contiguous() for w in engine.spectra]
        raised = engine.rest[:, None].expand(-1, engine.order, -1).cumprod(dim=1)
        self.edges = engine.in_bands(raised * self.shares[:, None, None]).transpose(0, 1).to(units)

    def fill(self, rows: slice, seeds: Tensor, spectra: Planes, tapped: Planes) -> None:
        """From the `spectra` of G less its terms in C⁰, and what the taps add."""
        engine, loops, maps = self.engine, self.engine.loops, self.maps[rows]
        planes = spectra
        if engine.transformed:
            planes = loops.transform_back(loops.mix(self.filters, spectra), maps.shape[2:])
        bands = (seeds.to(self.edges).permute(2, 0, 1) @ self.edges).transpose(0, 1)
        loops.lower_powers(
            maps, engine.units, engine.grid, planes, bands, tapped, self.gains, self.gradient[rows]
        )


def _by_cell(
    engine: Engine, seeds: Tensor, bands: Tensor, by_tap: Tensor, crossed: Planes
) -> Tensor:
    """One task's gradient by the weights, (A, cells), from its summed `crossed` spectra."""
    correlations = engine.windows(seeds.permute(2, 1, 0) @ bands.transpose(0, 1))
    if engine.transformed:
        to_lags = [axis.to_lags for axis in engine.grid.axes]
        lags = contracted(to_lags, torch.as_tensor(crossed)).real.flatten(0, len(to_lags) - 1)
        correlations[:-1] += lags.movedim(0, -1).flatten(2)
    gradient = (correlations.transpose(0, 1) * engine.factors).sum(dim=1)
    by_tap = by_tap.sum(dim=0) * engine.tap_shares
    return gradient.scatter_add_(1, engine.tap_cells, by_tap)
