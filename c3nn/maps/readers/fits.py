"""Images, cubes and HEALPix tables in FITS files."""

import gzip
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from astropy.io import fits

from c3nn.errors import InputError
from c3nn.maps.readers.arrays import Spool, Stored, byte_pieces, choose, float_pieces, mapped


def open_fits(path: Path, key: str | None, spool: Spool) -> Stored:
    """`key` is an image's extension (its name or number), or a HEALPix table's columns."""
    # astropy warns of cosmetic faults, and of truncation, which becomes an error here.
    with warnings.catch_warnings(action="ignore"), fits.open(path) as hdus:
        last = hdus[-1]
        end = last.fileinfo()["datLoc"] + last.size
        if not _is_compressed(path, last) and end > path.stat().st_size:
            raise InputError(f"{path}: is truncated; its header promises more values than it has")
        tables = [
            number
            for number, hdu in enumerate(hdus)
            if not hdu.is_image and any(k in hdu.header for k in ("NSIDE", "ORDERING", "PIXTYPE"))
        ]
        if tables:
            return _healpix_table(path, key, hdus, tables)
        images = {str(n): hdu for n, hdu in enumerate(hdus) if hdu.is_image and hdu.shape}
        if not images:
            raise InputError(f"{path}: has no image or HEALPix table, or is truncated before it")
        key = key and next((n for n, hdu in images.items() if hdu.name == key.upper()), key)
        number = choose(path, key, {n: hdu.shape for n, hdu in images.items()})
        return _image(path, int(number), images[number], spool)


def _is_compressed(path: Path, hdu: fits.ImageHDU) -> bool:
    return isinstance(hdu, fits.CompImageHDU) or path.suffix.lower() == ".gz"


def _image(path: Path, number: int, hdu: fits.ImageHDU, spool: Spool) -> Stored:
    header, shape, bits = hdu.header, hdu.shape, hdu.header["BITPIX"]

    def decoded() -> Iterator[np.ndarray]:
        with warnings.catch_warnings(action="ignore"):
            hdus = fits.open(path, memmap=False, lazy_load_hdus=False)
        with hdus:
            yield from float_pieces(hdus[number].section, shape)

    def gunzipped() -> Iterator[bytes]:
        with gzip.open(path) as stream:
            yield from byte_pieces(stream, start)

    start = hdu.fileinfo()["datLoc"]
    dtype = np.dtype("u1" if bits == 8 else f">{'f' if bits < 0 else 'i'}{abs(bits) // 8}")
    scaled = header.get("BSCALE", 1) != 1 or header.get("BZERO", 0) != 0 or "BLANK" in header
    if scaled or isinstance(hdu, fits.CompImageHDU):
        opener = spool.hold(decoded(), np.float32, shape)
    elif _is_compressed(path, hdu):
        opener = spool.hold(gunzipped(), dtype, shape)
    else:
        opener = mapped(path, start, dtype, shape)
    return Stored(path, shape, opener, _pixel_arcmin(path, header), _ordering(path, header))


def _pixel_arcmin(path: Path, header: fits.Header) -> float | None:
    """From LensTools' ANGLE, which is the side in degrees, or from a celestial WCS."""
    if isinstance(side := header.get("ANGLE"), int | float) and side > 0:
        return 60 * side / header["NAXIS1"]
    if "CTYPE1" not in header or not any(k in header for k in ("CDELT1", "CD1_1", "CD1_2")):
        return None
    from astropy.wcs import WCS

    wcs = WCS(header)
    if not wcs.has_celestial:
        return None
    width, height = (float(s.to_value("arcmin")) for s in wcs.celestial.proj_plane_pixel_scales())
    if not np.isclose(width, height, rtol=0.01):
        raise InputError(f"{path}: its pixels are not square but {width:.4g}′ by {height:.4g}′")
    return width


def _ordering(path: Path, header: fits.Header) -> str | None:
    known = {"": None, "RING": "ring", "NEST": "nested", "NESTED": "nested"}
    declared = str(header.get("ORDERING", "")).strip().upper()
    if declared not in known:
        raise InputError(f"{path}: its ORDERING is {declared}, not RING or NESTED")
    return known[declared]


def _healpix_table(path: Path, key: str | None, hdus: fits.HDUList, tables: list[int]) -> Stored:
    """One sky, whose channels are the columns, from however many HEALPix tables the file has."""
    columns: list[tuple[str, int, int]] = []
    geometries = set()
    for number in tables:
        header, names = hdus[number].header, hdus[number].columns.names
        partial_sky = header.get("INDXSCHM") == "EXPLICIT" or header.get("OBJECT") == "PARTIAL"
        columns += [(name, number, field) for field, name in enumerate(names[partial_sky:])]
        nside = header.get("NSIDE")
        pixels = 12 * int(nside) ** 2 if nside else hdus[number].data.field(0).size
        geometries.add((pixels, _ordering(path, header)))
    if len(geometries) > 1:
        raise InputError(f"{path}: is ambiguous; its HEALPix tables differ in NSIDE or ORDERING")
    if key is not None:
        columns = [_column(path, columns, name.strip()) for name in key.split(",")]
    pixels, ordering = geometries.pop()
    reader = _Columns(path, [(number, field) for _, number, field in columns])
    return Stored(path, (1, len(columns), pixels), lambda: reader, ordering=ordering, healpix=True)


def _column(path: Path, columns: list[tuple[str, int, int]], name: str) -> tuple[str, int, int]:
    matches = [column for column in columns if column[0].upper() == name.upper()]
    if len(matches) != 1:
        listing = ", ".join(column[0] for column in columns)
        raise InputError(f"{path}: has {len(matches)} columns named {name!r}, among {listing}")
    return matches[0]


class _Columns:
    """Columns of HEALPix tables, given as (extension, field), as the rows of an array."""

    def __init__(self, path: Path, fields: list[tuple[int, int]]) -> None:
        self.path, self.fields = path, fields

    def reshape(self, *shape: int) -> _Columns:
        return self

    def __getitem__(self, rows: np.ndarray) -> list[np.ndarray]:
        from healpy import read_map

        with warnings.catch_warnings(action="ignore"):
            fields = (self.fields[row] for row in rows)
            return [read_map(self.path, f, np.float32, nest=None, hdu=n) for n, f in fields]
