"""Round two: logistic regression on frozen moments, along a falling L1 penalty (Eq. 9).

    L(β, ε) = Σ_d weight_d · loss(β·z_d + ε, y_d) + λ Σ_j |β_j|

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
from scipy.optimize import brentq
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lars_path_gram

from c3nn.learn.head import Head
from c3nn.learn.likelihood import Likelihood, balance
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
        self, values: np.ndarray, targets: np.ndarray, weights: np.ndarray, likelihood: Likelihood
    ) -> None:
        self.targets, self.weights, self.likelihood = targets, weights, likelihood
        self.blank = Head.blank(values)
        self.features = self.blank.features(values)
        # The authors' path ends where scikit-learn's C = 1 / (maps λ) is 10.
        self.last_penalty = 0.1 / len(targets)

    @classmethod
    def on_rows(cls, sample: Sample, values: np.ndarray, rows: np.ndarray) -> Self:
        """For the `values` of these `rows`."""
        return cls(values, sample.targets[rows], balance(sample.labels[rows]), sample.likelihood)

    def reweighted(self, weights: np.ndarray) -> Self:
        """The same problem with other `weights`."""
        other = copy(self)
        other.weights = weights
        return other

    def derivatives(self, outputs: np.ndarray) -> list[np.ndarray]:
        """The weighted loss's slope and curvature by each map's output."""
        return [self.weights * each for each in self.likelihood.derivatives(outputs, self.targets)]

    def slopes(self, head: Head) -> np.ndarray:
        """The loss's derivative by each coefficient."""
        return self.derivatives(head.linear(self.features))[0] @ self.features

    def solve(
        self, penalty: float, among: list[int] | None = None, start: Head | None = None
    ) -> Solution:
        """The minimum over the features `among`, or all, by Newton steps that are exact lassos."""
        start, among = start or self.blank, among or list(range(self.features.shape[1]))
        features = self.features[:, among]
        point = np.append(start.coefficients[among], start.intercept)

        def loss(point: np.ndarray) -> float:
            losses = self.likelihood.losses(features @ point[:-1] + point[-1], self.targets)
            return (self.weights * losses).sum() + penalty * abs(point[:-1]).sum()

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
        head = replace(start, coefficients=coefficients, intercept=float(point[-1]))
        return Solution(penalty, head)

    def _newton_target(self, features: np.ndarray, point: np.ndarray, penalty: float) -> np.ndarray:
        """The minimum of the loss's quadratic model about `point`, plus the penalty."""
        residual, curvature = self.derivatives(features @ point[:-1] + point[-1])
        centre = curvature @ features / curvature.sum()  # centring frees the intercept
        centred = features - centre
        hessian = (centred.T * curvature) @ centred
        # In units of λ, since the tolerances of LARS are absolute.
        pull, gram = (hessian @ point[:-1] - residual @ centred) / penalty, hessian / penalty
        with warnings.catch_warnings():
            # LARS warns when it passes over a feature that duplicates an active one.
            warnings.simplefilter("ignore", ConvergenceWarning)
            _, _, coefficients = lars_path_gram(
                pull, gram, n_samples=1, alpha_min=1.0, method="lasso", return_path=False
            )
        shift = residual.sum() / curvature.sum() + centre @ (coefficients - point[:-1])
        return np.append(coefficients, point[-1] - shift)

    def path(self, points_a_decade: int = 10) -> Iterator[Solution]:
        """The solutions along falling λ: on a logarithmic grid, and at every activation."""
        slopes = abs(self.slopes(self.blank))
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
        excess = abs(self.slopes(at.head)) / at.penalty - 1 - 1e-6  # a duplicate stays out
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
