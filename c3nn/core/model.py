"""The network of Figure 1: isotropic filter, moments, batch norm and a logistic head."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from c3nn.core.filter import IsotropicFilter
from c3nn.core.functional import Padding, moments
from c3nn.core.precision import full_precision
from c3nn.errors import InputError
from c3nn.limits import MAX_FILTERS, check_model


def mean_and_scale(features: Tensor) -> tuple[Tensor, Tensor]:
    """Each column's mean and standard deviation, which is 0 for a constant column.

    Moments span 1e±100, so there is no epsilon, and they are squared only after scaling.
    """
    peak = features.detach().abs().amax(dim=0)
    unit = peak.where(peak > 0, 1)
    variance, mean = torch.var_mean(features / unit, dim=0, correction=0)
    varies = variance > 1e-26  # what is less is float64's rounding
    return mean * unit, variance.where(varies, 1).sqrt() * unit * varies


def standardize(features: Tensor, mean: Tensor, scale: Tensor) -> Tensor:
    """(features − mean) / scale, where a feature of scale 0 carries nothing and gives 0."""
    return (features - mean) / scale.where(scale > 0, 1) * (scale > 0)


class MomentNorm(nn.Module):
    """Batch norm that is blind to the features' units, with no parameters of its own."""

    mean: Tensor
    scale: Tensor
    batches: Tensor

    def __init__(self, features: int, momentum: float = 0.1) -> None:
        super().__init__()
        self.momentum = momentum
        self.register_buffer("mean", torch.zeros(features, dtype=torch.float64))
        self.register_buffer("scale", torch.ones(features, dtype=torch.float64))
        self.register_buffer("batches", torch.tensor(0))

    def forward(self, features: Tensor) -> Tensor:
        if not self.training or len(features) == 1:  # one map has no scatter
            return standardize(features, self.mean, self.scale)
        mean, scale = mean_and_scale(features)
        with torch.no_grad():
            # The first batch replaces the initial values, which know nothing of the units.
            self.batches += 1
            rate = self.batches.double().reciprocal().clamp(min=self.momentum)
            self.mean = (1 - rate) * self.mean + rate * mean
            self.scale = (1 - rate) * self.scale + rate * scale
        return standardize(features, mean, scale)

    @torch.no_grad()
    def calibrate(self, features: Tensor) -> None:
        """Replace the running statistics by those of `features`."""
        self.mean, self.scale = mean_and_scale(features)
        self.batches.fill_(round(1 / self.momentum))


class C3NN(nn.Module):
    """Maps (D, channels, H, W) to logits (D,): β · norm(c) + ε, with c the moments (Eq. 7).

    It has `filters` isotropic filters of `size` pixels a side, whose weights `filter()` gives, and
    their moments up to `order`. The maps may have any units, height and width. `padding` is as in
    `moment_maps`, `basis` replaces `ring_basis(size)`, and `generator` draws the first parameters.
    With several `outputs` the result is (D, outputs): logits of classes, or an embedding. With
    three `dimensions` it takes boxes (D, channels, Z, Y, X), and its rings are spherical shells.

    >>> model = C3NN(channels=2, size=5, order=3)
    >>> model(torch.randn(8, 2, 20, 30)).shape
    torch.Size([8])
    """

    def __init__(
        self,
        channels: int,
        filters: int = 1,
        size: int = 31,
        order: int = 4,
        outputs: int = 1,
        dimensions: int = 2,
        *,
        padding: Padding = "zero",
        basis: np.ndarray | None = None,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        check_model(filters=filters, size=size, order=order, dimensions=dimensions)
        if isinstance(outputs, str) or outputs < 1:
            raise InputError(f"outputs must be 1 or more, not {outputs!r}")
        self.order, self.padding = order, padding
        self.filter = IsotropicFilter(
            channels, filters, size, dimensions, basis=basis, generator=generator
        )
        self.norm = MomentNorm(filters * order)
        self.head = nn.Linear(filters * order, outputs)
        bound = (filters * order) ** -0.5
        nn.init.uniform_(self.head.weight, -bound, bound, generator=generator)
        nn.init.zeros_(self.head.bias)

    def moments(self, maps: Tensor) -> Tensor:
        """The moments (D, filters, order), as float64 in the maps' units."""
        return moments(maps, self.filter(), self.order, self.padding, mirrored=True)

    @full_precision()
    def logits(self, moments: Tensor) -> Tensor:
        """The logits of `moments`: (D,), or (D, outputs)."""
        return self.head(self.norm(moments.flatten(1)).to(self.head.weight.dtype)).squeeze(1)

    def forward(self, maps: Tensor) -> Tensor:
        return self.logits(self.moments(maps))

    def extra_repr(self) -> str:
        filters, channels, _ = self.filter.theta.shape
        size, dimensions = self.filter.basis.shape[1], self.filter.basis.ndim - 1
        shape = f"{channels=}, {filters=}, {size=}, order={self.order}"
        return shape + f", {dimensions=}" * (dimensions > 2) + f", padding={self.padding!r}"


def joint_moments(models: Sequence[C3NN], maps: Tensor) -> Tensor:
    """The flattened `moments` of `models`, side by side. Those of one order share transforms."""
    teams: dict[tuple, list[C3NN]] = {}
    for model in models:
        size = model.filter.basis.shape[1] if model.padding == "valid" else None
        teams.setdefault((model.order, model.padding, size), []).append(model)
    found: dict[C3NN, Tensor] = {}
    for (order, padding, _), team in teams.items():
        weights = [model.filter() for model in team]
        size = max(each.shape[-1] for each in weights)
        padded = [pad(w, [(size - w.shape[-1]) // 2] * 2 * (maps.ndim - 2)) for w in weights]
        parts = torch.cat(padded).split(MAX_FILTERS)
        joint = torch.cat([moments(maps, w, order, padding, mirrored=True) for w in parts], dim=1)
        found |= dict(zip(team, joint.split([*map(len, weights)], dim=1), strict=True))
    return torch.cat([found[model].flatten(1) for model in models], dim=1)
