"""Weighted least squares that grows a block of features at a time, each with its own ridge.

    minimise  Σ_d w_d |y_d − β·x_d|² + Σ_blocks λ_block |β_block|²

Everything follows from each fold's sums of products, so no fit reads the features again.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.linalg import solve_triangular

from c3nn.core.threads import side_by_side
from c3nn.learn.likelihood import LEAST_ERROR

STRENGTHS = torch.logspace(2, -6, 17, dtype=torch.float64)  # λ, for features of unit variance
ROWS = 2048  # in one product


def fold_products(design: np.ndarray, weights: np.ndarray, folds: np.ndarray) -> list[Tensor]:
    """Σ w z zᵀ over each fold from 0 up, for rows z = (features…, 1, targets…) of `design`."""

    def products(fold: int) -> Tensor:
        total = torch.zeros(design.shape[1], design.shape[1], dtype=torch.float64)
        rows = np.flatnonzero(folds == fold)
        for some in np.split(rows, range(ROWS, len(rows), ROWS)):
            weighted = torch.tensor(design[some] * np.sqrt(weights[some, None]))
            total.addmm_(weighted.T, weighted)
        return total

    return side_by_side(products, range(folds.max() + 1))


@dataclass(frozen=True)
class Ridge:
    """A fit on some folds' products, of the features in `columns`, to be judged on another's."""

    training: list[Tensor]
    held_out: Tensor
    targets: slice
    columns: Tensor
    root: Tensor  # the lower Cholesky factor of those features' products plus their ridges
    projection: Tensor  # root⁻¹ times their products with the targets

    @classmethod
    def constant(cls, training: list[Tensor], held_out: Tensor, targets: int) -> Self:
        """The fit of the intercept alone."""
        one = len(held_out) - targets - 1
        row = torch.stack([each[one : one + 1, one:] for each in training]).mean(dim=0)
        root, last = row[:, :1].sqrt(), slice(one + 1, None)
        return cls(training, held_out, last, torch.tensor([one]), root, row[:, 1:] / root)

    def products(self, rows: Tensor | slice, columns: slice) -> Tensor:
        return torch.stack([each[rows, columns] for each in self.training]).mean(dim=0)

    def coefficients(self) -> Tensor:
        """β for every feature and then the intercept, (features + 1, targets)."""
        own = solve_triangular(self.root.T, self.projection, upper=True)
        return own.new_zeros(self.targets.start, own.shape[1]).index_add_(0, self.columns, own)


class Extension:
    """`fit` with a further `block` of features, at every strength at once."""

    def __init__(self, fit: Ridge, block: slice) -> None:
        self.fit = fit
        self.columns = torch.cat([fit.columns, torch.arange(block.start, block.stop)])
        self.overlap = solve_triangular(fit.root, fit.products(fit.columns, block), upper=False)
        # What the earlier features leave of the block, and of its products with the targets.
        self.left = fit.products(block, block) - self.overlap.T @ self.overlap
        self.pull = fit.products(block, fit.targets) - self.overlap.T @ fit.projection

    def errors(self) -> Tensor:
        """The held-out errors' products (T, T) without the block, and at each of `STRENGTHS`."""
        fit, (values, vectors) = self.fit, torch.linalg.eigh(self.left)
        strengths = torch.cat([torch.tensor([torch.inf]), STRENGTHS])
        shrunk = (vectors.T @ self.pull)[:, None] / (values[:, None] + strengths)[..., None]
        new = vectors @ shrunk.flatten(1)
        rest = fit.projection.repeat(1, len(strengths)) - self.overlap @ new
        own = torch.cat([solve_triangular(fit.root.T, rest, upper=True), new])
        # The residual is z · (β, −1).
        residual = own.new_zeros(len(fit.held_out), own.shape[1]).index_add_(0, self.columns, own)
        residual[fit.targets] = -torch.eye(self.pull.shape[1]).repeat(1, len(strengths))
        left, right = (
            each.unflatten(1, (len(strengths), -1)) for each in (residual, fit.held_out @ residual)
        )
        return torch.einsum("fsi,fsj->sij", left, right)

    def at(self, strength: Tensor) -> Ridge:
        fit = self.fit
        corner = torch.linalg.cholesky(self.left + strength * torch.eye(len(self.left)))
        root = torch.block_diag(fit.root, corner)
        root[len(fit.root) :, : len(fit.root)] = self.overlap.T
        projection = torch.cat([fit.projection, solve_triangular(corner, self.pull, upper=False)])
        return Ridge(fit.training, fit.held_out, fit.targets, self.columns, root, projection)


def extend(fits: list[Ridge], block: slice) -> list[Ridge]:
    """The `fits` with `block` at the strength that their held-out folds prefer, if any helps.

    They go by the errors' volume, in which a target that is well measured counts like any other.
    """
    extensions = [Extension(fit, block) for fit in fits]
    errors = torch.stack([each.errors() for each in extensions]).sum(dim=0)
    best = int(torch.linalg.eigvalsh(errors).clamp(min=LEAST_ERROR).log().sum(dim=1).argmin())
    return [each.at(STRENGTHS[best - 1]) for each in extensions] if best else fits
