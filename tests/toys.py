"""Small classes of maps that are quick to learn."""

import numpy as np
from scipy.ndimage import gaussian_filter

from c3nn.learn.settings import Settings
from c3nn.maps.mapset import MapSet

QUICK = {
    "model": {"size": 5, "order": 3},
    "trials": 3,
    "epochs": 3,
    "batch_size": 32,
    "resamples": 20,
}


def blurred(width, count=60, seed=0, side=16):
    """Gaussian maps (count, 1, side, side) of unit variance, correlated over `width` pixels."""
    noise = np.random.default_rng(seed).normal(size=(count, 1, side, side))
    maps = gaussian_filter(noise, (0, 0, width, width), mode="wrap")
    return (maps / maps.std()).astype(np.float32)


def pair(first, second):
    return tuple(
        MapSet(name, maps, np.arange(len(maps)).astype(str))
        for name, maps in (("first", first), ("second", second))
    )


def quick(**changes):
    return Settings.model_validate(QUICK | changes)
