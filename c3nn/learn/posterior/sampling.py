"""Draws from many maps' posteriors at once, by sequential Monte Carlo.

Draws from the prior are weighted by ever higher powers of the likelihood, resampled, and moved.
Every map uses the same random numbers, so its draws do not depend on the maps beside it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from c3nn.core.precision import full_precision
from c3nn.core.threads import side_by_side
from c3nn.learn.posterior.emulator import Emulator
from c3nn.learn.posterior.prior import Prior
from c3nn.seeds import stream

AT_ONCE = 2**15  # draws, over all the maps of one task
STRIDE = 1.5  # the scatter of a stage's log weights, which leaves about half of the draws alive
MOST_STAGES = 60


class Draws(NamedTuple):
    """For B maps, M draws each."""

    coordinates: np.ndarray  # (B, M, P)
    misfit: np.ndarray  # (B,) the least χ² of any draw


@dataclass(frozen=True)
class Posterior:
    """Of the parameters with these `names`, given a map's summaries."""

    names: list[str]
    prior: Prior
    emulator: Emulator

    @full_precision()
    def draw(self, summaries: np.ndarray, count: int, maps: np.ndarray | None = None) -> Draws:
        """`count` draws for each of the `summaries` (B, P), which are means over so many `maps`."""
        start = torch.tensor(self.prior.draw(count, stream(0, "prior"))).float()
        if not self.emulator.weights.size:
            return Draws(start.repeat(len(summaries), 1, 1).numpy(), np.zeros(len(summaries)))
        given = torch.tensor(summaries).float()
        counts = torch.ones(len(given)) if maps is None else torch.tensor(maps).float()
        tasks = torch.arange(len(given)).split(max(AT_ONCE // count, 1))
        parts = side_by_side(lambda rows: self._temper(given[rows], counts[rows], start), tasks)
        return Draws(*(torch.cat(each).numpy() for each in zip(*parts, strict=True)))

    def _temper(self, summaries: Tensor, maps: Tensor, start: Tensor) -> tuple[Tensor, Tensor]:
        rng, (count, dimensions) = stream(0, "posterior"), start.shape
        tilt, evenly = start.new_tensor(self.prior.tilt), (torch.arange(count) + 0.5) / count

        def log_likelihood(rows: Tensor, theta: Tensor) -> Tensor:
            squares, jacobian = self.emulator.misfit(summaries[rows], maps[rows], theta)
            return jacobian - squares / 2

        rows = everyone = torch.arange(len(summaries))
        draws, power = start.repeat(len(rows), 1, 1), torch.zeros(len(rows), 1)
        theta, logs = draws, log_likelihood(rows, draws)
        for stage in range(MOST_STAGES, 0, -1):
            rise = (STRIDE / logs.std(dim=1, keepdim=True)).clamp(max=1 - power)
            rise = rise if stage > 1 else 1 - power
            last, power = (rise == 1 - power)[:, 0], power + rise
            running = (rise * logs).softmax(dim=1).cumsum(dim=1)
            kept = torch.searchsorted(running, evenly.repeat(len(rows), 1)).clamp(max=count - 1)
            theta, logs = theta.take_along_dim(kept[..., None], 1), logs.gather(1, kept)
            for _ in range(3 + dimensions):
                # Along the difference of two other draws, which knows the posterior's shape.
                first, second = (torch.tensor(rng.permutation(count)) for _ in range(2))
                lengths = 2 ** rng.uniform(-1.5, 0.5, (count, 1)) * 1.7 / dimensions**0.5
                step = (theta[:, first] - theta[:, second]) * start.new_tensor(lengths)
                new = log_likelihood(rows, theta + step)
                gain = power * (new - logs) + step @ tilt
                inside = torch.from_numpy(self.prior.contains((theta + step).numpy()))
                moves = inside & (gain > -start.new_tensor(rng.exponential(size=count)))
                theta, logs = theta + step * moves[..., None], new.where(moves, logs)
            draws[rows[last]] = theta[last]
            rows, theta, logs, power = (each[~last] for each in (rows, theta, logs, power))
            if not len(rows):
                break
        return draws, self.emulator.misfit(summaries[everyone], maps, draws)[0].amin(dim=1)
