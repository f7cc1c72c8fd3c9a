"""The sums over pixels from which `cumulants` are made: nearly all of the ladder's arithmetic."""

from typing import NamedTuple

import torch
from torch import Tensor

from c3nn.core.cumulants import distinct


class PixelSums(NamedTuple):
    """Float64 sums for D maps. The last three hold a symmetric tensor's `distinct` entries."""

    powers: Tensor  # (D, S, order − 1): each single plane to the powers 2 … order
    pairs: Tensor
    triples: Tensor  # empty below order 3
    quadruples: Tensor  # empty below order 4


def tensor_sums(planes: Tensor, single: Tensor, leading: Tensor, order: int, few: int) -> PixelSums:
    """The sums for filters `single` (S, M) and `leading` (T, M) of `planes` (D, M, pixels).

    Only the first `few` leading filters enter the quadruples. This is the definition, for any
    device; `compiled_sums` is faster on a CPU.
    """
    one, z = single.to(planes) @ planes, leading.to(planes) @ planes
    one = one.double() if order > 4 else one  # a tall peak would leave float32's range
    powers = torch.stack([(one**n).sum(dim=2) for n in range(2, order + 1)], dim=2)
    count, (i, j) = len(leading), distinct(len(leading), 2).T
    place = torch.zeros(count, count, dtype=torch.long).index_put((i, j), torch.arange(len(i)))
    pairs = z[:, i] * z[:, j]
    triples = quadruples = pairs.new_zeros(len(z), 0)
    if order > 2:
        i, j, k = distinct(count, 3).T
        triples = (pairs @ z.mT)[:, place[i, j], k]
    if order > 3:
        i, j, k, m = distinct(min(few, count), 4).T
        quadruples = (pairs @ pairs.mT)[:, place[i, j], place[k, m]]
    return PixelSums(*(each.double() for each in (powers, pairs.sum(dim=2), triples, quadruples)))
