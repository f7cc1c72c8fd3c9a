"""The one pass over the maps: every number that the ladder's steps may use, block by block."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import factorial
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from c3nn.core import cumulants
from c3nn.core.band_powers import Modes, band_powers
from c3nn.core.cumulants import entries, of_matrices
from c3nn.core.precision import full_precision
from c3nn.core.pyramid import pyramid
from c3nn.core.threads import side_by_side
from c3nn.errors import InputError
from c3nn.learn.ladder.basis import FOURTH_PLANES, Basis, centred, mixed, rings

CPU_PIXELS, GPU_PIXELS = 2**17, 2**24  # measured at once: to stay in cache, or to fill a GPU


class Block(NamedTuple):
    """Features that share one ridge strength. Order 2 comes both `linear` and as logarithms."""

    order: int
    kind: Literal["means", "single", "spectrum", "tensor"]
    level: int = 0
    linear: bool = False


@dataclass(frozen=True)
class Features:
    """What is measured up to `order`, through `basis`, on maps that have these `modes`."""

    basis: Basis
    modes: Modes
    sides: tuple[int, ...]
    order: int

    @cached_property
    def columns(self) -> dict[Block, slice]:
        """Where each block lies, in the order in which the ladder tries them: simplest first."""
        columns, start = {}, 0
        for block, values in self._blocks(torch.zeros(1, len(self.basis.channels), *self.sides)):
            columns[block] = slice(start, start := start + values.shape[1])
        return columns

    @full_precision()
    def __call__(self, maps: Tensor) -> Tensor:
        """`maps` (D, K, *sides), with NaN for masked pixels, give (D, features) as float32."""

        def measure(some: Tensor) -> Tensor:
            return torch.cat([values.float() for _, values in self._blocks(some)], dim=1)

        at_once = (CPU_PIXELS if maps.is_cpu else GPU_PIXELS) // maps[0].numel()
        chunks = maps.split(max(at_once, 1))
        return torch.cat(side_by_side(measure, chunks) if maps.is_cpu else [*map(measure, chunks)])

    def _blocks(self, maps: Tensor) -> list[tuple[Block, Tensor]]:
        if maps.isinf().any():
            raise InputError("the maps hold values that are infinite")
        basis, device = self.basis, maps.device
        maps, seen, means = centred(maps)
        means = (means - basis.centre.to(device)) * basis.mean_weights.to(device)
        blocks = [(Block(1, "means"), means.nan_to_num())]
        if self.order > 1:
            maps = mixed(basis.channels, maps)
            blocks += [*self._spectrum(maps, seen), *self._levels(maps, seen)]
        kinds = ("means", "single", "spectrum", "tensor")
        return sorted(blocks, key=lambda each: (each[0].order, kinds.index(each[0].kind)))

    @cached_property
    def _mode_weights(self) -> Tensor:
        return self.basis.ring_weights[rings(self.modes), None].float().repeat(1, 2)

    def _spectrum(self, maps: Tensor, seen: Tensor) -> Iterator[tuple[Block, Tensor]]:
        basis = self.basis
        if len(basis.spectral) < len(basis.channels):
            maps = mixed(basis.spectral, maps)
        amplitudes = self.modes.amplitudes(maps).mul_(self._mode_weights.to(maps.device))
        powers = band_powers(amplitudes, basis.band_modes.tolist())
        powers /= seen.flatten(1).mean(dim=1).clamp(min=1e-9)[:, None, None, None]
        whitening = basis.bands.to(maps.device)
        yield from _both_forms(Block(2, "spectrum"), whitening @ powers @ whitening.mT)

    def _levels(self, maps: Tensor, seen: Tensor) -> Iterator[tuple[Block, Tensor]]:
        singles = []
        levels = zip(self.basis.levels, pyramid(maps, seen, self.basis.depths), strict=True)
        for number, (level, (planes, count)) in enumerate(levels):
            pixels = count.flatten().clamp(min=1)
            sums = cumulants.plane_moments(mixed(level.single, planes), self.order)
            singles.append(sums / pixels[:, None])
            tensors = cumulants.moment_tensors(
                mixed(level.leading, planes), self.order, FOURTH_PLANES
            )
            covariance, *higher = (
                (each.movedim(0, -1) / pixels).movedim(-1, 0) for each in tensors
            )
            yield from _both_forms(Block(2, "tensor", number), covariance)
            for n, moments in enumerate(higher, start=3):
                standard = entries(cumulants.standard_cumulants(covariance, moments), n)
                yield Block(n, "tensor", number), _tamed(standard, n)

        moments = torch.cat(singles, dim=2)
        yield Block(2, "single", linear=True), moments[0]
        yield Block(2, "single"), moments[0].clamp(min=cumulants.LEAST_VARIANCE).log()
        for n, standard in enumerate(cumulants.plane_cumulants(moments)[1:], start=3):
            yield Block(n, "single"), _tamed(standard, n)


def _both_forms(block: Block, covariances: Tensor) -> Iterator[tuple[Block, Tensor]]:
    yield block._replace(linear=True), entries(covariances, 2).flatten(1)
    yield block, entries(of_matrices(torch.log, covariances), 2).flatten(1)


def _tamed(standard: Tensor, order: int) -> Tensor:
    """Cumulants have long tails, which would rule a least-squares fit. Their noise goes as √n!."""
    return (standard * (6 / factorial(order)) ** 0.5).asinh()
