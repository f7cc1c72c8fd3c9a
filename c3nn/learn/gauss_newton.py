"""Round one with nothing to tune: damped Gauss-Newton steps on the filter, from a few starts."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls
from torch import Tensor
from tqdm import tqdm

from c3nn.core.model import C3NN
from c3nn.learn.objective import Objective, Point
from c3nn.learn.sample import Sample
from c3nn.learn.settings import Settings
from c3nn.learn.starts import cores_in_halos, gaussians
from c3nn.learn.trainer import Trainer
from c3nn.seeds import stream

START_MAPS, START_STEPS = 1024, 5  # what each start is given to prove itself
PATIENCE = 3  # epochs with no better validation loss
# A step is not worth its pass if it promises less than this, in nats summed over the maps. An
# epoch's must also promise this share of the loss; a start may be on a plateau.
LEAST_GAIN, LEAST_SHARE = 0.1, 1e-3
# A moment depends on its n largest weights however small they are, and vanishes with them. So a
# step may divide a weight by at most 10, and none falls below a floor.
LEAST_FACTOR, FLOOR = 0.1, 1e-15
# A dominant weight only rescales the moments, so the curvature would let it leap far beyond where
# the model holds. Damping therefore also resists the moments' own change, by this much.
STIFFNESS = 0.003
# Levenberg and Marquardt's rule: (the share of its promise that a step kept, the damping's factor).
# Each step costs a pass over the maps, so damping moves faster than by the usual 2 or 3, and rises
# faster than it falls. The least keeps a singular curvature positive definite.
DAMPING_FACTORS, DAMPING_AFTER_FAILURE = ((0.75, 0.2), (0.4, 0.5), (0.1, 1)), 8
LEAST_DAMPING = 1e-6


@dataclass(frozen=True)
class Step:
    """A step that could be taken from `point` to `theta`, and the fall in L that it promises."""

    point: Point
    damping: float
    theta: np.ndarray
    promise: float

    def is_worthwhile(self, share: float = 0) -> bool:
        return self.promise > max(LEAST_GAIN / len(self.point.rows), share * self.point.loss)


def step_from(point: Point, damping: float) -> Step:
    """To the minimum of the damped quadratic model, within the bounds."""
    theta = point.theta.ravel()
    # Holding each filter's largest weight fixes its scale.
    free = np.ones((len(point.theta), point.theta[0].size), bool)
    free[np.arange(len(free)), theta.reshape(free.shape).argmax(axis=1)] = False
    free = free.ravel() & (point.curvature.diagonal() > 0)
    move = np.zeros_like(theta)
    if free.any():
        unit = np.sqrt(point.curvature.diagonal() + STIFFNESS * point.moment_variance)[free]
        scaled = point.curvature[free][:, free] / unit / unit[:, None]
        root = cholesky(scaled + damping * np.eye(len(unit)))
        pull = solve_triangular(root, point.gradient[free] / unit, trans="T")
        # No step of the model reaches further than this, and a bound far beyond it would cost the
        # solver its precision.
        reach = np.linalg.norm(pull) / np.sqrt(damping)
        room = np.minimum((1 - LEAST_FACTOR) * theta[free] * unit, reach)
        move[free] = (nnls(root, root @ room - pull, maxiter=30 * len(unit))[0] - room) / unit
    promise = -(point.gradient + point.curvature @ move / 2) @ move
    return Step(point, damping, _normalised((theta + move).reshape(point.theta.shape)), promise)


class GaussNewton(Trainer):
    """The first epoch picks the best of a few starts. Each later one is one step on all maps."""

    def __init__(self, sample: Sample, model: C3NN, settings: Settings) -> None:
        super().__init__(sample, model, settings)
        self.objective = Objective(sample, model)
        self._next: Step

    def _epoch(self) -> None:
        before = self._next.point if self.history else None
        self._next = self._take(self._next) if self.history else self._best_start()
        point = self._next.point
        row = {"epoch": len(self.history) + 1, "damping": self._next.damping, **point.scores}
        row = self.history[-1] | row if point is before else row | self.objective.validate(point)
        self.history.append(row)

        losses = [each["validation_loss"] for each in self.history]
        stale = len(losses) - 1 - int(np.argmin(losses))
        if stale == 0:
            self._adopt(point)
        self.finished = (
            stale >= PATIENCE
            or len(self.history) >= self.settings.epochs
            or not self._next.is_worthwhile(LEAST_SHARE)
        )

    def _best_start(self) -> Step:
        """The best start, on all training maps, with the damping that its steps had earned."""
        rows = self.sample.some_training_rows(START_MAPS, self.settings.seed)

        def best_of(thetas: list[np.ndarray]) -> Step:
            trying = tqdm(thetas, "trying starts", leave=False, disable=None)
            return min((self._try(theta, rows) for theta in trying), key=_loss)

        basis, rng = self.objective.basis, stream(self.settings.seed, "starts")
        smooth = best_of(gaussians(self.model.filter.theta.shape, basis, rng))
        cored = best_of(cores_in_halos(smooth.point.theta, basis, self.model.order))
        best = min(smooth, cored, key=_loss)
        whole = len(rows) == len(self.sample.train)
        point = best.point if whole else self.objective.at(best.point.theta, self.sample.train)
        return step_from(point, min(best.damping, 1.0))

    def _try(self, theta: np.ndarray, rows: np.ndarray) -> Step:
        step = step_from(self.objective.at(_normalised(theta), rows), damping=1.0)
        for _ in range(START_STEPS):
            if step.is_worthwhile():
                step = self._take(step)
        return step

    def _take(self, step: Step) -> Step:
        """Move if that lowers L. The next step trusts the model as far as it kept its promise."""
        trial = self.objective.at(step.theta, step.point.rows)
        kept = (step.point.loss - trial.loss) / step.promise
        factor = next((f for share, f in DAMPING_FACTORS if kept > share), DAMPING_AFTER_FAILURE)
        damping = max(factor * step.damping, LEAST_DAMPING)
        return step_from(trial if kept > 0 else step.point, damping)

    @torch.no_grad()
    def _adopt(self, point: Point) -> None:
        """The model holds the point that has validated best."""
        self.model.filter.theta.copy_(self.objective.in_map_units(point.theta))
        self.model.head.weight.copy_(torch.tensor(point.head.coefficients.T))
        self.model.head.bias.copy_(torch.tensor(point.head.intercept))

    def _state(self) -> dict[str, Tensor]:
        return {"theta": torch.tensor(self._next.point.theta)}

    def _restore(self, state: dict[str, Tensor]) -> None:
        if not self.finished:
            point = self.objective.at(state["theta"].numpy(), self.sample.train)
            self._next = step_from(point, self.history[-1]["damping"])


def _loss(step: Step) -> float:
    return step.point.loss


def _normalised(theta: np.ndarray) -> np.ndarray:
    """At most 1 in each filter."""
    return np.maximum(theta / theta.max(axis=(1, 2), keepdims=True), FLOOR)
