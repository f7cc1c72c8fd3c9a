"""Convergence skies from CosmoGridV1 (Kacprzak et al. 2023): from its shells, or as projected."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from astropy.cosmology import Flatw0waCDM
from pydantic import BaseModel, Field, ValidationError
from tqdm import tqdm

from c3nn.errors import InputError
from c3nn.maps import born
from c3nn.maps.readers.arrays import nside_of
from c3nn.maps.readers.cosmogrid_maps import open_projected_file
from c3nn.maps.readers.paths import reading
from c3nn.maps.readers.regrading import centred, kept_nside
from c3nn.maps.readers.shell_files import ShellFile, open_shell_file
from c3nn.maps.screening import check_values
from c3nn.maps.unobserved import Skies


class RunParameters(BaseModel, allow_inf_nan=False):
    """The entries of params.yml on which the projection depends. `Om` includes neutrinos."""

    H0: float = Field(ge=20, le=200)
    Om: float = Field(gt=0, le=1)
    w0: float = Field(ge=-5, lt=0)
    wa: float = 0.0


def expansion(run: ShellFile) -> Flatw0waCDM:
    """The expansion history of a run."""
    try:
        params = RunParameters.model_validate(run.parameters)
    except ValidationError as error:
        problem = error.errors()[0]
        cause = (run.parameters_file, *problem["loc"], problem["msg"])
        raise InputError(": ".join(map(str, cause))) from error
    return Flatw0waCDM(H0=params.H0, Om0=params.Om, w0=params.w0, wa=params.wa, Tcmb0=2.7255)


def open_shells(
    runs: dict[int, Path], asked: int | None, z: np.ndarray, nz: np.ndarray, baryons: bool = True
) -> Skies:
    """A sky for each run's file, at the nside `asked`, for the distributions `nz` (K, len(z))."""
    files = list(runs.values())
    nside = kept_nside(files[0], nside_of(open_shell_file(files[0], baryons).shape), asked)

    def read(index: int) -> np.ndarray:
        run = open_shell_file(path := files[index], baryons)
        _check_nside(path, nside_of(run.shape), nside, asked)
        lower, upper = (run.table[edge].astype(float) for edge in ("lower_z", "upper_z"))
        weights = born.shell_weights(expansion(run), lower, upper, z, nz)
        lensing = weights.max(axis=0) > 0
        sky = born.project(weights[:, lensing], _contrasts(path, run, lensing))
        check_values(path, "the projected sky", sky)
        return centred(sky, nside)

    return Skies(dict(enumerate(map(str, runs))), read, len(nz), nside, "CosmoGridV1 N-body shells")


def _contrasts(path: Path, run: ShellFile, wanted: np.ndarray) -> Iterator[np.ndarray]:
    """δ = counts / mean − 1 of the wanted rows, in floats: uint16 counts overflow when summed."""
    rows = tqdm(run.counts, "Projecting", len(wanted), disable=None, delay=1, leave=False)
    # Unwanted rows are read too, since an archive's checksum is tested only at its end.
    for row, counts in enumerate(rows):
        if wanted[row]:
            mean = counts.mean(dtype=np.float64)
            if not 0 < mean < np.inf:
                raise InputError(f"{path}: row {row} of shells has a mean count of {mean:g}")
            contrast = np.multiply(counts, 1 / mean, dtype=np.float32)
            contrast -= 1
            yield contrast


def open_projected(numbered: dict[int, Path], asked: int | None, sample: str | None) -> Skies:
    """A sky for each file. Those of permutations are not independent, and those of runs are."""
    files = list(numbered.values())
    first = open_projected_file(files[0], sample)
    channels, nside = first.shape[1], kept_nside(files[0], nside_of(first.shape), asked)

    def read(index: int) -> np.ndarray:
        stored = open_projected_file(path := files[index], sample)
        if stored.shape[1] != channels:
            raise InputError(f"{path}: has {stored.shape[1]} bins, and {files[0]} has {channels}")
        _check_nside(path, nside_of(stored.shape), nside, asked)
        with reading(path):
            sky = stored.open()
        check_values(path, "the sky", sky)
        return centred(sky, nside)

    groups = dict(enumerate(map(str, numbered)))
    return Skies(groups, read, channels, nside, "CosmoGridV1 projected maps", first.independent)


def _check_nside(path: Path, stored: int, nside: int, asked: int | None) -> None:
    if kept_nside(path, stored, asked) != nside:
        raise InputError(f"{path}: has nside {stored}, and the first sky has {nside}")
