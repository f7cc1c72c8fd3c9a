"""What is predicted, and how a prediction is judged. Nothing else in learning knows either."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.special import expit
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from c3nn.errors import InputError

# The curvature of a map that is classified beyond doubt, so that Newton's steps stay finite.
LEAST_CURVATURE = 1e-12
STEEPEST = 10  # the prior's σ on a calibrated slope, which separable maps would make infinite


def balance(labels: np.ndarray, counts: np.ndarray | None = None) -> np.ndarray:
    """Weights that add up to 1, and equally in each class, for maps that occur `counts` times."""
    counts = np.ones(len(labels)) if counts is None else counts
    totals = np.bincount(labels, counts)
    return counts / (len(totals) * totals[labels])


class Likelihood(ABC):
    """p(target | output), where a `Head` gives the outputs. Each method answers map by map."""

    chance: float  # the `score` of outputs that know nothing

    @abstractmethod
    def losses(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """−log p(target | output)."""

    @abstractmethod
    def derivatives(self, outputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, ...]:
        """The slope and the curvature of `losses` by the outputs."""

    @abstractmethod
    def torch_losses(self, outputs: Tensor, targets: np.ndarray) -> Tensor:
        """`losses`, for autograd."""

    @abstractmethod
    def scores(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """How good each prediction is. Several models' outputs may be stacked in front."""

    @abstractmethod
    def score(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The mean of `scores` over the maps."""

    @abstractmethod
    def encode(self, targets: np.ndarray) -> np.ndarray:
        """What least squares is to fit, (maps, T), with a total variance of about 1."""

    @abstractmethod
    def calibrate(self, fitted: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The slopes and intercept that turn held-out fits of `encode` into outputs."""


class TwoClasses(Likelihood):
    """Targets 0 and 1, which count equally. The output is the logit of 1, and the score accuracy.

    >>> float(TwoClasses().score(np.array([-1, -1, -1, -1]), np.array([0, 0, 0, 1])))
    0.5
    """

    chance = 0.5

    def losses(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return np.logaddexp(0, np.where(targets, -outputs, outputs))

    def derivatives(self, outputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, ...]:
        second = expit(outputs)
        return second - targets, np.maximum(second * (1 - second), LEAST_CURVATURE)

    def torch_losses(self, outputs: Tensor, targets: np.ndarray) -> Tensor:
        labels = outputs.new_tensor(targets)
        return binary_cross_entropy_with_logits(outputs, labels, reduction="none")

    def scores(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return (self.predictions(outputs) == targets).astype(float)

    def score(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        hits = self.scores(outputs, targets)
        return np.mean([hits[..., targets == label].mean(axis=-1) for label in (0, 1)], axis=0)

    def encode(self, targets: np.ndarray) -> np.ndarray:
        return 2.0 * targets[:, None] - 1

    def calibrate(self, fitted: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        from sklearn.linear_model import LogisticRegression  # slow to import, for `c3nn predict`

        regression = LogisticRegression(
            alpha=STEEPEST**-2, class_weight="balanced", solver="newton-cholesky"
        ).fit(fitted, targets)
        return regression.coef_[0], regression.intercept_[0]

    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        """The likelier class."""
        return (outputs > 0).astype(int)

    def probabilities(self, outputs: np.ndarray) -> np.ndarray:
        """Each class's probability, (maps, 2), were both equally likely beforehand."""
        return expit(np.outer(outputs, [-1, 1]))


def likelihood_of_classes(count: int) -> TwoClasses:
    """The likelihood for `count` classes."""
    if count != 2:
        raise InputError(f"c3nn tells apart two classes, not {count}")
    return TwoClasses()
