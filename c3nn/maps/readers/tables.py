"""Users' redshift distributions and angular power spectra."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from c3nn.errors import InputError
from c3nn.maps.readers.paths import container, natural, reading
from c3nn.maps.readers.text import heading, read_numbers

MAX_ELL = 100_000
_REDSHIFT = r"z|z[_ ]?(mid|mean|cent\w*)|redshift"
_EDGE = r"z[_ ]?(low|lo|min|high|hi|max)"
_SCALED = (
    r"(?<![a-z])d_?\{?\\?(l|ell|ℓ)(tt|ee|bb|kk|pp)?(?![a-z])"  # D_l, Dell_kk, D_{\ell}
    r"|(l|ℓ) ?\+ ?1 ?\)|/ ?\(?2 ?\*? ?(pi|π)"
)
_CAMB = r"tt|ee|bb|te|pp|tp|ep|(t|e|p|w\d+)x(t|e|p|w\d+)"


def read_nz(paths: Sequence[Path], extension: str | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Redshifts z (n,) and the bins' distributions (K, n), each of which integrates to 1.

    A file is a text table of z and one or more bins, or a 2pt FITS file, of whose tables
    `extension` names one. Negative values, which calibration leaves in the tails, become 0.
    """
    tables = [_one_nz(path.expanduser(), extension) for path in paths]
    z = np.unique(np.concatenate([own_z for own_z, _ in tables]))
    nz = np.array([np.interp(z, own_z, n, left=0, right=0) for own_z, ns in tables for n in ns])
    return z, nz / np.trapezoid(nz, z)[:, None]


def read_cl(path: Path, column: int | str | None = None) -> np.ndarray:
    """C_ℓ at ℓ = 0, 1, ... up to the table's last ℓ, and 0 below its first.

    `column` is a spectrum's name, or its number: 1 is the column after ℓ. Gaps in ℓ are
    interpolated as power laws.

    >>> file = getfixture("tmp_path") / "cl.txt"
    >>> _ = file.write_text("ell C_ell\\n1 16\\n4 1\\n")
    >>> read_cl(file).round(2).tolist()
    [0.0, 16.0, 4.0, 1.78, 1.0]
    """
    path = path.expanduser()
    names, ell, spectra = _split(path, *read_numbers(path), r"l|ell|ℓ|multipole", "ell")
    numbers = [str(number + 1) for number in range(len(spectra))]
    wanted = "1" if column is None and len(spectra) == 1 else str(column).lower()
    if wanted not in names + numbers:
        problem = "is ambiguous" if column is None else f"has no column {column!r}"
        choices = ", ".join(names if any(names) else numbers)
        raise InputError(f"{path}: {problem}; set `column` to one of {choices}")
    chosen = (names if wanted in names else numbers).index(wanted)
    _refuse_scaled(path, names, chosen)
    cl = spectra[chosen]
    if cl.min() < 0 or not cl.any():
        raise InputError(
            f"{path}: C_ℓ must be positive, and is {cl.min():g} at ℓ = {ell[cl.argmin()]:g}"
        )
    if ell[-1] < 2:
        raise InputError(f"{path}: its first column ends at {ell[-1]:g}, so it is not ℓ")
    every = np.arange(min(int(ell[-1]), MAX_ELL) + 1.0)
    # Power laws cannot reach 0, so intervals that end in it are straight lines.
    with np.errstate(divide="ignore", invalid="ignore"):
        curved = np.exp(np.interp(np.log(every), np.log(ell), np.log(cl), left=-np.inf))
    return np.where(curved > 0, curved, np.interp(every, ell, cl, left=0))


