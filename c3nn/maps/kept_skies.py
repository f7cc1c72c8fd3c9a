"""The files in which projected skies or patches are kept, for every dataset to observe."""

from pathlib import Path
from typing import Any

import numpy as np

from c3nn.maps import harmonics
from c3nn.maps.harmonics import Harmonics
from c3nn.maps.store import load_arrays, save_arrays
from c3nn.maps.unobserved import FlatFields, Skies, progress

# N-body skies are kept down to 2.6′, below half a patch pixel.
_KEPT_LMAX = 4096
_HALF_PEAK = 30_000
_DESCRIPTION = ("channels", "nside", "source", "independent")
_FLAT_DESCRIPTION = ("source", "pixel_arcmin", "margin", "cell_mpc", "counts")


def keep(path: Path, made: Skies | FlatFields) -> None:
    """Write one shard."""
    arrays = _harmonics(made) if isinstance(made, Skies) else _pixels(made)
    save_arrays(path, numbers=list(made.groups), groups=list(made.groups.values()), **arrays)


def _pixels(fields: FlatFields) -> dict[str, Any]:
    maps = np.array([fields.read(n) for n in progress(fields.groups, "Simulating", "map")])
    description = {key: getattr(fields, key) for key in _FLAT_DESCRIPTION}
    return {"maps": maps} | {key: value for key, value in description.items() if value}


def _harmonics(skies: Skies) -> dict[str, Any]:
    """Smoothing starts from harmonics, which in half precision take a sixth of the pixels' room."""
    lmax = min(3 * skies.nside - 1, _KEPT_LMAX)
    arrays = {key: getattr(skies, key) for key in _DESCRIPTION}
    for number in progress(skies.groups, "Projecting", "sky"):
        sky = skies.read(number)
        alm = sky.alm if isinstance(sky, Harmonics) else [harmonics.analyse(k, lmax) for k in sky]
        parts = np.asarray(alm).view(np.float32)
        unit = np.abs(parts).max(axis=1, keepdims=True) / np.float32(_HALF_PEAK)
        arrays |= {f"alm{number}": (parts / unit).astype(np.float16), f"unit{number}": unit}
    return arrays


def open_kept(path: Path) -> Skies | FlatFields:
    """The shard that `keep` wrote."""

    def read(number: int) -> Harmonics:
        with load_arrays(path) as kept:
            parts = kept[f"alm{number}"] * kept[f"unit{number}"]
            return Harmonics(parts.view(np.complex64), kept["nside"].item())

    with load_arrays(path) as kept:
        groups = dict(zip(kept["numbers"].tolist(), kept["groups"].tolist(), strict=True))
        if "maps" in kept:
            maps = dict(zip(groups, kept["maps"], strict=True))
            description = {key: kept[key].item() for key in _FLAT_DESCRIPTION if key in kept}
            return FlatFields(groups, maps.__getitem__, **description)
        return Skies(groups, read, **{key: kept[key].item() for key in _DESCRIPTION})
