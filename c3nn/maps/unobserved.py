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
from c3nn.maps.observing import (
    Observation,
    observe_flat,
    observe_sky,
    smooth_box,
    with_random_phases,
)
from c3nn.maps.store import Block, Origin
from c3nn.seeds import stream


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
    """Flat maps (K, H, W) or boxes (K, Z, Y, X). Errors name their `path`, if they have one.

    A `margin` of so many pixels feeds the smoothing, and is then cut off. The last `counts`
    channels are of galaxies.
    """

    groups: dict[int, str]
    read: Callable[[int], np.ndarray]
    source: str
    pixel_arcmin: float | None = None
    path: str = ""
    margin: int = 0
    cell_mpc: float | None = None
    counts: int = 0

    def origin(self, observation: Observation) -> Origin:
        return Origin(
            self.source,
            self.pixel_arcmin,
            mask_dependent=bool(observation.smoothing),
            cell_mpc=self.cell_mpc,
        )

    def observe(self, observation: Observation, seed: int) -> Iterator[Block]:
        for number in progress(self.groups, "Observing", "map"):
            channels, counts = self.read(number), self.counts
            if observation.channels == "matter":
                channels, counts = channels[: len(channels) - counts], 0
            elif observation.channels == "galaxies":
                channels = channels[len(channels) - counts :]
            if observation.random_phases:
                if np.isnan(channels).any():
                    raise InputError(f"{self.path}: a masked box has no phases to randomise")
                rng = stream(seed, f"phases of {observation.name}", number)
                channels = with_random_phases(channels, rng)
            if observation.noise or observation.smoothing:
                channels = self._blurred(channels, counts, observation, seed, number)
            inner = slice(self.margin, -self.margin or None)
            yield Block(self.groups[number], channels[None, ..., inner, inner])

    def _blurred(
        self, channels: np.ndarray, counts: int, observation: Observation, seed: int, number: int
    ) -> np.ndarray:
        if self.cell_mpc:
            return smooth_box(channels, observation.smoothing / self.cell_mpc)
        if self.pixel_arcmin:
            return observe_flat(channels, self.pixel_arcmin, observation, seed, number, counts)
        key = "box_size" if channels.ndim == 4 else "pixel_arcmin"
        raise InputError(f"{self.path or self.source}: noise and smoothing need the source's {key}")


def progress(numbers: Iterable[int], doing: str, unit: str) -> Iterable[int]:
    return tqdm(numbers, desc=doing, unit=unit, disable=None, leave=False)
