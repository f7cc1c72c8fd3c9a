"""The isotropic filter basis as escnn itself expands it. Runs in envs/escnn.yaml."""

from pathlib import Path

import numpy as np
import torch
from escnn import gspaces, nn

from c3nn.files import whole
from c3nn.limits import MAX_SIZE


def export(folder: Path) -> None:
    """Write basis_<size>.npy, of shape (rings, size, size), for every size that a filter can have.

    With them all at hand, a new experiment never makes the old ones stale.
    """
    plane = gspaces.rot2dOnR2(N=-1, maximum_frequency=1)
    scalar = nn.FieldType(plane, [plane.trivial_repr])
    for size in range(1, MAX_SIZE + 1, 2):
        expand = nn.R2Conv(scalar, scalar, size, bias=False, initialize=False).basisexpansion
        rings = [expand(ring).reshape(size, size) for ring in torch.eye(expand.dimension())]
        with whole(folder / f"basis_{size}.npy") as partial:
            np.save(partial, torch.stack(rings).numpy())
