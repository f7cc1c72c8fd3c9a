"""Round one with nothing to tune: damped Gauss-Newton steps on the filter, the head solved exactly.

    L(θ) = min over the head of [crossentropy + λ Σ|β|] + (SPARSITY / maps) Σ_α ‖w_α‖₁ / ‖w_α‖₂

The moments are standardised, so the fit is blind to a filter's scale, and so is this penalty:
(‖w‖₁ / ‖w‖₂)² is the number of pixels that share the weight. θ ≥ 0, which makes w linear in θ.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls
from scipy.special import expit
from torch import Tensor
from tqdm import tqdm

from c3nn.core.functional import moments, moments_and_slopes
from c3nn.core.model import C3NN, mean_and_scale, standardize
from c3nn.learn.data import Data
from c3nn.learn.path import Head, Lasso
from c3nn.learn.scores import accuracy, cross_entropy
from c3nn.learn.settings import Settings
from c3nn.learn.training import Training, validation_scores
from c3nn.seeds import stream

SPARSITY = 0.3
START_MAPS, START_STEPS = 1024, 6  # what each start is given to prove itself
PATIENCE = 3  # epochs with no better validation loss
# A step is not worth its pass if it promises less than this, in nats summed over the maps, or less
# than this share of the loss.
LEAST_GAIN, LEAST_SHARE = 0.1, 5e-4
# A moment depends on its n largest weights however small they are, and vanishes with them. So a
# step may divide a weight by at most 10, and none falls below a floor.
LEAST_FACTOR, FLOOR = 0.1, 1e-15


@dataclass(frozen=True)
class Point:
    """L at `theta` on some rows, under its best head, and its quadratic model there."""

    theta: np.ndarray  # (A, K, rings), in units of each channel's rms, at most 1 in each filter
    rows: np.ndarray
    loss: float
    gradient: np.ndarray  # (A K rings,)
    curvature: np.ndarray  # (A K rings, A K rings)
    head: Head
    statistics: tuple[Tensor, Tensor]  # the moments' mean and scale
    scores: dict[str, float]

    def step(self, damping: float) -> tuple[np.ndarray, float]:
        """The minimum of the damped model within the bounds, and the fall in L that it promises."""
        theta = self.theta.ravel()
        # Holding each filter's largest weight fixes its scale.
        free = np.ones((len(self.theta), self.theta[0].size), bool)
        free[np.arange(len(free)), self.theta.reshape(free.shape).argmax(axis=1)] = False
        free = free.ravel() & (self.curvature.diagonal() > 0)
        move = np.zeros_like(theta)
        if free.any():
            unit = np.sqrt(self.curvature.diagonal()[free])  # Marquardt's scaling
            scaled = self.curvature[np.ix_(free, free)] / unit / unit[:, None]
            root = cholesky(scaled + damping * np.eye(len(unit)))
            pull = solve_triangular(root, self.gradient[free] / unit, trans="T")
            # No step of the model reaches further than this, and a bound far beyond it would
            # cost the solver its precision.
            reach = np.linalg.norm(pull) / np.sqrt(damping)
            room = np.minimum((1 - LEAST_FACTOR) * theta[free] * unit, reach)
            move[free] = (nnls(root, root @ room - pull, maxiter=30 * len(unit))[0] - room) / unit
        promise = -(self.gradient + self.curvature @ move / 2) @ move
        return _normalised((theta + move).reshape(self.theta.shape)), promise


class GaussNewton(Training):
    """The first epoch picks the best of a few starts. Each later one is one step on all maps."""

    def __init__(self, data: Data, model: C3NN, settings: Settings) -> None:
        super().__init__(data, model, settings)
        rms = data.sample_covariance().diagonal().sqrt().numpy()
        self._rms = np.where(rms > 0, rms, rms.max() or 1.0)[:, None]
        self._basis = model.filter.basis.double().numpy(force=True)
        self._point: Point
        self._damping = 1.0

    def _epoch(self) -> None:
        before = self._point if self.history else None
        if before is None:
            self._point, self._damping = self._best_start()
        else:
            self._point, self._damping = self._advance(before, self._damping)
        point = self._point
        row = {"epoch": len(self.history) + 1, "damping": self._damping, **point.scores}
        row = self.history[-1] | row if point is before else row | self._validate(point)
        self.history.append(row)

        losses = [each["validation_loss"] for each in self.history]
        stale = len(losses) - 1 - int(np.argmin(losses))
        if stale == 0:
            self._adopt(point)
        self.finished = (
            stale >= PATIENCE
            or len(self.history) >= self.settings.epochs
            or self._has_converged(point, self._damping)
        )

    def _best_start(self) -> tuple[Point, float]:
        """The best start, on all training maps, and the damping that its steps had earned."""
        rows = self.data.sample(START_MAPS, self.settings.seed)
        ends = []
        for theta in tqdm(self._starts(), "trying starts", leave=False, disable=None):
            point, damping = self._linearise(theta, rows), 1.0
            for _ in range(START_STEPS):
                if not self._has_converged(point, damping):
                    point, damping = self._advance(point, damping)
            ends.append((point, min(damping, 1.0)))
        best, damping = min(ends, key=lambda end: end[0].loss)
        whole = len(rows) == len(self.data.train)
        return best if whole else self._linearise(best.theta, self.data.train), damping

    def _starts(self) -> list[np.ndarray]:
        """Gaussians from a pixel wide to the filter's radius, roughened so that filters differ."""
        filters, _, rings = shape = self.model.filter.theta.shape
        widths = np.geomspace(1, rings, 3)
        rng = stream(self.settings.seed, "starts")
        starts = []
        for start in range(len(widths)):
            width = widths[(start + np.arange(filters)) % len(widths), None, None]
            profile = np.exp(-0.5 * (np.arange(rings) / width) ** 2) / self._basis.max(axis=(1, 2))
            starts.append(_normalised(profile * rng.lognormal(0, 0.2, shape)))
        return starts

    def _advance(self, point: Point, damping: float) -> tuple[Point, float]:
        """Take a step if it lowers L, and trust the model as far as it kept its promise."""
        theta, promise = point.step(damping)
        trial = self._linearise(theta, point.rows)
        kept = (point.loss - trial.loss) / promise
        factor = 0.2 if kept > 0.75 else 0.5 if kept > 0.4 else 1 if kept > 0.1 else 8
        return trial if kept > 0 else point, max(factor * damping, 1e-6)

    def _has_converged(self, point: Point, damping: float) -> bool:
        least = max(LEAST_GAIN / len(point.rows), LEAST_SHARE * point.loss)
        return not point.step(damping)[1] > least

    def _linearise(self, theta: np.ndarray, rows: np.ndarray) -> Point:
        model, weights = self.model, self._weights(theta)

        def measure(maps: Tensor) -> Tensor:
            basis = model.filter.basis
            values, slopes = moments_and_slopes(maps, weights, basis, model.order, model.padding)
            slopes = slopes / slopes.new_tensor(self._rms / self._rms.max())
            return torch.cat([values[..., None], slopes.flatten(3)], dim=3)

        measured = self.data.measure(measure, rows)
        statistics = mean_and_scale(measured[..., 0].flatten(1))
        features = standardize(measured[..., 0].flatten(1), *statistics).numpy()
        lasso = Lasso(features, self.data.labels[rows])
        head = lasso.solve(lasso.last_penalty, list(range(features.shape[1])))
        logits = head.logits(features)
        entropy = cross_entropy(logits, lasso.labels, lasso.weights)

        gains = standardize(torch.tensor(head.coefficients), torch.zeros(1), statistics[1]).numpy()
        slopes = _logit_slopes(measured[..., 1:].numpy(), features, gains)

        # The head follows the filter, so only what it cannot absorb curves the loss.
        chance = expit(logits)
        root = np.sqrt(lasso.weights * np.maximum(chance * (1 - chance), 1e-12))[:, None]
        absorbed = np.linalg.qr(
            root * np.c_[features[:, head.coefficients != 0], np.ones(len(rows))]
        )[0]
        left = root * slopes - absorbed @ (absorbed.T @ (root * slopes))

        penalty, penalty_slopes = self._penalty(theta)
        return Point(
            theta=theta,
            rows=rows,
            loss=entropy + head.penalty * abs(head.coefficients).sum() + penalty,
            gradient=(lasso.weights * (chance - lasso.labels)) @ slopes + penalty_slopes,
            curvature=left.T @ left,
            head=head,
            statistics=statistics,
            scores={"train_loss": entropy, "train_accuracy": float(accuracy(logits, lasso.labels))},
        )

    def _penalty(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        """The sparsity penalty and its gradient."""
        rings = self._basis.reshape(len(self._basis), -1)
        overlap = theta @ (rings @ rings.T)
        first = (theta * rings.sum(axis=1)).sum(axis=(1, 2), keepdims=True)
        second = np.sqrt((theta * overlap).sum(axis=(1, 2), keepdims=True))
        strength = SPARSITY / len(self.data.train)
        slopes = rings.sum(axis=1) / second - first * overlap / second**3
        return strength * float((first / second).sum()), strength * slopes.ravel()

    def _in_map_units(self, theta: np.ndarray) -> Tensor:
        return self.model.filter.theta.new_tensor(theta * self._rms.max() / self._rms)

    def _weights(self, theta: np.ndarray) -> Tensor:
        return self.model.filter.weights(self._in_map_units(theta))

    def _validate(self, point: Point) -> dict[str, float]:
        weights, model = self._weights(point.theta), self.model
        measured = self.data.measure(
            lambda maps: moments(maps, weights, model.order, model.padding, mirrored=True),
            self.data.validation,
        )
        features = standardize(measured.flatten(1), *point.statistics).numpy()
        return validation_scores(self.data, point.head.logits(features))

    @torch.no_grad()
    def _adopt(self, point: Point) -> None:
        """The model holds the point that has validated best."""
        self.model.filter.theta.copy_(self._in_map_units(point.theta))
        self.model.head.weight.copy_(torch.tensor(point.head.coefficients))
        self.model.head.bias.fill_(point.head.intercept)

    def _state(self) -> dict[str, Tensor]:
        return {"theta": torch.tensor(self._point.theta)}

    def _restore(self, state: dict[str, Tensor]) -> None:
        self._damping = self.history[-1]["damping"]
        if not self.finished:
            self._point = self._linearise(state["theta"].numpy(), self.data.train)


def _logit_slopes(slopes: np.ndarray, features: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """∂logit/∂θ as (D, A P), from the moments' `slopes` (D, A, N, P) by each filter's parameters.

    The mean and scale of the standardised `features` (D, A N) move with θ too. `gains` (A N,) are
    the head's coefficients over those scales.
    """
    z, gains = features.reshape(slopes.shape[:3]), gains.reshape(slopes.shape[1:3])
    stretch = np.einsum("dan,danp->anp", z, slopes) / len(z)
    direct = np.einsum("an,danp->dap", gains, slopes)
    through_scale = np.einsum("dan,anp->dap", z * gains, stretch)
    return (direct - direct.mean(axis=0) - through_scale).reshape(len(z), -1)


def _normalised(theta: np.ndarray) -> np.ndarray:
    return np.maximum(theta / theta.max(axis=(1, 2), keepdims=True), FLOOR)
