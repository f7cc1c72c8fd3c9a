"""Source redshift distributions."""

from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from c3nn.maps.readers.tables import read_nz
from c3nn.schema import Strict

# (a, m, s) of each bin's terms a·exp(−ln²(z/m) / 2s²) / (z·s): a fit to Myles et al. (2021).
_DES_Y3 = (
    ((0.582, 0.207, 0.462), (0.377, 0.395, 0.273), (0.041, 3.0, 0.519)),
    ((0.590, 0.487, 0.244), (0.404, 0.429, 0.674), (0.006, 3.0, 0.080)),
    ((0.629, 0.704, 0.178), (0.243, 0.876, 0.105), (0.129, 0.496, 0.651)),
    ((0.776, 0.988, 0.195), (0.127, 0.550, 0.210), (0.097, 0.740, 1.200)),
)


class RedshiftTables(Strict):
    """A user's n(z): text files of z and one or more bins, or a 2pt FITS file's `extension`."""

    files: tuple[Path, ...] = Field(min_length=1)
    extension: str | None = None


Redshifts = Literal["des_y3"] | RedshiftTables


def distributions(redshifts: Redshifts) -> tuple[np.ndarray, np.ndarray]:
    """Redshifts z, and n(z) of shape (bins, len(z)) with each row integrating to 1."""
    if redshifts != "des_y3":
        return read_nz(redshifts.files, redshifts.extension)
    z = np.linspace(0, 3, 1501)[1:]
    a, m, s = np.array(_DES_Y3).transpose(2, 0, 1)[..., None]
    nz = (a * np.exp(-(np.log(z / m) ** 2) / (2 * s**2)) / (z * s)).sum(axis=1)
    return z, nz / np.trapezoid(nz, z)[:, None]


def farthest_source(z: np.ndarray, nz: np.ndarray) -> float:
    """The highest redshift at which any bin of `distributions` has galaxies."""
    return float(z[nz.any(axis=0)].max())
