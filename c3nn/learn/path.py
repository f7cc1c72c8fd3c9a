"""Round two: logistic regression on frozen moments, along a falling L1 penalty (Eq. 9).

    L(β, ε) = Σ_d weight_d · crossentropy(β·z_d + ε, y_d) + λ Σ_j |β_j|

A coefficient leaves zero where the loss's slope along it reaches λ. Those points are found by
root-finding, so the order of activation does not depend on the grid of λ.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lars_path_gram

from c3nn.learn.scores import balance, cross_entropy


@dataclass(frozen=True)
class Head:
    """The minimum of Eq. 9 at one λ. `activates` is the feature that leaves zero just below."""

    penalty: float
    coefficients: np.ndarray
    intercept: float = 0.0
    activates: int | None = None

    def logits(self, features: np.ndarray) -> np.ndarray:
        return features @ self.coefficients + self.intercept


class Lasso:
    """Eq. 9 for standardised `features` (maps, moments) and 0/1 `labels`.

    `weights` add up to ½ in each class.
    """

    def __init__(
        self, features: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None
    ) -> None:
        self.features, self.labels = features, labels
        self.weights = balance(labels) if weights is None else weights
        # The authors' path ends where scikit-learn's C = 1 / (maps λ) is 10.
        self.last_penalty = 0.1 / len(labels)
        self.null = Head(np.inf, np.zeros(features.shape[1]))

    def slopes(self, head: Head) -> np.ndarray:
        """The cross-entropy's derivative by each coefficient."""
        return (self.weights * (expit(head.logits(self.features)) - self.labels)) @ self.features

    def solve(self, penalty: float, among: list[int], start: Head | None = None) -> Head:
        """The minimum over the features `among`, by Newton steps that are each an exact lasso."""
        start = start or self.null
        features, labels, weights = self.features[:, among], self.labels, self.weights
        point = np.append(start.coefficients[among], start.intercept)

        def loss(point: np.ndarray) -> float:
            logits = features @ point[:-1] + point[-1]
            return cross_entropy(logits, labels, weights) + penalty * abs(point[:-1]).sum()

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
        return Head(penalty, coefficients, float(point[-1]))

    def _newton_target(self, features: np.ndarray, point: np.ndarray, penalty: float) -> np.ndarray:
        """The minimum of the loss's quadratic model about `point`, plus the penalty."""
        chance = expit(features @ point[:-1] + point[-1])
        residual = self.weights * (chance - self.labels)
        curvature = self.weights * np.maximum(chance * (1 - chance), 1e-12)
        centre = curvature @ features / curvature.sum()  # centring frees the intercept
        centred = features - centre
        hessian = (centred.T * curvature) @ centred
        with warnings.catch_warnings():
            # LARS warns when it passes over a feature that duplicates an active one.
            warnings.simplefilter("ignore", ConvergenceWarning)
            coefficients = lars_path_gram(
                (hessian @ point[:-1] - residual @ centred)
                / penalty,  # its tolerances are absolute
                hessian / penalty,
                n_samples=1,
                alpha_min=1.0,
                method="lasso",
                return_path=False,
            )[2]
        shift = residual.sum() / curvature.sum() + centre @ (coefficients - point[:-1])
        return np.append(coefficients, point[-1] - shift)

    def path(self, points_a_decade: int = 10) -> Iterator[Head]:
        """The heads along falling λ: on a logarithmic grid, and at every activation."""
        slopes = abs(self.slopes(self.null))
        first = float(slopes.max())
        top = 2 * max(first, self.last_penalty)
        yield Head(top, self.null.coefficients)
        if first <= self.last_penalty:
            return
        active = [int(slopes.argmax())]
        head = Head(first, self.null.coefficients, activates=active[0])
        yield head

        points = int(points_a_decade * np.log10(first / self.last_penalty)) + 2
        for penalty in np.geomspace(first, self.last_penalty, points)[1:]:
            while self._excess(lower := self.solve(penalty, active, head), active).max() > 0:
                head = self._activation(head, penalty, active)
                active.append(int(self._excess(head, active).argmax()))
                yield Head(head.penalty, head.coefficients, head.intercept, active[-1])
            yield (head := lower)

    def activations(self, count: int) -> list[int]:
        """The first `count` features to activate."""
        heads = self.path(points_a_decade=5)
        return list(islice((head.activates for head in heads if head.activates is not None), count))

    def _excess(self, head: Head, active: list[int]) -> np.ndarray:
        """By what fraction the slope exceeds λ, for each feature that has not activated."""
        excess = abs(self.slopes(head)) / head.penalty - 1 - 1e-6  # a duplicate stays out
        excess[active] = -1
        return excess

    def _activation(self, above: Head, below: float, active: list[int]) -> Head:
        """The head at which a further feature activates, between `above` and λ = `below`."""

        def excess(penalty: float) -> float:
            return self._excess(self.solve(penalty, active, above), active).max()

        if excess(above.penalty) >= 0:  # a tie with the feature before
            return above
        return self.solve(brentq(excess, below, above.penalty, xtol=1e-7 * below), active, above)
