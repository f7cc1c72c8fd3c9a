"""What Gauss-Newton minimises, and its quadratic model from one pass over the maps.

    L(θ) = min over the head of [crossentropy + λ Σ|β|] + (SPARSITY / maps) Σ_α ‖w_α‖₁ / ‖w_α‖₂

The moments are standardised, so the fit is blind to a filter's scale, and so is this penalty:
(‖w‖₁ / ‖w‖₂)² is the number of pixels that share the weight. θ ≥ 0, which makes w linear in θ.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.linalg import orth
from torch import Tensor

from c3nn.core.functional import moments, moments_and_slopes
from c3nn.core.model import C3NN
from c3nn.learn.head import Head
from c3nn.learn.path import Lasso, by_output, lengths
from c3nn.learn.sample import Sample

SPARSITY = 0.3  # nats, summed over the maps, that a filter pays for each unit of ‖w‖₁ / ‖w‖₂


@dataclass(frozen=True)
class Point:
    """L at `theta` on some rows, under its best head, and its quadratic model there."""

    theta: np.ndarray  # (A, K, rings), in units of each channel's rms
    rows: np.ndarray
    loss: float
    gradient: np.ndarray  # (A K rings,)
    curvature: np.ndarray  # (A K rings, A K rings)
    moment_variance: np.ndarray  # (A K rings,) Σ_n var(∂cⁿ/∂θ) / var(cⁿ), between maps
    head: Head
    scores: dict[str, float]


class Objective:
    """L for the filters of `model`, which is left as it is."""

    def __init__(self, sample: Sample, model: C3NN) -> None:
        self.sample, self.model = sample, model
        self.basis = model.filter.basis.double().flatten(1).numpy(force=True)
        rms = sample.channel_products().diagonal().sqrt().numpy()
        rms = np.where(rms > 0, rms, rms.max() or 1.0)[:, None]
        self._units = rms.max() / rms

    def at(self, theta: np.ndarray, rows: np.ndarray) -> Point:
        """One pass over the maps in `rows`."""
        values, slopes = self._measure(theta, rows)
        lasso = Lasso.on_rows(self.sample, values, rows)
        head, features = lasso.solve(lasso.last_penalty).head, lasso.features
        slopes /= np.where(head.scale > 0, head.scale, np.inf).reshape(*slopes.shape[1:3], 1)
        logits = head.linear(features)
        scores = self.sample.judge(logits, rows, "train")
        (residual, root), sizes = lasso.derivatives(logits), lengths(head.coefficients)
        betas = head.coefficients.reshape(len(sizes), -1).T
        logit_slopes = np.stack([_logit_slopes(slopes, features, beta) for beta in betas], axis=1)

        # The head follows the filter, so only what it cannot absorb curves the loss.
        absorbed = orth(by_output(np.c_[features[:, sizes > 0], np.ones(len(rows))], root))
        left = (root @ logit_slopes).reshape(residual.size, -1)
        left -= absorbed @ (absorbed.T @ left)

        penalty, penalty_slopes = self.penalty(theta)
        return Point(
            theta=theta,
            rows=rows,
            loss=scores["train_loss"] + lasso.last_penalty * sizes.sum() + penalty,
            gradient=np.tensordot(residual, logit_slopes) + penalty_slopes,
            curvature=left.T @ left,
            moment_variance=slopes.var(axis=0).sum(axis=1).ravel(),
            head=head,
            scores=scores,
        )

    def penalty(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        """The sparsity penalty and its gradient."""
        rings = self.basis
        overlap = theta @ (rings @ rings.T)
        first = (theta * rings.sum(axis=1)).sum(axis=(1, 2), keepdims=True)
        second = np.sqrt((theta * overlap).sum(axis=(1, 2), keepdims=True))
        strength = SPARSITY / len(self.sample.train)
        slopes = rings.sum(axis=1) / second - first * overlap / second**3
        return strength * float((first / second).sum()), strength * slopes.ravel()

    def validate(self, point: Point) -> dict[str, float]:
        """The validation maps' loss and accuracy under the point's filter and head."""
        model = self.model
        weights = model.filter.weights(self.in_map_units(point.theta))
        measured = self.sample.measure(
            lambda maps: moments(maps, weights, model.order, model.padding, mirrored=True),
            self.sample.validation,
        )
        return self.sample.validate(point.head(measured.flatten(1).numpy()))

    def in_map_units(self, theta: np.ndarray) -> Tensor:
        """`theta` as the model holds it."""
        return self.model.filter.theta.new_tensor(theta * self._units)

    def _measure(self, theta: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The moments (D, A N), and ∂c/∂θ (D, A, N, K rings)."""
        model = self.model
        weights = model.filter.weights(self.in_map_units(theta))

        def measure(maps: Tensor) -> Tensor:
            basis = model.filter.basis
            values, slopes = moments_and_slopes(maps, weights, basis, model.order, model.padding)
            slopes = slopes * slopes.new_tensor(self._units)
            return torch.cat([values[..., None], slopes.flatten(3)], dim=3)

        measured = self.sample.measure(measure, rows)
        return measured[..., 0].flatten(1).numpy(), measured[..., 1:].numpy()


def _logit_slopes(slopes: np.ndarray, features: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """∂logit/∂θ as (D, A P), from the `slopes` (D, A, N, P) by each filter's own parameters.

    The mean and scale that standardise the `features` (D, A N) move with θ too.
    """
    z, beta = features.reshape(slopes.shape[:3]), coefficients.reshape(slopes.shape[1:3])
    stretch = np.einsum("dan,danp->anp", z, slopes) / len(z)
    direct = np.einsum("an,danp->dap", beta, slopes)
    through_scale = np.einsum("dan,anp->dap", z * beta, stretch)
    return (direct - direct.mean(axis=0) - through_scale).reshape(len(z), -1)
