"""Each map's derivatives by the weights of mirrored filters. `engine` has the equations."""

import math
from functools import reduce

import torch
from torch import Tensor

from c3nn.core.engine import Engine, Planes
from c3nn.core.grid import contracted
from c3nn.core.torch_loops import pairs_of


def linearised(engine: Engine, maps: Tensor) -> tuple[Tensor, Tensor]:
    """For one task's maps, the moments and pixels × their Jacobian, (D, A, N, cells)."""
    first, *others = (axis.to_lags for axis in engine.grid.axes)
    folded = first[:, : first.shape[1] // 2 + 1].clone()  # for sums over ±q along the first axis
    folded[:, [0, -1]] /= 2  # these two modes are their own negatives

    def reduced(chunk: Tensor) -> tuple[Tensor, ...]:
        powers = engine.powers(chunk)
        planes, totals, by_tap = engine.expand(powers, slopes=True)
        correlations = totals.new_empty(0)
        if engine.transformed:
            moments = engine.loops.transform(planes, engine.grid.reach)
            correlations = _correlate(engine, moments, powers.spectra, [folded, *others])
        return totals, powers.bands, by_tap, correlations

    parts = zip(*map(reduced, maps.split(engine.chunk)), strict=True)
    totals, bands, by_tap, correlations = map(torch.cat, parts)
    factors = engine.factors.to(engine.units)
    jacobian = engine.windows(bands)[:, None].to(factors) * factors
    if engine.transformed:
        by_power = correlations.flatten(3).split([*range(engine.order - 1, 0, -1)], dim=2)
        for j, terms in enumerate(by_power):
            jacobian[:, :, j + 1 :].addcmul_(terms, factors[:, j, None])
    if by_tap.numel():
        shares = (by_tap * engine.tap_shares[:, None]).to(jacobian)
        jacobian.scatter_add_(3, engine.tap_cells[:, None].expand_as(shares), shares)
    return engine.means(totals, bands), jacobian


def _correlate(engine: Engine, moments: Planes, powers: Planes, to_lags: list[Tensor]) -> Tensor:
    """Σ_x Cᵐ(x) S[k,x+a]ˡ from their spectra, for each pair (m, l): (D, A, pairs, K, lags).

    Only the even part matters, at a few lags: thin products replace each transform.
    """
    loops, (folded, *others) = engine.loops, to_lags
    numbers = moments.shape[1] * len(pairs_of(len(powers))) * engine.channels
    step = max(loops.WORKING_SET // 2 // (numbers * math.prod(powers.shape[4:])), 1)
    rows = range(folded.shape[1])
    blocks = [slice(top, top + step) for top in rows[::step]]  # that fit in cache

    def of_filter(a: int) -> Tensor:
        terms = (
            contracted([folded[:, block], *others], loops.cross(moments, powers, a, rows[block]))
            for block in blocks
        )
        return reduce(Tensor.add_, terms).flatten(0, len(others)).movedim(0, -1)

    return torch.stack([of_filter(a) for a in range(engine.filters)], dim=1)
