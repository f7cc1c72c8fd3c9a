"""The engine's inner loops as tensor operations: for any device, and differentiable.

These are the readable statement of each loop; `numba_loops` has the same functions, faster on a
CPU. Shapes: D maps, K channels, A filters, T taps, orders to N, L transformed powers, and planes
of Py × Px pixels whose spectra have Py × Q modes. Planes and spectra only pass from one loop to the
next, so each module keeps them in the kind of array that suits it.
"""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad

from c3nn.core.grid import Grid
from c3nn.core.plan import EXPONENTS
from c3nn.core.recursion import recursion

WORKING_SET = 2**26  # numbers in one chunk's planes: enough to fill a GPU
CHUNKS = 1  # in a task
MOST_MAPS = 4096  # in a task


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

    Shapes (L, D, K, Py, Px) and (N, D, K, bands in y, bands in x), the latter float64.
    """
    scaled = maps.to(units.dtype) / units[:, None, None]
    powers = torch.stack([scaled**n for n in range(1, order + 1)])
    padding = (0, grid.x.length - maps.shape[3], 0, grid.y.length - maps.shape[2])
    # Products, because index_add sums in no fixed order on a GPU.
    y, x = (one_hot(torch.tensor(axis.band)).to(axis.seen) for axis in (grid.y, grid.x))
    return pad(powers[:planes], padding), y.T @ powers.double() @ x


def transform(planes: Tensor, rows: int) -> Tensor:
    """The spectra of planes that are zero beyond their first `rows`."""
    return torch.fft.rfft2(planes)


def transform_back(spectra: Tensor, rows: int) -> Tensor:
    """Py Px times the planes of these spectra, which may be overwritten. Only `rows` are used."""
    return torch.fft.irfft2(spectra, norm="forward")


def mix(filters: list[Tensor], spectra: Tensor) -> Tensor:
    """Σ_k of L filters (A, K, Py, Q) times spectra (L, D, K, Py, Q): (L, D, A, Py, Q)."""
    weights = torch.stack(filters)
    terms = (weights[:, None, :, k] * spectra[:, :, None, k] for k in range(spectra.shape[2]))
    return reduce(torch.add, terms)


def expand(
    sums: Tensor, powers: Tensor, taps: Taps, grid: Grid, order: int, slopes: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """Eq. 2 on the power sums p_l (L, D, A, Py, Px), then the taps on the first of `powers`.

    Powers beyond L count as zero. Gives C¹ … Cᴸ in the shape of `sums`, zero off the centres;
    the totals of C¹ … Cᴺ over the centres, (D, A, N) float64; and, if `slopes`, the totals'
    derivatives by the taps' weights, (D, A, N, T).
    """
    sums, maps = sums.flatten(3), powers[0].flatten(2)
    series = recursion(sums, order) * grid.inside

    def pixels_under(tap: int) -> Tensor:
        position = torch.arange(maps.shape[2], device=maps.device) + taps.shift[:, tap, None]
        return maps[:, taps.channel[:, tap, None], position % maps.shape[2]]

    def fold(series: Tensor, tap: int) -> Tensor:
        product = taps.weight[:, tap, None] * pixels_under(tap)
        return torch.cat([series[:1], series[1:] + product * series[:-1]])

    count = taps.weight.shape[1]
    tap_slopes = maps.new_zeros(*sums.shape[1:3], order, count, dtype=torch.float64)

    def leave_each_out(series: Tensor, among: range) -> None:
        """A tap's slope at order n is its pixel times Cⁿ⁻¹ of everything else."""
        if len(among) == 1:
            slope = (series[:-1] * pixels_under(among[0])).sum(dim=3, dtype=torch.float64)
            tap_slopes[..., among[0]] = slope.permute(1, 2, 0)
            return
        halves = among[: len(among) // 2], among[len(among) // 2 :]
        for left_out, folded in (halves, halves[::-1]):
            leave_each_out(reduce(fold, folded, series), left_out)

    if slopes and count:
        leave_each_out(series, range(count))
    series = reduce(fold, range(count), series)
    totals = series[1:].sum(dim=3, dtype=torch.float64).permute(1, 2, 0)
    return series[1 : len(sums) + 1].unflatten(3, grid.shape), totals, tap_slopes


def pairs_of(planes: int) -> list[tuple[int, int]]:
    """The (m − 1, l − 1) of each correlation ⟨Cᵐ Sˡ⟩ that the Jacobian needs."""
    return [(m, j) for j in range(planes) for m in range(planes - j)]


def cross(moments: Tensor, powers: Tensor, a: int, rows: range) -> Tensor:
    """Re(Ĉᵐ* Ŝˡ) of filter `a`, summed over ±q_y, for `rows` of q_y and each pair (m, l).

    Spectra (L, D, A, Py, Q) and (L, D, K, Py, Q) give (rows, D, pairs, K, Q or more).
    """
    m, j = torch.tensor(pairs_of(len(powers))).T
    positive = torch.arange(rows.start, rows.stop, device=powers.device)

    def product(row: Tensor) -> Tensor:
        left, right = moments[:, :, a, row][m], powers[..., row, :][j]
        return (left[:, :, None].conj() * right).real

    return (product(positive) + product(-positive)).permute(3, 1, 0, 2, 4)
