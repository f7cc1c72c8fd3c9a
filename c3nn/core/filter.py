"""The isotropic filter: non-negative weights that depend only on the distance from the centre."""

from functools import reduce

import numpy as np
import torch
from torch import Tensor, nn

from c3nn.errors import InputError


def ring_basis(size: int, dimensions: int = 2) -> np.ndarray:
    """escnn's isotropic kernel basis in closed form, of shape (size // 2 + 1, size, size).

    B_r(d) ∝ exp(−(d − r)² / 2σ_r²) at distance d from the centre, with unit L2 norm. In pixels,
    σ is 0.005 for the centre, 0.4 for the outermost ring and 0.6 between. In three `dimensions`
    the rings are spherical shells, and there is one more axis.

    >>> ring_basis(size=5)[0, 2].tolist()  # the middle row of the central "ring"
    [0.0, 0.0, 1.0, 0.0, 0.0]
    """
    half = size // 2
    offsets = np.arange(-half, half + 1)
    distance = reduce(np.hypot.outer, [offsets] * dimensions)
    radius = np.arange(half + 1).reshape(-1, *[1] * dimensions)
    width = np.select([radius == 0, radius == half], [0.005, 0.4], 0.6)
    rings = np.exp(-0.5 * ((distance - radius) / width) ** 2)
    return rings / np.sqrt((rings**2).sum(axis=tuple(range(1, rings.ndim)), keepdims=True))


class IsotropicFilter(nn.Module):
    """w[α,k] = |Σ_r θ[α,k,r] B_r|, the absolute value taken per pixel.

    Calling it gives the weights, (filters, channels, size, …), as float64. `basis`, of shape
    (rings, size, …), replaces `ring_basis(size)`, and `generator` draws the first θ.
    """

    basis: Tensor

    def __init__(
        self,
        channels: int,
        filters: int,
        size: int,
        dimensions: int = 2,
        *,
        basis: np.ndarray | None = None,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        basis = ring_basis(size, dimensions) if basis is None else basis
        if basis.shape[1:] != (size,) * dimensions:
            wanted = f", {size}" * dimensions
            raise InputError(f"basis must have shape (rings{wanted}), not {basis.shape}")
        for axis in range(1, basis.ndim):
            basis = (basis + np.flip(basis, axis)) / 2
        self.register_buffer("basis", torch.tensor(basis, dtype=torch.get_default_dtype()))
        # He's initialisation, as in escnn: the fan-in counts basis elements, not pixels.
        theta = torch.randn(filters, channels, len(basis), generator=generator)
        self.theta = nn.Parameter(theta / (channels * len(basis)) ** 0.5)

    def forward(self) -> Tensor:
        return self.weights(self.theta)

    def weights(self, theta: Tensor) -> Tensor:
        """The weights that the filter would have with `theta` for its parameters."""
        # One corner is mirrored, since the engine relies on images being equal to the last bit.
        half, axes = self.basis.shape[1] // 2, range(1 - self.basis.ndim, 0)
        corner = self.basis[:, *[slice(half, None)] * len(axes)].double()
        weights = torch.tensordot(theta.double(), corner, 1).abs()
        for axis in axes:
            weights = torch.cat([weights.narrow(axis, 1, half).flip(axis), weights], dim=axis)
        return weights
