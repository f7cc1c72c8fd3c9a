"""HEALPix skies in FITS tables, whole or cut."""

import re
import warnings
from pathlib import Path

import numpy as np
from astropy.io import fits

from c3nn.errors import InputError
from c3nn.maps.readers.arrays import Stored, is_sky

# Columns that describe the observation and not the sky.
_AUXILIARY = re.compile(
    r"N_?OBS|N?_?HITS?|S?ERR(OR)?|.*_(COV|ERR|ERROR|VAR)|I?VAR(IANCE)?|WEIGHTS?|.*MASK.*", re.I
)
_FRAMES = {
    "G": "Galactic",
    "C": "equatorial",
    "Q": "equatorial",
    "EQ": "equatorial",
    "E": "ecliptic",
}

type Column = tuple[str, int, int]  # its name, extension and field


def is_sky_table(hdu: fits.BinTableHDU) -> bool:
    """By its keywords or, as for healpy, by the length of its first column."""
    if hdu.is_image:
        return False
    named = any(card in hdu.header for card in ("NSIDE", "ORDERING", "PIXTYPE"))
    return named or (_length(hdu, 0) > 768 and is_sky((_length(hdu, 0),)))


def ordering_of(path: Path, header: fits.Header) -> str | None:
    known = {"": None, "RING": "ring", "NEST": "nested", "NESTED": "nested"}
    declared = str(header.get("ORDERING", "")).strip().upper()
    if declared not in known:
        raise InputError(f"{path}: its ORDERING is {declared}, not RING or NESTED")
    return known[declared]


def frame_of(header: fits.Header) -> str | None:
    declared = str(header.get("COORDSYS", "")).strip().upper()
    return _FRAMES.get(declared[:2], _FRAMES.get(declared[:1]))


def open_tables(path: Path, key: str | None, hdus: fits.HDUList, tables: list[int]) -> Stored:
    """One sky, whose channels are the columns that `key` lists, or else all that hold a signal."""
    columns: list[Column] = []
    geometries = set()
    for number in tables:
        hdu, cut = hdus[number], _is_cut(hdus[number])
        columns += [(name, number, field) for field, name in enumerate(hdu.columns.names)][cut:]
        if cut and not hdu.header.get("NSIDE"):
            raise InputError(f"{path}: lists some pixels of a sky, and has no NSIDE to place them")
        pixels = 12 * int(nside) ** 2 if (nside := hdu.header.get("NSIDE")) else _length(hdu, 0)
        geometries.add((pixels, ordering_of(path, hdu.header), frame_of(hdu.header)))
    if len(geometries) > 1:
        raise InputError(f"{path}: is ambiguous; its tables differ in NSIDE, ORDERING or COORDSYS")
    pixels, ordering, frame = geometries.pop()
    chosen = [column for column in columns if not _AUXILIARY.fullmatch(column[0])] or columns
    if key is not None:
        chosen = [_named(path, columns, name.strip()) for name in key.split(",")]
    for name, number, field in chosen:
        expected = _length(hdus[number], 0) if _is_cut(hdus[number]) else pixels
        if (length := _length(hdus[number], field)) != expected:
            raise InputError(f"{path}: column {name} has {length} values for {expected} pixels")
    reader, names = _Columns(path, chosen, pixels), tuple(name for name, *_ in columns)
    shape = (1, len(chosen), pixels)
    return Stored(path, shape, lambda: reader, ordering=ordering, columns=names, frame=frame)


def _length(hdu: fits.BinTableHDU, field: int) -> int:
    return hdu.header["NAXIS2"] * getattr(hdu.columns[field].format, "repeat", 1)


def _is_cut(hdu: fits.BinTableHDU) -> bool:
    """Whether the first column gives the pixels' numbers."""
    declared = hdu.header.get("INDXSCHM") == "EXPLICIT" or hdu.header.get("OBJECT") == "PARTIAL"
    return declared or (len(hdu.columns) > 1 and hdu.columns.names[0].upper() in ("PIXEL", "HPIX"))


def _named(path: Path, columns: list[Column], name: str) -> Column:
    matches = [column for column in columns if column[0].upper() == name.upper()]
    if len(matches) != 1:
        listing = ", ".join(column[0] for column in columns)
        raise InputError(f"{path}: has {len(matches)} columns named {name!r}, among {listing}")
    return matches[0]


class _Columns:
    """Columns as the rows of an array, with NaN for what is not listed or is declared missing."""

    def __init__(self, path: Path, columns: list[Column], pixels: int) -> None:
        self.path, self.columns, self.pixels = path, columns, pixels

    def reshape(self, *shape: int) -> _Columns:
        return self

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        skies = np.full((len(rows), self.pixels), np.nan, np.float32)
        with warnings.catch_warnings(action="ignore"), fits.open(self.path) as hdus:
            for sky, (_, number, field) in zip(skies, (self.columns[n] for n in rows), strict=True):
                hdu, column = hdus[number], hdus[number].columns[field]
                listed = hdu.data.field(0).ravel().astype(int) if _is_cut(hdu) else slice(None)
                sky[listed] = hdu.data.field(field).ravel()
                sky[sky == np.float32(hdu.header.get("BAD_DATA", np.nan))] = np.nan
                if isinstance(column.null, int):
                    sky[sky == column.null * (column.bscale or 1) + (column.bzero or 0)] = np.nan
        return skies
