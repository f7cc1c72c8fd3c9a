"""The size of a FITS image's pixels."""

from pathlib import Path

import numpy as np
from astropy.io import fits

from c3nn.errors import InputError

# How far from square pixels may be: at the image's centre, and halfway along its edges.
SQUARE_AT_CENTRE, SQUARE_AT_EDGES = 0.03, 0.15


def pixel_arcmin(path: Path, header: fits.Header) -> float | None:
    """From a celestial WCS, or else from LensTools' ANGLE, which is the side in degrees."""
    if "CTYPE1" in header and any(card in header for card in ("CDELT1", "CD1_1", "CD1_2")):
        from astropy.wcs import WCS

        plain = header.copy()  # less its lookup tables, which bend pixels too little to matter
        del plain["CPDIS*"], plain["CPERR*"], plain["DP*"], plain["D2IM*"]
        if (wcs := WCS(plain, naxis=2)).has_celestial:
            width, height = (float(s.to_value("arcmin")) for s in wcs.proj_plane_pixel_scales())
            places = np.array([(1, 1), (0, 1), (2, 1), (1, 0), (1, 2)]) / 2
            places *= header["NAXIS1"] - 1, header["NAXIS2"] - 1
            here, *next_ = (
                wcs.pixel_to_world(*(places + step).T) for step in ((0, 0), (1, 0), (0, 1))
            )
            across, up = (here.separation(each).arcmin for each in next_)
            allowed = np.array([SQUARE_AT_CENTRE, *[SQUARE_AT_EDGES] * 4])
            for worst in np.flatnonzero(abs(across / up - 1) > allowed)[:1]:
                raise InputError(
                    f"{path}: its pixels are not square on the sky, but {across[worst]:.4g}′ by "
                    f"{up[worst]:.4g}′; reproject it about its own centre"
                )
            return (width * height) ** 0.5
    if isinstance(side := header.get("ANGLE"), int | float) and side > 0:
        return 60 * side / header["NAXIS1"]
    return None
