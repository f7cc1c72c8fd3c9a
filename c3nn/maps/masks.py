"""Making classes alike in everything but their signal.

A mask changes the moments and their scatter, which is enough to tell apart two classes that differ
in nothing else.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, reduce
from itertools import combinations
from math import gcd, prod

import numpy as np
from tqdm import tqdm

from c3nn.errors import InputError
from c3nn.maps.mapset import Maps, MapSet
from c3nn.maps.missing import Unfilled
from c3nn.maps.window import Window, same_pixels

_BATCH_PIXELS = 1 << 22


class Masked:
    """`maps` with NaN wherever `holes(indices)`, of the same shape as those maps, is true."""

    def __init__(self, maps: Maps, holes: Callable[[np.ndarray], np.ndarray]) -> None:
        self.maps, self.holes, self.shape = maps, holes, maps.shape

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, indices: np.ndarray, /) -> np.ndarray:
        return np.where(self.holes(indices), np.float32(np.nan), self.maps[indices])


def comparable(*classes: MapSet) -> tuple[list[MapSet], Window]:
    """The classes with the same masks, and their window. Those that cannot be compared are refused.

    With n the greatest common divisor of the classes' sizes, all maps whose indices agree modulo n
    get the union of their masks. Each mask is then as frequent in one class as in another. For
    classes of one size this pairs map i with map i; for one mask a class, it is the plain union.
    """
    for a, b in combinations(classes, 2):
        _check_geometry(a, b)
    known = next((c for c in classes if c.pixel_size), classes[0])
    pixel_size = known.pixel_size
    sized = [replace(c, pixel_arcmin=known.pixel_arcmin, cell_mpc=known.cell_mpc) for c in classes]
    shape = tuple(classes[0].maps.shape[1:])
    clear = Window.pack(np.zeros(shape, bool))
    if not any(c.masked for c in classes):
        return sized, Window(shape, pixel_size, (clear,))

    own = [_read_masks(c.maps) if c.masked else [clear] * c.maps.shape[0] for c in classes]
    period, union = gcd(*map(len, own)), cache(_union)
    common = [union(frozenset(m for masks in own for m in masks[i::period])) for i in range(period)]
    window = Window(shape, pixel_size, tuple(common))
    if all(masks == common * (len(masks) // period) for masks in own):
        return sized, window
    _check_sharing(classes, own, window)
    return [replace(c, maps=Masked(c.maps, window.holes), masked=True) for c in sized], window


def through_window(maps: Maps, window: Window, name: str) -> Maps:
    """New `maps` under a model's masks: each gets the smallest that hides its own holes."""
    if not window.masks:
        return maps
    hiding = hiding_mask(window)
    given = own = _read_masks(maps)
    if isinstance(maps, Unfilled):  # fill that no mask hides stays, and makes its map untypical
        own = _read_masks(maps := maps.maps)
    chosen = [hiding(full) or hiding(least) for full, least in zip(given, own, strict=True)]
    if None in chosen:
        raise InputError(
            f"{name}: map {chosen.index(None)} is masked where the training maps were not, and "
            "moments hold only under one mask; fit again with this map's mask as `--mask`"
        )
    masks = tuple(filter(None, chosen))
    return maps if chosen == own else Masked(maps, replace(window, masks=masks).holes)


def hiding_mask(window: Window) -> Callable[[bytes], bytes | None]:
    """For a packed mask, the smallest of the `window`'s that hides all its holes, if any does."""
    masks = dict.fromkeys(window.masks or [Window.pack(np.zeros(window.shape, bool))])
    stored = [np.frombuffer(mask, np.uint8) for mask in masks]
    stored.sort(key=lambda mask: np.bitwise_count(mask).sum())

    @cache
    def hiding(mask: bytes) -> bytes | None:
        holes = np.frombuffer(mask, np.uint8)
        return next((each.tobytes() for each in stored if not (holes & ~each).any()), None)

    return hiding


def each_map(maps: Maps, doing: str) -> Iterator[np.ndarray]:
    """Every map (K, *sides) in turn, read in small batches, with a progress bar if that is slow."""
    count, step = maps.shape[0], max(1, _BATCH_PIXELS // prod(maps.shape[1:]))
    with tqdm(desc=doing, total=count, unit="map", disable=None, delay=1, leave=False) as bar:
        for start in range(0, count, step):
            batch = maps[np.arange(start, min(start + step, count))]
            yield from batch
            bar.update(len(batch))


def _check_geometry(a: MapSet, b: MapSet) -> None:
    (_, channels_a, *sides_a), (_, channels_b, *sides_b) = a.maps.shape, b.maps.shape
    pair = f"{a.label} and {b.label}"
    if channels_a != channels_b:
        raise InputError(f"{pair} differ in their channels: {channels_a} against {channels_b}")
    if sides_a != sides_b:
        shapes = " against ".join("×".join(map(str, sides)) for sides in (sides_a, sides_b))
        raise InputError(f"{pair} differ in their maps' shape: {shapes}")
    if a.nside and b.nside and a.nside != b.nside:
        raise InputError(
            f"{pair} differ in their skies' pixel size, which alone would tell them apart: nside "
            f"{a.nside} against {b.nside}"
        )
    if not same_pixels(a.pixel_size, b.pixel_size):
        sizes = map(Window(a.maps.shape[1:], None).written, (a.pixel_size, b.pixel_size))
        raise InputError(f"{pair} differ in their pixel size: {' against '.join(sizes)}")


def _check_sharing(classes: Sequence[MapSet], own: list[list[bytes]], window: Window) -> None:
    """Refuse to put the window's masks in place of the classes' `own`, where that would mislead."""
    differ = f"{' and '.join(c.label for c in classes)} have different masks"
    if any(c.mask_dependent for c in classes):
        raise InputError(
            f"{differ}, within which they were smoothed or had their means subtracted; "
            "give both the same `mask`"
        )
    axes = tuple(range(1, len(window.shape)))
    seen = cache(lambda mask: 1 - replace(window, masks=(mask,)).holes([0])[0].mean(axis=axes))
    had = min(np.mean([seen(mask) for mask in masks]) for masks in own)
    left = np.array([seen(mask) for mask in window.masks])
    if left.mean() < had / 2 or not left.all():
        raise InputError(
            f"{differ}, and their common mask leaves too little ({left.mean():.0%} of all pixels, "
            f"{left.min():.0%} of the worst map's); give both the same `mask`"
        )


def _read_masks(maps: Maps) -> list[bytes]:
    """Each map's packed mask. Equal masks are one object, so they cost no memory."""
    distinct: dict[bytes, bytes] = {}
    packed = (Window.pack(np.isnan(one)) for one in each_map(maps, "Comparing masks"))
    return [distinct.setdefault(mask, mask) for mask in packed]


def _union(masks: frozenset[bytes]) -> bytes:
    if len(masks) == 1:
        return next(iter(masks))
    return reduce(np.bitwise_or, (np.frombuffer(mask, np.uint8) for mask in masks)).tobytes()