def _refuse_scaled(path: Path, names: list[str], chosen: int) -> None:
    """The factor is not undone, since its power of ℓ and its units differ from code to code."""
    advice = "and plain C_ℓ is needed"
    if re.search(_SCALED, names[chosen]):
        raise InputError(f"{path}: {names[chosen]!r} is ℓ(ℓ+1)C_ℓ/2π, {advice}")
    if re.fullmatch(_CAMB, names[chosen]):
        raise InputError(
            f"{path}: {names[chosen]!r} is CAMB's name for ℓ(ℓ+1)C_ℓ/2π, {advice}; "
            "if the column is that, name it C_ell"
        )
    if not any(re.search(_SCALED, name) for name in names):
        for line in heading(path):
            if re.search(_SCALED, line):
                raise InputError(f"{path}: its heading {line!r} speaks of ℓ(ℓ+1)C_ℓ/2π, {advice}")


def _one_nz(path: Path, extension: str | None) -> tuple[np.ndarray, np.ndarray]:
    table = _two_point(path, extension) if container(path) == "fits" else read_numbers(path)
    names, z, nz = _split(path, *table, _REDSHIFT, "z")
    bins = [column for column, name in enumerate(names) if not re.fullmatch(_EDGE, name)]
    if len({re.sub(r"\d+", "#", names[column]) for column in bins}) == 1:  # bin2, bin10, bin1
        bins.sort(key=lambda column: natural(Path(names[column])))
    nz = nz[bins].clip(min=0)
    if z[-1] > 20:
        raise InputError(f"{path}: its first column reaches {z[-1]:g}, so it is not a redshift")
    if not len(nz) or not nz.any(axis=1).all():
        raise InputError(f"{path}: a redshift bin has no galaxies")
    offsets = nz - z
    if len(z) > 2 and (np.ptp(offsets, axis=1) < 1e-3 * np.ptp(z)).any():
        raise InputError(
            f"{path}: has several columns of redshifts; name them z_low, z_mid and z_high in a "
            "header line, or keep only the middle one"
        )
    return z, nz


def _two_point(path: Path, extension: str | None) -> tuple[list[str], np.ndarray]:
    from astropy.io import fits

    with reading(path), warnings.catch_warnings(action="ignore"), fits.open(path) as hdus:
        tables = {
            h.name.lower(): h for h in hdus if not h.is_image and _has_redshifts(h.columns.names)
        }
        if not tables:
            raise InputError(f"{path}: has no table with a Z_MID column")
        # Lens galaxies are not sources, so only `nz_source` is a safe choice among several.
        default = next(iter(tables)) if len(tables) == 1 else "nz_source"
        table = tables.get((extension or default).lower())
        if table is None:
            problem = f"has no n(z) table {extension!r}" if extension else "is ambiguous"
            raise InputError(f"{path}: {problem}; set `extension` to one of {', '.join(tables)}")
        names = [n.lower() for n in table.columns.names if re.fullmatch(r"(?i)z_mid|bin\d+", n)]
        values = np.array([table.data[name] for name in names], float).T
    if not np.isfinite(values).all():
        raise InputError(f"{path}: its n(z) has values that are not finite")
    return names, values


def _has_redshifts(names: list[str]) -> bool:
    return "Z_MID" in map(str.upper, names)


def _split(
    path: Path, names: list[str] | None, table: np.ndarray, pattern: str, axis: str
) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Part the column whose name fits `pattern`, or else the first, from the other columns.

    Returns the others' names, that column in rising order, and the others as rows.
    """
    if names is None and table.shape[1] > max(20, 2 * len(table)):
        table = table.T  # As `np.savetxt(path, (ell, cl))` writes it.
    if names is not None and not names[0]:
        names, table = names[1:], table[:, 1:]
    names = names or [""] * table.shape[1]
    at = next((i for i, name in enumerate(names) if re.fullmatch(pattern, name)), 0)
    table = table[::-1] if (np.diff(table[:, at]) < 0).all() else table
    x = table[:, at]
    if (wrong := np.flatnonzero(np.diff(x) <= 0)).size:
        raise InputError(
            f"{path}: {axis} must rise, and goes from {x[wrong[0]]:g} to {x[wrong[0] + 1]:g}"
        )
    if x[0] < 0:
        raise InputError(f"{path}: {axis} cannot be {x[0]:g}")
    return names[:at] + names[at + 1 :], x, np.delete(table, at, axis=1).T
