"""The files in which projected skies are kept, for every dataset to observe."""

from pathlib import Path

import numpy as np

from c3nn.maps import harmonics
from c3nn.maps.harmonics import Harmonics
from c3nn.maps.store import load_arrays, save_arrays
from c3nn.maps.unobserved import Skies, progress

# N-body skies are kept down to 2.6′, below half a patch pixel.
_KEPT_LMAX = 4096
_HALF_PEAK = 30_000
_DESCRIPTION = ("channels", "nside", "source", "independent")


def keep(path: Path, skies: Skies) -> None:
    """Keep `skies` as half-precision harmonics.

    Smoothing starts from harmonics, and they take a sixth of the room of float32 pixels.
    """
    lmax = min(3 * skies.nside - 1, _KEPT_LMAX)
    arrays = {key: getattr(skies, key) for key in _DESCRIPTION}
    for number in progress(skies.groups, "Projecting", "sky"):
        sky = skies.read(number)
        alm = sky.alm if isinstance(sky, Harmonics) else [harmonics.analyse(k, lmax) for k in sky]
        parts = np.asarray(alm).view(np.float32)
        unit = np.abs(parts).max(axis=1, keepdims=True) / np.float32(_HALF_PEAK)
        arrays |= {f"alm{number}": (parts / unit).astype(np.float16), f"unit{number}": unit}
    save_arrays(path, numbers=list(skies.groups), groups=list(skies.groups.values()), **arrays)


def open_kept(path: Path) -> Skies:
    """The skies that `keep` wrote."""

    def read(number: int) -> Harmonics:
        with load_arrays(path) as kept:
            parts = kept[f"alm{number}"] * kept[f"unit{number}"]
            return Harmonics(parts.view(np.complex64), kept["nside"].item())

    with load_arrays(path) as kept:
        groups = dict(zip(kept["numbers"].tolist(), kept["groups"].tolist(), strict=True))
        return Skies(groups, read, **{key: kept[key].item() for key in _DESCRIPTION})
