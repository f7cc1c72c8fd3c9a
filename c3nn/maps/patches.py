"""The 58 flat patches of a sky: gnomonic squares around the points of a Fibonacci lattice."""

from functools import lru_cache
from typing import Self

import numpy as np
from ducc0.healpix import Healpix_Base
from pydantic import Field, PositiveFloat, model_validator

from c3nn.maps.harmonics import nside_of
from c3nn.schema import Strict

PATCHES_PER_SKY = 58
ARCMIN = np.pi / 10800
ROLL = np.pi / 4


class Patches(Strict):
    """The squares cut from a sky. One with less than `min_seen` of it unmasked is dropped."""

    side: int = Field(default=200, ge=4, le=2048)
    pixel_arcmin: PositiveFloat = 6.0
    min_seen: float = Field(default=0.5, gt=0, le=1)

    @model_validator(mode="after")
    def _do_not_overlap(self) -> Self:
        if self.side * self.pixel_arcmin > 1200:
            raise ValueError("side × pixel_arcmin must be at most 1200, or the patches overlap")
        return self


def centres() -> tuple[np.ndarray, np.ndarray]:
    """Longitudes and latitudes, in radians, of 60 Fibonacci points less the first and last."""
    index = np.arange(1, PATCHES_PER_SKY + 1)
    golden_angle = np.pi * (3 - np.sqrt(5))
    height = 1 - (2 * index + 1) / (PATCHES_PER_SKY + 2)
    return index * golden_angle % (2 * np.pi), np.arcsin(height)


@lru_cache(maxsize=2)
def pixels(nside: int, patches: Patches) -> np.ndarray:
    """The RING pixel under each patch pixel, (58, side, side), laid out as healpy projects it."""
    lon, lat = centres()
    centre = np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=-1)
    east = np.stack([-np.sin(lon), np.cos(lon), np.zeros_like(lon)], axis=-1)
    north = np.cross(centre, east)
    right = -(np.cos(ROLL) * east + np.sin(ROLL) * north)
    up = np.cos(ROLL) * north - np.sin(ROLL) * east
    offsets = (np.arange(patches.side) - (patches.side - 1) / 2) * patches.pixel_arcmin * ARCMIN
    x, y = offsets[None, :, None], offsets[:, None, None]
    sphere = Healpix_Base(nside, "RING")
    axes = zip(centre, right, up, strict=True)
    return np.array([sphere.vec2pix(c + x * r + y * u) for c, r, u in axes])


def cut(sky: np.ndarray, patches: Patches | None = None) -> np.ndarray:
    """Cut a RING sky (K, pixels) into float32 patches (at most 58, K, side, side).

    NaN marks a masked pixel; patches that are too masked in any channel are left out.
    """
    patches = patches or Patches()
    index = pixels(nside_of(sky), patches)
    return well_seen(np.stack([channel[index] for channel in sky], axis=1, dtype="f4"), patches)


def well_seen(maps: np.ndarray, patches: Patches) -> np.ndarray:
    """The maps (D, K, H, W) with at least `patches.min_seen` of every channel unmasked."""
    keep = (1 - np.isnan(maps).mean(axis=(2, 3))).min(axis=1) >= patches.min_seen
    return maps if keep.all() else maps[keep]
