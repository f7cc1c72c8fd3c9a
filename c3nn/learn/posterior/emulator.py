"""The likelihood of a map's summaries s, learned from simulations.

    z = flow(s · projection − trend(θ) | θ) is a unit Gaussian

The trend is a polynomial in the parameters' coordinates θ, and does most of the work. The flow
learns how the scatter about it, and what the polynomial misses, vary with θ.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement
from math import comb
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector, vector_to_parameters
from zuko.flows import MAF

from c3nn.learn.likelihood import LEAST_ERROR
from c3nn.seeds import stream

HIGHEST_DEGREE, MOST_TERMS, POINTS_A_TERM = 5, 90, 4
LEAST_EXPLAINED = 0.005  # of a summary's variance, by the trend, for it to be used
HIDDEN, RATE, MOST_STEPS, PATIENCE, MOST_MAPS = 16, 0.02, 200, 20, 8192  # of the flow's training


@dataclass(frozen=True)
class Emulator:
    """For summaries of P parameters, of which S combinations tell something."""

    projection: np.ndarray  # (P, S)
    powers: np.ndarray  # (terms, P) of the coordinates, in each term of the polynomial
    trend: np.ndarray  # (terms, S)
    weights: np.ndarray  # the flow's
    shared_axes: np.ndarray  # (S, S) the directions of z in which maps of one group are correlated
    shared: np.ndarray  # (S,) those correlations

    @classmethod
    def fit(
        cls,
        summaries: np.ndarray,
        theta: np.ndarray,
        groups: np.ndarray,
        folds: np.ndarray,
        seed: int,
    ) -> Self:
        """To the `summaries` of maps at `theta`, each compressed by a fit that lacked its fold."""
        _, member = np.unique(groups, return_inverse=True)
        projection, powers, trend, residuals = _fit_trend(summaries, theta, folds)
        blank = cls(projection, powers, trend, *[np.zeros(0)] * 3)
        if not residuals.size:
            return blank
        left, given = torch.tensor(residuals).float(), torch.tensor(theta).float()
        fitted = replace(blank, weights=_train(blank._flow, left, given, folds == folds[0], seed))
        z = fitted._flow(given).transform(left).double().numpy()

        sums = np.zeros((member.max() + 1, z.shape[1]))
        np.add.at(sums, member, z)
        pairs = (np.bincount(member) ** 2).sum() - len(z)
        shared, axes = np.linalg.eigh((sums.T @ sums - z.T @ z) / pairs if pairs else 0 * z.T @ z)
        # All maps also share the trend's own error.
        least = np.count_nonzero(trend.any(axis=1)) / len(z)
        return replace(fitted, shared_axes=axes, shared=shared.clip(least, 1))

    def misfit(self, summaries: Tensor, maps: Tensor, theta: Tensor) -> tuple[Tensor, Tensor]:
        """χ² and the log of the flow's Jacobian, (B, M), at coordinates `theta` (B, M, P).

        Each of the `summaries` (B, P) is the mean over so many `maps` (B,) of one group. The flow
        is affine in s, so their z has the mean that this gives it.
        """
        projection, trend, axes, shared = (
            theta.new_tensor(each)
            for each in (self.projection, self.trend, self.shared_axes, self.shared)
        )
        residuals = (summaries @ projection)[:, None] - _terms(theta, self.powers) @ trend
        z, jacobian = self._flow(theta).transform.call_and_ladj(residuals)
        variance = shared + (1 - shared) / maps[:, None]
        return ((z @ axes).square() @ variance.reciprocal()[..., None])[..., 0], jacobian

    @cached_property
    def _flow(self) -> MAF:
        parameters, summaries = self.projection.shape
        with torch.random.fork_rng(devices=[]):
            flow = MAF(
                summaries,
                parameters,
                transforms=1,
                passes=1,
                hidden_features=[HIDDEN],
                activation=torch.nn.Softsign,
            )
        if self.weights.size:
            vector_to_parameters(torch.tensor(self.weights), flow.parameters())
        return flow.requires_grad_(False)


def _terms(theta: Tensor, powers: np.ndarray) -> Tensor:
    """The polynomial's terms (…, terms). Each is an earlier one times a coordinate."""
    terms, theta = {(0,) * powers.shape[1]: torch.ones_like(theta[..., 0])}, theta.movedim(-1, 0)
    for power in powers[1:]:
        axis = power.argmax()
        terms[*power] = terms[*(power - (np.arange(len(power)) == axis))] * theta[axis]
    return torch.stack([*terms.values()]).movedim(0, -1)


