"""The pass over a user's flat maps that refuses hopeless ones and finds their missing pixels."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from c3nn.errors import InputError
from c3nn.limits import check_map
from c3nn.maps.mapset import MapSet
from c3nn.maps.masks import each_map
from c3nn.maps.missing import Unfilled, missing


def screened(mapset: MapSet, file_of: Callable[[int], object] | None = None) -> MapSet:
    """`mapset` with its fill values masked. Errors name a map's file, if `file_of` gives it."""
    check_map(mapset.label, mapset.maps.shape[1:])
    fills, masked = {}, False
    for index, one in enumerate(each_map(mapset.maps, "Checking")):
        check_values(file_of(index) if file_of else mapset.label, f"map {index}", one)
        masked = masked or bool(np.isnan(one).any())
        for channel, plane in enumerate(one):
            if len(values := missing(plane)):
                fills[index, channel] = values
    maps = Unfilled(mapset.maps, fills) if fills else mapset.maps
    filled = len({index for index, _ in fills})
    return replace(mapset, maps=maps, masked=masked or bool(fills), filled=filled)


def check_values(path: object, what: str, values: np.ndarray) -> None:
    """Refuse one map (K, ...) from which nothing can be learnt. `what` names it in its file."""
    values = values.reshape(len(values), -1)
    lowest, highest = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
    if np.isinf([lowest, highest]).any():
        raise InputError(f"{path}: {what} has infinite values; mark missing pixels with NaN")
    if np.isnan(lowest).any():
        raise InputError(f"{path}: {what} is wholly masked (NaN, UNSEEN or 0 in the mask)")
    if (lowest == highest).all():
        raise InputError(f"{path}: {what} is constant; every pixel is {lowest[0]:g}")
