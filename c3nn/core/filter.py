"""The isotropic filter: non-negative weights that depend only on the distance from the centre."""

import numpy as np
import torch
from torch import Tensor, nn

from c3nn.errors import InputError


def ring_basis(size: int) -> np.ndarray:
    """escnn's isotropic kernel basis in closed form, of shape (size // 2 + 1, size, size).

    B_r(d) ∝ exp(−(d − r)² / 2σ_r²) at distance d from the centre, with unit L2 norm. In pixels,
    σ is 0.005 for the centre, 0.4 for the outermost ring and 0.6 between.

    >>> ring_basis(size=5)[0, 2].tolist()  # the middle row of the central "ring"
    [0.0, 0.0, 1.0, 0.0, 0.0]
    """
    half = size // 2
    offsets = np.arange(-half, half + 1)
    distance = np.hypot(offsets[:, None], offsets)
    radius = np.arange(half + 1)[:, None, None]
    width = np.select([radius == 0, radius == half], [0.005, 0.4], 0.6)
    rings = np.exp(-0.5 * ((distance - radius) / width) ** 2)
    return rings / np.linalg.norm(rings, axis=(1, 2), keepdims=True)


class IsotropicFilter(nn.Module):
    """w[α,k] = |Σ_r θ[α,k,r] B_r|, the absolute value taken per pixel.

    Calling it gives the weights, (filters, channels, size, size), as float64. `basis`, of shape
    (rings, size, size), replaces `ring_basis(size)`, and `generator` draws the first θ.
    """

    basis: Tensor

    def __init__(
        self,
        channels: int,
        filters: int,
        size: int,
        *,
        basis: np.ndarray | None = None,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        basis = ring_basis(size) if basis is None else basis
        if basis.shape[1:] != (size, size):
            raise InputError(f"basis must have shape (rings, {size}, {size}), not {basis.shape}")
        self.register_buffer("basis", torch.tensor(basis, dtype=torch.get_default_dtype()))
        # He's initialisation, as in escnn: the fan-in counts basis elements, not pixels.
        theta = torch.randn(filters, channels, len(basis), generator=generator)
        self.theta = nn.Parameter(theta / (channels * len(basis)) ** 0.5)

    def forward(self) -> Tensor:
        return self.weights(self.theta)

    def weights(self, theta: Tensor) -> Tensor:
        """The weights that the filter would have with `theta` for its parameters."""
        weights = (theta.double()[..., None, None] * self.basis).sum(dim=2)
        # The engine relies on mirror images being equal to the last bit.
        weights = weights + weights.flip(-1)
        weights = weights + weights.flip(-2)
        return weights.abs() / 4
