"""The engine's inner loops as tensor operations: for any device, and differentiable.

These are the readable statement of each loop; `numba_loops` has the same functions, faster on a
CPU. Shapes: D maps, K channels, A filters, T taps, orders to N, L transformed powers, and planes
of the grid's shape, whose spectra have its modes. Planes and spectra only pass from one loop to
the next, so each module keeps them in the kind of array that suits it.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad

from c3nn.core.grid import Grid, along_axes
from c3nn.core.plan import EXPONENTS
from c3nn.core.recursion import recursion

WORKING_SET = 2**26  # numbers in one chunk's planes: enough to fill a GPU
CHUNKS = 1  # in a task
MOST_MAPS = 4096  # in a task
KEPT = 2**29  # numbers in the spectra that one call may keep for its backward pass


class Taps(NamedTuple):
    """The weights that are folded in one at a time. Each field is (A, T)."""

    weight: Tensor
    channel: Tensor
    shift: Tensor  # along the flattened plane, which wraps around


def run[Task, Result](work: Callable[[Task], Result], tasks: Iterable[Task]) -> list[Result]:
    """`work` of each task."""
    return list(map(work, tasks))


def profile(maps: Tensor) -> Tensor:
    """Each channel's means of |S|ʲ for j in `EXPONENTS`, then its mean: (D, K, 5) float64."""
    maps = maps.flatten(2).double()
    means = [maps.abs().pow(int(j)).mean(dim=2) for j in EXPONENTS]
    return torch.stack([*means, maps.mean(dim=2)], dim=2)


def raise_powers(
    maps: Tensor, units: Tensor, grid: Grid, planes: int, order: int
) -> tuple[Tensor, Tensor]:
    """The powers of maps / units: the first L as planes, and all N summed within the grid's bands.

    Shapes (L, D, K, *grid) and (D, N, K, *bands), the latter float64.
    """
    scaled = _scaled(maps, units)
    powers = torch.stack([scaled**n for n in range(1, order + 1)])
    spare = [
        n for a, side in zip(grid.axes, maps.shape[2:], strict=True) for n in (a.length - side, 0)
    ]
    # Products, because index_add sums in no fixed order on a GPU.
    members = [one_hot(torch.tensor(axis.band)).T.to(axis.seen) for axis in grid.axes]
    return pad(powers[:planes], spare[::-1]), along_axes(members, powers.double()).transpose(0, 1)


def lower_powers(
    maps: Tensor,
    units: Tensor,
    grid: Grid,
    planes: Tensor,
    bands: Tensor,
    tapped: Tensor,
    gains: Tensor,
    out: Tensor,
) -> None:
    """`out` = `gains` (K,) × (`tapped` + Σ_l (−maps / units)ˡ⁻¹ (`planes` + `bands`)_l).

    `planes` is (L, D, K, *grid) and `bands` (D, N, K × bands). `tapped` is (D, K, *grid), or empty.
    """
    scaled, within = _scaled(maps, units), [*map(slice, maps.shape[2:])]
    members = [one_hot(torch.tensor(axis.band)).to(bands) for axis in grid.axes]
    bands = bands.unflatten(2, (-1, *(each.shape[1] for each in members)))
    terms = along_axes(members, bands).transpose(0, 1)
    if len(planes):
        terms[: len(planes)] += planes[:, :, :, *within]
    total = reduce(lambda higher, term: term - scaled * higher, terms.flip(0))
    total = total + tapped[:, :, *within] if tapped.numel() else total
    torch.mul(total, gains.view(-1, *[1] * len(grid.axes)), out=out)


def empty_like(maps: Tensor, units: Tensor) -> Tensor:
    """Room for the gradient by `maps`, in the dtype of the work."""
    return units.new_empty(maps.shape)


