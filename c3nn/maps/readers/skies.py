"""Skies from files, as the later steps see them whatever their source."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from ducc0.healpix import Healpix_Base

from c3nn.errors import InputError
from c3nn.maps.readers.arrays import nside_of
from c3nn.maps.readers.settings import CosmoGridProjected, HealpixFiles, SkyFiles

_CACHED_PIXELS = 1 << 16


@dataclass(frozen=True)
class Skies:
    """Skies that stay in their files. `load(i)` gives sky i at the resolution of its file."""

    groups: list[str]
    channels: int
    nside: int
    source: str
    load: Callable[[int], np.ndarray]
    independent: bool = True

    def read(self, index: int) -> np.ndarray:
        """Sky `index`: (K, pixels), float32, RING, NaN where masked, each channel's mean removed.

        The mean depends on the cosmology and is not observable; left in, it gives the class away.
        """
        sky = regrade(self.load(index), self.nside)
        for channel in sky:
            channel -= channel.mean(where=~np.isnan(channel), dtype=np.float64)
        return sky


def open_skies(source: SkyFiles, redshifts: tuple[np.ndarray, np.ndarray] | None = None) -> Skies:
    """Read the headers of a source. CosmoGrid's shells need `redshifts`: z (n,) and n(z) (K, n)."""
    from c3nn.maps.readers import cosmogrid, healpix

    if isinstance(source, HealpixFiles):
        return healpix.open_healpix(source)
    if isinstance(source, CosmoGridProjected):
        return cosmogrid.open_projected(source)
    if redshifts is None:
        raise TypeError("shells cannot be projected without redshifts")
    return cosmogrid.open_shells(source, *redshifts)


def kept_nside(path: Path, stored: int, asked: int | None) -> int:
    if asked and asked > stored:
        raise InputError(f"{path}: has nside {stored}, which is coarser than the {asked} asked for")
    return asked or stored


def regrade(sky: np.ndarray, nside: int) -> np.ndarray:
    """A RING sky (K, pixels) at another nside. A coarser pixel is the mean of its parts, or NaN."""
    if nside == nside_of(sky.shape):
        return sky
    old, new = Healpix_Base(nside_of(sky.shape), "RING"), Healpix_Base(nside, "RING")
    parts = max(1, old.npix() // new.npix())
    out = np.empty((len(sky), new.npix()), np.float32)
    step = max(1, _CACHED_PIXELS // parts)
    for start in range(0, new.npix(), step):
        pixels = np.arange(start, min(start + step, new.npix()))
        first = new.ring2nest(pixels) * parts // max(1, new.npix() // old.npix())
        out[:, pixels] = sky[:, old.nest2ring(first[:, None] + np.arange(parts))].mean(axis=-1)
    return out
