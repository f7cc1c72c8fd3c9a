"""Images and cubes in FITS files."""

import gzip
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from astropy.io import fits

from c3nn.errors import InputError
from c3nn.maps.readers.arrays import Spool, Stored, byte_pieces, choose, float_pieces, mapped
from c3nn.maps.readers.pixel_size import pixel_arcmin
from c3nn.maps.readers.sky_tables import frame_of, is_sky_table, open_tables, ordering_of

_DISTORTIONS = ("WCSDVARR", "D2IMARR")  # extensions that hold a WCS's lookup tables


def open_fits(path: Path, key: str | None, spool: Spool) -> Stored:
    """`key` is an image's extension (its name or number), or a HEALPix table's columns."""
    # astropy warns of cosmetic faults, and of truncation, which becomes an error here.
    with warnings.catch_warnings(action="ignore"), fits.open(path) as hdus:
        last = hdus[-1]
        end = last.fileinfo()["datLoc"] + last.size
        if not _is_compressed(path, last) and end > path.stat().st_size:
            raise InputError(f"{path}: is truncated; its header promises more values than it has")
        if tables := [number for number, hdu in enumerate(hdus) if is_sky_table(hdu)]:
            return open_tables(path, key, hdus, tables)
        images = {str(n): hdu for n, hdu in enumerate(hdus) if hdu.is_image and hdu.shape}
        images = {n: hdu for n, hdu in images.items() if hdu.name not in _DISTORTIONS}
        if not images:
            raise InputError(f"{path}: has no image or HEALPix table, or is truncated before it")
        key = key and next((n for n, hdu in images.items() if hdu.name == key.upper()), key)
        number = choose(path, key, {n: hdu.shape for n, hdu in images.items()})
        return _image(path, hdus, int(number), spool)


def _is_compressed(path: Path, hdu: fits.ImageHDU) -> bool:
    return isinstance(hdu, fits.CompImageHDU) or path.suffix.lower() == ".gz"


def _image(path: Path, hdus: fits.HDUList, number: int, spool: Spool) -> Stored:
    hdu = hdus[number]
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
    size, fills = (
        pixel_arcmin(path, header),
        (header["BAD_DATA"],) if "BAD_DATA" in header else (),
    )
    return Stored(
        path, shape, opener, size, ordering_of(path, header), frame=frame_of(header), fills=fills
    )
