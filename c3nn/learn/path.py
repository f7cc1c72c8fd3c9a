"""Round two: logistic regression on frozen moments, along a falling L1 penalty (Eq. 9).

    L(β, ε) = Σ_d weight_d · loss(β·z_d + ε, y_d) + λ Σ_j |β_j|

With more than two classes β_j has an entry for each, and |β_j| is its length. So a moment activates
once, for all classes.

A coefficient leaves zero where the loss's slope along it reaches λ. Those points are found by
root-finding, so the order of activation does not depend on the grid of λ.
"""

import warnings
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

import numpy as np
from scipy.optimize import brentq, minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lars_path_gram

from c3nn.learn.head import Head
from c3nn.learn.likelihood import Classes, balance, likelihood_of_classes
from c3nn.learn.sample import Sample


@dataclass(frozen=True)
class Solution:
    """The minimum of Eq. 9 at one λ. `activates` is the feature that leaves zero just below."""

    penalty: float
    head: Head
    activates: int | None = None


class Lasso:
    """Eq. 9 for `values` (maps, moments), which it standardises. The `weights` add up to 1."""

    def __init__(
        self, values: np.ndarray, targets: np.ndarray, weights: np.ndarray, likelihood: Classes
    ) -> None:
        self.targets, self.weights, self.likelihood = targets, weights, likelihood
        self.blank = Head.blank(values, likelihood.shape)
        self.features = self.blank.features(values)
        # The authors' path ends where scikit-learn's C = 1 / (maps λ) is 10.
        self.last_penalty = 0.1 / len(targets)

    @classmethod
    def on_rows(cls, sample: Sample, values: np.ndarray, rows: np.ndarray) -> Self:
        """For the `values` of these `rows`."""
        labels = sample.labels[rows]
        return cls(values, labels, balance(labels), likelihood_of_classes(len(sample.classes)))

    def reweighted(self, weights: np.ndarray) -> Self:
        """The same problem with other `weights`."""
        other = copy(self)
        other.weights = weights
        return other

    def derivatives(self, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The likelihood's `derivatives`, of the weighted loss."""
        slope, root = self.likelihood.derivatives(outputs, self.targets)
        return self.weights[:, None] * slope, np.sqrt(self.weights)[:, None, None] * root

    def slopes(self, head: Head) -> np.ndarray:
        """How steeply the loss falls along each feature's coefficients."""
        return lengths(self.features.T @ self.derivatives(head.linear(self.features))[0])

    def solve(
        self, penalty: float, among: list[int] | None = None, start: Head | None = None
    ) -> Solution:
        """The minimum over the features `among`, or all, by Newton steps that are exact lassos."""
        start, among = start or self.blank, among or list(range(self.features.shape[1]))
        features = self.features[:, among]
        point = np.concatenate([start.coefficients[among], [start.intercept]])

        def loss(point: np.ndarray) -> float:
            losses = self.likelihood.losses(features @ point[:-1] + point[-1], self.targets)
            return (self.weights * losses).sum() + penalty * lengths(point[:-1]).sum()

        current = loss(point)
        for _ in range(100):
            target = self._newton_target(features, point, penalty)
            for fraction in 0.5 ** np.arange(20):
                trial = target + (1 - fraction) * (point - target)
                if (gain := current - loss(trial)) > -1e-15:
                    point, current = trial, current - gain
                    break
            if gain < 1e-11 * current:
                break
        coefficients = np.zeros_like(start.coefficients)
        coefficients[among] = point[:-1]
        return Solution(penalty, replace(start, coefficients=coefficients, intercept=point[-1]))

    def _newton_target(self, features: np.ndarray, point: np.ndarray, penalty: float) -> np.ndarray:
        """The minimum of the loss's quadratic model about `point`, plus the penalty."""
        slope, root = self.derivatives(features @ point[:-1] + point[-1])
        constant, centred = root.reshape(slope.size, -1), by_output(features, root)
        inverse = np.linalg.pinv(constant.T @ constant, hermitian=True, rtol=1e-13)
        centre = inverse @ (constant.T @ centred)  # centring frees the intercept
        centred -= constant @ centre
        hessian, now = centred.T @ centred, point[:-1].ravel()
        gradient = (features.T @ slope).ravel() - slope.sum(axis=0) @ centre
        # In units of λ, since the solvers' tolerances are absolute.
        pull, gram = (hessian @ now - gradient) / penalty, hessian / penalty
        new = _lars(pull, gram) if point.ndim == 1 else _group_lasso(pull, gram, point[:-1])
        shift = inverse @ slope.sum(axis=0) + centre @ (new - now)
        return np.append(new, point[-1] - shift).reshape(point.shape)

    def path(self, points_a_decade: int = 10) -> Iterator[Solution]:
        """The solutions along falling λ: on a logarithmic grid, and at every activation."""
        slopes = self.slopes(self.blank)
        first = float(slopes.max())
        yield Solution(2 * max(first, self.last_penalty), self.blank)
        if first <= self.last_penalty:
            return
        active = [int(slopes.argmax())]
        yield (above := Solution(first, self.blank, activates=active[0]))

        points = int(points_a_decade * np.log10(first / self.last_penalty)) + 2
        for penalty in np.geomspace(first, self.last_penalty, points)[1:]:
            while self._excess(below := self.solve(penalty, active, above.head), active).max() > 0:
                above = self._activation(above, penalty, active)
                active.append(int(self._excess(above, active).argmax()))
                yield replace(above, activates=active[-1])
            yield (above := below)

    def activations(self, count: int) -> list[int]:
        """The first `count` features to activate."""
        path = self.path(points_a_decade=5)
        return list(islice((at.activates for at in path if at.activates is not None), count))

    def _excess(self, at: Solution, active: list[int]) -> np.ndarray:
        """By what fraction the slope exceeds λ, for each feature that has not activated."""
        excess = self.slopes(at.head) / at.penalty - 1 - 1e-6  # a duplicate stays out
        excess[active] = -1
        return excess

    def _activation(self, above: Solution, below: float, active: list[int]) -> Solution:
        """Where a further feature activates, between `above` and λ = `below`."""

        def excess(penalty: float) -> float:
            return self._excess(self.solve(penalty, active, above.head), active).max()

        if excess(above.penalty) >= 0:  # a tie with the feature before
            return above
        penalty = brentq(excess, below, above.penalty, xtol=1e-7 * below)
        return self.solve(penalty, active, above.head)


def lengths(coefficients: np.ndarray) -> np.ndarray:
    """|β_j| for each feature j."""
    return np.linalg.norm(coefficients.reshape(len(coefficients), -1), axis=1)


def by_output(features: np.ndarray, root: np.ndarray) -> np.ndarray:
    """J such that JᵀJ is the loss's curvature by the coefficients of `features`, (D O, F O)."""
    products = root[:, :, None, :] * features[:, None, :, None]
    return products.reshape(len(root) * root.shape[1], -1)


def _lars(pull: np.ndarray, gram: np.ndarray) -> np.ndarray:
    """The minimum of ½ βᵀ gram β − pull · β + Σ |β_j|."""
    with warnings.catch_warnings():
        # LARS warns when it passes over a feature that duplicates an active one.
        warnings.simplefilter("ignore", ConvergenceWarning)
        return lars_path_gram(
            pull, gram, n_samples=1, alpha_min=1.0, method="lasso", return_path=False
        )[2]


def _group_lasso(pull: np.ndarray, gram: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The same for vectors β_j, the rows of `start`.

    |β_j| is the least ½ (|β_j|² / η_j + η_j) for η_j ≥ 0. At fixed η that is a ridge, and what
    remains is smooth and convex in η.
    """

    def ridge(eta: np.ndarray) -> np.ndarray:
        eta = eta.repeat(start.shape[1])
        return eta * np.linalg.solve(gram * eta + np.eye(len(eta)), pull)

    def value_and_slope(eta: np.ndarray) -> tuple[float, np.ndarray]:
        beta = ridge(eta)
        return eta.sum() - pull @ beta, 1 - lengths((pull - gram @ beta).reshape(start.shape)) ** 2

    bounds = [(0, None)] * len(start)
    return ridge(minimize(value_and_slope, lengths(start), jac=True, bounds=bounds, tol=1e-15).x)
