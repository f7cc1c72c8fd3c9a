"""The one pass over the maps: every number that the ladder's steps may use, block by block."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import batched
from math import factorial
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from c3nn.core.band_powers import Modes, band_powers
from c3nn.core.cumulants import (
    LEAST_VARIANCE,
    entries,
    of_matrices,
    plane_cumulants,
    standard_cumulants,
    symmetric,
)
from c3nn.core.devices import compiles
from c3nn.core.pixel_sums import PixelSums, tensor_sums
from c3nn.core.precision import full_precision
from c3nn.core.pyramid import pixel_weights, pyramid
from c3nn.core.threads import side_by_side
from c3nn.errors import InputError
from c3nn.learn.ladder.basis import FOURTH_PLANES, Basis, centred, mixed, rings

CPU_PIXELS, GPU_PIXELS = 2**20, 2**24  # measured at once: to stay in cache, or to fill a GPU
TASK_PIXELS, MOST_MAPS = 2**22, 64  # a thread's maps share the small algebra


class Block(NamedTuple):
    """Features that share one ridge strength. Order 2 comes both `linear` and as logarithms.

    No step uses order 0, which only shows whether a map is like the others.
    """

    order: int
    kind: Literal["means", "repeats", "single", "spectrum", "tensor"]
    level: int = 0
    linear: bool = False


@dataclass(frozen=True)
class Features:
    """What is measured through `basis`, on maps that have these `modes`."""

    basis: Basis
    modes: Modes

    @property
    def order(self) -> int:
        return int(self.basis.order)

    @property
    def sides(self) -> tuple[int, ...]:
        return self.modes.sides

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

        if not maps.is_cpu:
            return measure(maps)
        return torch.cat(side_by_side(measure, maps.split(_maps_in(TASK_PIXELS, maps))))

    def _blocks(self, maps: Tensor) -> list[tuple[Block, Tensor]]:
        chunks = maps.split(_maps_in(CPU_PIXELS if maps.is_cpu else GPU_PIXELS, maps))
        means, repeats, *moments = map(torch.cat, zip(*map(self._moments, chunks), strict=True))
        if not all(each.isfinite().all() for each in moments):
            raise InputError("the maps hold values that are infinite, or vastly beyond the rest")
        basis, device = self.basis, maps.device
        means = (means - basis.centre.to(device)).nan_to_num()
        blocks = [
            (Block(0, "means"), means / basis.units.to(device)),
            (Block(0, "repeats"), repeats.sqrt()),
            (Block(1, "means"), means * basis.mean_weights.to(device)),
        ]
        if self.order > 1:
            whitening = basis.bands.to(device)
            blocks += _both_forms(Block(2, "spectrum"), whitening @ moments[0] @ whitening.mT)
            blocks += self._cumulants(
                [PixelSums(*each) for each in batched(moments[1:], 4, strict=True)]
            )
        kinds = ("means", "repeats", "single", "spectrum", "tensor")
        return sorted(blocks, key=lambda each: (each[0].order, kinds.index(each[0].kind)))

    def _moments(self, maps: Tensor) -> list[Tensor]:
        """All map-sized work: means, repeats, band powers, then each level's mean `PixelSums`."""
        repeats = (maps[..., ::4, 1:] == maps[..., ::4, :-1]).flatten(2)
        repeats = repeats.sum(dim=2, dtype=torch.int32) / max(repeats.shape[2], 1)
        basis, (maps, seen, means) = self.basis, centred(maps)
        if self.order == 1:
            return [means, repeats]
        maps = mixed(basis.channels, maps)
        fewer = mixed(basis.spectral, maps) if len(basis.spectral) < maps.shape[1] else maps
        amplitudes = self.modes.amplitudes(fewer).mul_(self._mode_weights.to(maps.device))
        powers = band_powers(amplitudes, basis.band_modes.tolist())
        moments = [
            means,
            repeats,
            powers / seen.flatten(1).mean(dim=1).clamp(min=1e-9).view(-1, 1, 1, 1),
        ]
        weights = self._whole if maps.is_cpu and seen.all() else pixel_weights(seen, basis.depths)
        sums = tensor_sums
        if compiles(maps):
            from c3nn.core.compiled_sums import compiled_sums as sums
        levels = zip(basis.levels, pyramid(maps, weights, basis.depths), strict=True)
        for level, (planes, count) in levels:
            for each in sums(planes, level.single, level.leading, self.order, FOURTH_PLANES):
                moments.append(each / count.clamp(min=1).view(-1, *[1] * (each.ndim - 1)))
        return moments

    @cached_property
    def _whole(self) -> list[Tensor]:
        return pixel_weights(torch.ones(1, 1, *self.sides), self.basis.depths)

    @cached_property
    def _mode_weights(self) -> Tensor:
        return self.basis.ring_weights[rings(self.modes), None].float().repeat(1, 2)

    def _cumulants(self, levels: list[PixelSums]) -> Iterator[tuple[Block, Tensor]]:
        moments = torch.cat([each.powers for each in levels], dim=1).movedim(2, 0)
        yield Block(2, "single", linear=True), moments[0]
        yield Block(2, "single"), moments[0].clamp(min=LEAST_VARIANCE).log()
        for n, standard in enumerate(plane_cumulants(moments)[1:], start=3):
            yield Block(n, "single"), _tamed(standard, n)

        for number, (_, pairs, *higher) in enumerate(levels):
            planes = len(self.basis.levels[number].leading)
            covariance = symmetric(pairs, planes, 2)
            yield from _both_forms(Block(2, "tensor", number), covariance)
            for n, values in enumerate(higher[: self.order - 2], start=3):
                tensor = symmetric(values, planes if n == 3 else min(planes, FOURTH_PLANES), n)
                standard = entries(standard_cumulants(covariance, tensor), n)
                yield Block(n, "tensor", number), _tamed(standard, n)


def _maps_in(pixels: int, maps: Tensor) -> int:
    return min(max(pixels // maps[0].numel(), 1), MOST_MAPS if maps.is_cpu else len(maps))


def _both_forms(block: Block, covariances: Tensor) -> Iterator[tuple[Block, Tensor]]:
    yield block._replace(linear=True), entries(covariances, 2).flatten(1)
    yield block, entries(of_matrices(torch.log, covariances), 2).flatten(1)


def _tamed(standard: Tensor, order: int) -> Tensor:
    """Cumulants have long tails, which would rule a least-squares fit. Their noise goes as √n!."""
    return (standard * (6 / factorial(order)) ** 0.5).asinh()