def _fit_trend(summaries: np.ndarray, theta: np.ndarray, folds: np.ndarray) -> list[np.ndarray]:
    """The projection, powers and trend, and whitened residuals from trends fitted to other folds.

    Each combination of the summaries gets the degree that predicts it best, or is left out.
    """
    count = theta.shape[1]
    most = min(MOST_TERMS, len(np.unique(theta, axis=0)) // POINTS_A_TERM)
    highest = min(HIGHEST_DEGREE, *(len(np.unique(column)) - 2 for column in theta.T))
    sizes = [
        comb(count + d, d) for d in range(1, highest + 1) if d == 1 or comb(count + d, d) <= most
    ]
    factors = combinations_with_replacement(range(count + 1), len(sizes))  # 0 stands for 1
    powers = np.array([np.bincount(each, minlength=count + 1)[1:] for each in factors])
    powers = powers[powers.sum(axis=1).argsort(kind="stable")]
    terms = _terms(torch.tensor(theta), powers).numpy()

    def fitted(size: int, rows: np.ndarray | slice, values: np.ndarray) -> np.ndarray:
        own = np.linalg.lstsq(terms[rows, :size], values[rows])[0]
        return np.pad(own, [(0, len(powers) - size), (0, 0)])

    variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(summaries.T)))
    whitening = directions[:, variances > LEAST_ERROR] / np.sqrt(variances[variances > LEAST_ERROR])
    white = summaries @ whitening
    residuals = np.zeros((len(sizes), *white.shape))
    for own, size in zip(residuals, sizes, strict=True):
        for fold in np.unique(folds):
            own[folds == fold] = (white - terms @ fitted(size, folds != fold, white))[folds == fold]
    products = residuals.mT @ residuals / len(white) + LEAST_ERROR * np.eye(white.shape[1])
    rotation = np.linalg.eigh(products[np.linalg.slogdet(products).logabsdet.argmin()])[1]
    errors = (rotation * (products @ rotation)).sum(axis=1)  # (degrees, combinations)
    (used,) = np.nonzero(errors.min(axis=0) < 1 - LEAST_EXPLAINED)
    degree, rotation = errors.argmin(axis=0)[used], rotation[:, used]

    trends = np.array([fitted(size, slice(None), white) for size in sizes]) @ rotation
    trend, left = (
        each[degree, :, np.arange(len(used))].T for each in (trends, residuals @ rotation)
    )
    scatter = left.T @ left / len(left) + LEAST_ERROR * np.eye(len(used))
    scale = np.linalg.inv(np.linalg.cholesky(scatter)).T
    size = sizes[degree.max(initial=0)]
    return [whitening @ rotation @ scale, powers[:size], trend[:size] @ scale, left @ scale]


@torch.enable_grad()
def _train(
    flow: MAF, residuals: Tensor, theta: Tensor, held_out: np.ndarray, seed: int
) -> np.ndarray:
    """The weights that suit the `held_out` maps best, on the way from a flow that does nothing."""
    rng = stream(seed, "flow")
    for number, each in enumerate(flow.parameters()):  # the first layer's, then the last one's
        each.data = each.new_tensor(rng.normal(size=each.shape) * (number < 2))
    training, validation = (
        rng.permutation(np.flatnonzero(rows))[:MOST_MAPS] for rows in (~held_out, held_out)
    )
    optimizer = torch.optim.Adam(flow.requires_grad_().parameters(), RATE)
    kept: list[tuple[float, Tensor]] = []
    rows = np.r_[training, validation]
    for step in range(MOST_STEPS):
        losses = -flow(theta[rows]).log_prob(residuals[rows])
        weights = parameters_to_vector(flow.parameters()).detach()
        kept.append((losses[len(training) :].mean().item(), weights))
        best = int(np.argmin([loss for loss, _ in kept]))
        if step - best >= PATIENCE:
            break
        optimizer.zero_grad()
        losses[: len(training)].mean().backward()
        optimizer.step()
    return kept[best][1].numpy()
