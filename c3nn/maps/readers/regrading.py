"""Skies from files, brought to one resolution and a mean of zero."""

from pathlib import Path

import healpy as hp
import numpy as np

from c3nn.errors import InputError


def kept_nside(path: Path, stored: int, asked: int | None) -> int:
    if asked and asked > stored:
        raise InputError(f"{path}: has nside {stored}, which is coarser than the {asked} asked for")
    return asked or stored


def centred(sky: np.ndarray, nside: int) -> np.ndarray:
    """A RING sky (K, pixels) at `nside`, less each channel's mean. NaN marks a masked pixel.

    The mean depends on the cosmology and is not observable; left in, it gives the class away.
    """
    sky = regrade(sky, nside)
    for channel in sky:
        channel -= channel.mean(where=~np.isnan(channel), dtype=np.float64)
    return sky


def regrade(sky: np.ndarray, nside: int) -> np.ndarray:
    """A RING sky (K, pixels) at another nside. A coarser pixel is the mean of its parts, or NaN."""
    if hp.nside2npix(nside) == sky.shape[-1]:
        return sky
    regraded = np.array([hp.ud_grade(channel, nside, pess=True) for channel in sky], np.float32)
    regraded[regraded == np.float32(hp.UNSEEN)] = np.nan
    return regraded
