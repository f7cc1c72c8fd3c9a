"""What a source yields: skies or flat maps, before noise and smoothing.

Both hold `groups`, the group of each sky or map by its number in the source, and `read(number)`.
`source` is the phrase by which figures name them.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from c3nn.errors import InputError
from c3nn.maps.harmonics import Harmonics
from c3nn.maps.observing import Observation, observe_flat, observe_sky
from c3nn.maps.store import Block, Origin


class Skies(NamedTuple):
    """Full skies, each (K, pixels) in RING order or its harmonics."""

    groups: dict[int, str]
    read: Callable[[int], np.ndarray | Harmonics]
    channels: int
    nside: int
    source: str
    independent: bool = True

    def origin(self, observation: Observation) -> Origin:
        pixel_arcmin = observation.patches.pixel_arcmin
        return Origin(self.source, pixel_arcmin, self.independent, self.nside, mask_dependent=True)

    def observe(self, observation: Observation, seed: int) -> Iterator[Block]:
        for number in progress(self.groups, "Observing", "sky"):
            maps = observe_sky(self.read(number), observation, seed, number)
            yield Block(self.groups[number], maps)
        if not self.groups:
            side = observation.patches.side
            yield Block("", np.empty((0, self.channels, side, side)))


class FlatFields(NamedTuple):
    """Flat maps, each (K, H, W). Errors name their `path`, if they have one.

    A `margin` of so many pixels feeds the smoothing, and is then cut off.
    """

    groups: dict[int, str]
    read: Callable[[int], np.ndarray]
    source: str
    pixel_arcmin: float | None = None
    path: str = ""
    margin: int = 0

    def origin(self, observation: Observation) -> Origin:
        return Origin(self.source, self.pixel_arcmin, mask_dependent=bool(observation.smoothing))

    def observe(self, observation: Observation, seed: int) -> Iterator[Block]:
        for number in progress(self.groups, "Observing", "map"):
            channels = self.read(number)
            if observation.noise or observation.smoothing:
                if self.pixel_arcmin is None:
                    name = self.path or self.source
                    raise InputError(f"{name}: noise and smoothing need the source's pixel_arcmin")
                channels = observe_flat(channels, self.pixel_arcmin, observation, seed, number)
            inner = slice(self.margin, -self.margin or None)
            yield Block(self.groups[number], channels[None, :, inner, inner])


def progress(numbers: Iterable[int], doing: str, unit: str) -> Iterable[int]:
    return tqdm(numbers, desc=doing, unit=unit, disable=None, leave=False)
