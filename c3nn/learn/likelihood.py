"""What is predicted, and how a prediction is judged. Nothing else in learning knows either."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from scipy.linalg import helmert
from scipy.special import expit, log_softmax, softmax
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from c3nn.errors import InputError

# The curvature of a map that is classified beyond doubt, so that Newton's steps stay finite.
LEAST_CURVATURE = 1e-12
STEEPEST = 10  # the prior's σ on a calibrated slope, which separable maps would make infinite
LEAST_ERROR = 1e-9  # a squared error, of targets of order 1, that is only rounding


def balance(labels: np.ndarray, counts: np.ndarray | None = None) -> np.ndarray:
    """Weights that add up to 1, and equally in each class, for maps that occur `counts` times."""
    counts = np.ones(len(labels)) if counts is None else counts
    totals = np.bincount(labels, counts)
    return counts / (len(totals) * totals[labels])


class Likelihood(ABC):
    """p(target | output), where a `Head` gives the outputs. Each method answers map by map."""

    shape: tuple[int, ...]  # of one map's output
    chance: float  # the `score` of outputs that know nothing
    keeps_intercept = True  # of a fit to `encode`

    @abstractmethod
    def losses(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """−log p(target | output). Several models' outputs may be stacked in front."""

    @abstractmethod
    def torch_losses(self, outputs: Tensor, targets: np.ndarray) -> Tensor:
        """`losses`, for autograd."""

    @abstractmethod
    def scores(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """How good each prediction is, up to 1. Outputs may be stacked."""

    @abstractmethod
    def score(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The mean of `scores` over the maps."""

    @abstractmethod
    def encode(self, targets: np.ndarray) -> np.ndarray:
        """What least squares is to fit, (maps, T), with a total variance of about 1."""

    @abstractmethod
    def calibrate(self, fitted: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The slopes and intercept that turn held-out fits of `encode` into outputs."""


class Classes(Likelihood):
    """Targets 0, 1, … up to `count`, which weigh equally. The score is the accuracy."""

    def __init__(self, count: int) -> None:
        self.count, self.chance = count, 1 / count

    @abstractmethod
    def probabilities(self, outputs: np.ndarray) -> np.ndarray:
        """Each class's probability, (…, count), were all equally likely beforehand."""

    @abstractmethod
    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        """The likeliest class."""

    @abstractmethod
    def derivatives(self, outputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, ...]:
        """By a map's O outputs, the slope of `losses`, and R for a curvature RᵀR: (D, O[, O])."""

    def scores(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return (self.predictions(outputs) == targets).astype(float)

    def score(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        hits = self.scores(outputs, targets)
        return np.mean([hits[..., targets == n].mean(axis=-1) for n in range(self.count)], axis=0)

    def encode(self, targets: np.ndarray) -> np.ndarray:
        corners = -helmert(self.count).T  # of a simplex
        return (corners / np.linalg.norm(corners[0]))[targets]

    def calibrate(self, fitted: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        from sklearn.linear_model import LogisticRegression  # slow to import, for `c3nn predict`

        regression = LogisticRegression(
            alpha=STEEPEST**-2, class_weight="balanced", solver="newton-cholesky"
        ).fit(fitted, targets)
        return regression.coef_.T.reshape(-1, *self.shape), regression.intercept_.reshape(
            self.shape
        )


class TwoClasses(Classes):
    """The output is the logit of class 1.

    >>> float(TwoClasses().score(np.array([-1, -1, -1, -1]), np.array([0, 0, 0, 1])))
    0.5
    """

    shape = ()

    def __init__(self) -> None:
        super().__init__(2)

    def losses(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return np.logaddexp(0, np.where(targets, -outputs, outputs))

    def derivatives(self, outputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, ...]:
        second = expit(outputs)
        curvature = np.maximum(second * (1 - second), LEAST_CURVATURE)
        return (second - targets)[:, None], np.sqrt(curvature)[:, None, None]

    def torch_losses(self, outputs: Tensor, targets: np.ndarray) -> Tensor:
        labels = outputs.new_tensor(targets)
        return binary_cross_entropy_with_logits(outputs, labels, reduction="none")

    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        return (outputs > 0).astype(int)

    def probabilities(self, outputs: np.ndarray) -> np.ndarray:
        return expit(outputs[..., None] * [-1, 1])


class ManyClasses(Classes):
    """The outputs are a logit for each class, under a softmax."""

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self.shape = (count,)

    def losses(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return -log_softmax(outputs, axis=-1)[..., np.arange(len(targets)), targets]

    def derivatives(self, outputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, ...]:
        odds, one = self.probabilities(outputs), np.eye(self.count)
        root = np.sqrt(odds + LEAST_CURVATURE)[..., None] * (one - odds[:, None])
        return odds - one[targets], root

    def torch_losses(self, outputs: Tensor, targets: np.ndarray) -> Tensor:
        labels = torch.tensor(targets, device=outputs.device)
        return cross_entropy(outputs, labels, reduction="none")

    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        return outputs.argmax(axis=-1)

    def probabilities(self, outputs: np.ndarray) -> np.ndarray:
        return softmax(outputs, axis=-1)


class Parameters(Likelihood):
    """Targets (maps, `count`) from −1 to 1. The outputs estimate them, and the score is R².

    The errors are taken to be Gaussian, with the covariance that they have over the given maps.
    So a combination of parameters that is well measured counts as much as one that is not.
    """

    chance = 0.0
    # An intercept from the other folds would give away whether a fold's own mean is high or low.
    keeps_intercept = False

    def __init__(self, count: int) -> None:
        self.shape = (count,)

    def losses(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return self.torch_losses(torch.tensor(outputs), targets).numpy()

    def torch_losses(self, outputs: Tensor, targets: np.ndarray) -> Tensor:
        errors = outputs.double() - torch.tensor(targets, device=outputs.device)
        floor = LEAST_ERROR * torch.eye(*self.shape).to(errors)
        covariance = errors.mT @ errors / len(targets) + floor
        distances = (errors * torch.linalg.solve(covariance, errors.mT).mT).sum(dim=-1)
        return (distances + covariance.logdet()[..., None]) / 2

    def scores(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return 1 - ((outputs - targets) ** 2 / targets.var(axis=0)).mean(axis=-1)

    def score(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return self.scores(outputs, targets).mean(axis=-1)

    def encode(self, targets: np.ndarray) -> np.ndarray:
        return (targets - targets.mean(axis=0)) / np.sqrt(targets.var(axis=0).sum())

    def calibrate(self, fitted: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # The posterior calibrates them. Doing so here would make each fold's differ from the rest.
        return np.eye(self.shape[0]), np.zeros(self.shape)


def likelihood_of_classes(count: int) -> Classes:
    """The likelihood for `count` classes."""
    if count < 2:
        raise InputError(f"c3nn tells apart two classes or more, not {count}")
    return TwoClasses() if count == 2 else ManyClasses(count)