def room_for_spectra(shape: tuple[int, ...], units: Tensor) -> Tensor:
    """For those of planes of this `shape`."""
    return units.new_empty(*shape[:-1], shape[-1] // 2 + 1, dtype=units.dtype.to_complex())


def under_taps(maps: Tensor, taps: Taps) -> Tensor:
    """The planes (D, K, *grid) of the maps, as the `taps` read them."""
    return maps.flatten(2) if taps.weight.numel() else maps.new_empty(*maps.shape[:2], 0)


def _scaled(maps: Tensor, units: Tensor) -> Tensor:
    return maps.to(units.dtype) / units.view(-1, *[1] * (maps.ndim - 2))


def transform(planes: Tensor, reach: tuple[int, ...], out: Tensor | None = None) -> Tensor:
    """The spectra of planes that are zero from `reach` on, along each axis."""
    return torch.fft.rfftn(planes, dim=[*range(3, planes.ndim)], out=out)


def transform_back(spectra: Tensor, reach: tuple[int, ...]) -> Tensor:
    """The planes of `spectra`, which may be overwritten, times their size. Right up to `reach`."""
    return torch.fft.irfftn(spectra, dim=[*range(3, spectra.ndim)], norm="forward")


def mix(filters: list[Tensor], spectra: Tensor) -> Tensor:
    """Σ_k of L filters (A, K, *modes) times spectra (L, D, K, *modes): (L, D, A, *modes)."""
    weights = torch.stack(filters)
    terms = (weights[:, None, :, k] * spectra[:, :, None, k] for k in range(spectra.shape[2]))
    return reduce(torch.add, terms)


def expand(
    sums: Tensor, maps: Tensor, taps: Taps, grid: Grid, order: int, slopes: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """Eq. 2 on the power sums p_l (L, D, A, *grid), then the taps on `maps` from `under_taps`.

    Powers beyond L count as zero. Gives C¹ … Cᴸ in the shape of `sums`, zero off the centres;
    the totals of C¹ … Cᴺ over the centres, (D, A, N) float64; and, if `slopes`, the totals'
    derivatives by the taps' weights, (D, A, N, T).
    """
    sums = sums.flatten(3)
    series, fold = recursion(sums, order) * grid.inside, partial(_fold, maps, taps)
    count = taps.weight.shape[1]
    tap_slopes = maps.new_zeros(*sums.shape[1:3], order, count, dtype=torch.float64)
    for tap, others in _without_each(fold, series, range(count * slopes)):
        slope = (others[:-1] * _under(maps, taps, tap)).sum(dim=3, dtype=torch.float64)
        tap_slopes[..., tap] = slope.permute(1, 2, 0)
    series = reduce(fold, range(count), series)
    totals = series[1:].sum(dim=3, dtype=torch.float64).permute(1, 2, 0)
    return series[1 : len(sums) + 1].unflatten(3, grid.shape), totals, tap_slopes


def expand_back(
    sums: Tensor, maps: Tensor, taps: Taps, grid: Grid, seeds: Tensor, shares: Tensor | None
) -> tuple[Tensor, Tensor, Tensor]:
    """`expand`, for the derivatives of Σ `seeds` (D, A, N) × totals.

    Gives Σ_{m≥1} seeds_{l+m} Cᵐ for each l, in the shape of `sums`; the derivatives by the taps'
    weights, (D, A, T); and those by the pixels under the taps, (D, K, *grid). For the last, the
    filters are summed with these `shares` (A,). Without shares or taps, it is empty.
    """
    sums, order = sums.flatten(3), seeds.shape[2]
    series, fold = recursion(sums, order - 1) * grid.inside, partial(_fold, maps, taps)
    count, by_order = taps.weight.shape[1], seeds.to(maps).permute(2, 0, 1)[..., None]
    tap_slopes = seeds.new_zeros(*seeds.shape[:2], count)
    tapped = maps.new_zeros(
        len(maps) * (count > 0 and shares is not None), maps.shape[1], sums.shape[3]
    )
    for tap, others in _without_each(fold, series, range(count)):
        slope = (by_order * others).sum(dim=0)
        tap_slopes[..., tap] = (slope * _under(maps, taps, tap)).sum(dim=2, dtype=torch.float64)
        if shares is not None:
            moved = slope.gather(2, _shifted(maps, -taps.shift[:, tap]).expand_as(slope))
            to_channel = one_hot(taps.channel[:, tap], maps.shape[1]).T * taps.weight[:, tap]
            tapped += (to_channel * shares).to(maps) @ moved
    series, planes = reduce(fold, range(count), series), torch.zeros_like(sums)
    for power in range(1, len(sums) + 1):
        planes[power - 1] = (by_order[power:] * series[1 : order - power + 1]).sum(dim=0)
    return planes.unflatten(3, grid.shape), tap_slopes, tapped.unflatten(2, grid.shape)


def _shifted(maps: Tensor, shifts: Tensor) -> Tensor:
    return (torch.arange(maps.shape[2], device=maps.device) + shifts[:, None]) % maps.shape[2]


def _under(maps: Tensor, taps: Taps, tap: int) -> Tensor:
    return maps[:, taps.channel[:, tap, None], _shifted(maps, taps.shift[:, tap])]


def _fold(maps: Tensor, taps: Taps, series: Tensor, tap: int) -> Tensor:
    product = taps.weight[:, tap, None] * _under(maps, taps, tap)
    return torch.cat([series[:1], series[1:] + product * series[:-1]])


def _without_each(fold: Callable, series: Tensor, among: range) -> Iterator[tuple[int, Tensor]]:
    """Each tap, and the series with all the others: its slope at order n is its pixel × Cⁿ⁻¹."""
    if len(among) == 1:
        yield among[0], series
    elif among:
        halves = among[: len(among) // 2], among[len(among) // 2 :]
        for left_out, folded in (halves, halves[::-1]):
            yield from _without_each(fold, reduce(fold, folded, series), left_out)


def pairs_of(planes: int) -> list[tuple[int, int]]:
    """The (m − 1, l − 1) of each correlation ⟨Cᵐ Sˡ⟩ that the Jacobian needs."""
    return [(m, j) for j in range(planes) for m in range(planes - j)]


def cross(moments: Tensor, powers: Tensor, a: int, rows: range) -> Tensor:
    """Re(Ĉᵐ* Ŝˡ) of filter `a` for each pair (m, l), summed over ±`rows` of the first axis.

    Spectra (L, D, A, *modes) and (L, D, K, *modes) give (D, pairs, K, rows, *other modes).
    """
    m, j = torch.tensor(pairs_of(len(powers))).T
    positive = torch.arange(rows.start, rows.stop, device=powers.device)

    def product(row: Tensor) -> Tensor:
        left, right = moments[:, :, a, row][m], powers[:, :, :, row][j]
        return (left[:, :, None].conj() * right).real

    return (product(positive) + product(-positive)).transpose(0, 1)


def add_cross(total: Tensor | None, left: Tensor, right: Tensor, real: bool) -> Tensor:
    """`total` plus Σ_d `left`* `right`, or its `real` part.

    Spectra (L, D, A, *modes) and (L, D, K, *modes) give (L, A, K, *modes).
    """
    sums = torch.stack([(each[:, :, None].conj() * right).sum(dim=1) for each in left.unbind(2)], 1)
    sums = sums.real if real else sums
    return sums if total is None else total + sums
