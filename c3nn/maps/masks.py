"""Making two classes alike in everything but their signal.

A mask biases no moment, but it does change their scatter, and that is enough to tell apart two
classes that differ in nothing else.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, reduce
from math import gcd, isclose, prod

import numpy as np
from tqdm import tqdm

from c3nn.errors import InputError
from c3nn.maps.mapset import Maps, MapSet

PIXEL_TOLERANCE = 1e-3
_BATCH_PIXELS = 1 << 22
_SAMPLE = 8


class Masked:
    """`maps` with NaN wherever `holes(indices)`, of the same shape as those maps, is true."""

    def __init__(self, maps: Maps, holes: Callable[[np.ndarray], np.ndarray]) -> None:
        self.maps, self.holes, self.shape = maps, holes, maps.shape

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, indices: np.ndarray, /) -> np.ndarray:
        return np.where(self.holes(indices), np.float32(np.nan), self.maps[indices])


def comparable(a: MapSet, b: MapSet) -> tuple[MapSet, MapSet]:
    """Refuse classes that cannot be compared, and give them the same masks where theirs differ.

    With n the greatest common divisor of the classes' sizes, all maps whose indices agree modulo n
    get the union of their masks. Each mask is then as frequent in one class as in the other. For
    classes of one size this pairs map i with map i; for one mask a class, it is the plain union.
    """
    _check_geometry(a, b)
    _refuse_zero_filling(a, b)
    pixel_arcmin = a.pixel_arcmin or b.pixel_arcmin
    a, b = (c if c.pixel_arcmin else replace(c, pixel_arcmin=pixel_arcmin) for c in (a, b))
    return _share_masks(a, b) if a.masked or b.masked else (a, b)


def each_map(maps: Maps, doing: str) -> Iterator[np.ndarray]:
    """Every map (K, H, W) in turn, read in small batches, with a progress bar if that is slow."""
    count, step = maps.shape[0], max(1, _BATCH_PIXELS // prod(maps.shape[1:]))
    with tqdm(desc=doing, total=count, unit="map", disable=None, delay=1, leave=False) as bar:
        for start in range(0, count, step):
            batch = maps[np.arange(start, min(start + step, count))]
            yield from batch
            bar.update(len(batch))


def _label(maps: MapSet) -> str:
    return maps.origin or maps.name


def _check_geometry(a: MapSet, b: MapSet) -> None:
    (_, channels_a, *sides_a), (_, channels_b, *sides_b) = a.maps.shape, b.maps.shape
    pair = f"{_label(a)} and {_label(b)}"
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
    size_a, size_b = a.pixel_arcmin, b.pixel_arcmin
    if size_a and size_b and not isclose(size_a, size_b, rel_tol=PIXEL_TOLERANCE):
        raise InputError(f"{pair} differ in their pixel size: {size_a:.4g}′ against {size_b:.4g}′")


def _refuse_zero_filling(a: MapSet, b: MapSet) -> None:
    """Holes filled with 0 are masks in disguise, and would pass for a difference in the signal."""
    filled = [_zero_filled(c.maps) for c in (a, b)]
    if (filled[0] != filled[1]).any():
        own, other = (a, b) if (filled[0] > filled[1]).any() else (b, a)
        raise InputError(
            f"{_label(own)}: some pixels are 0 in map after map, but not in {_label(other)}; "
            "if they are holes, make them NaN or give a `mask`"
        )


def _zero_filled(maps: Maps) -> np.ndarray:
    """Pixels that are 0 in a sample of the maps, where the field itself is hardly ever 0."""
    sample = np.unique(np.linspace(0, maps.shape[0] - 1, _SAMPLE, dtype=int))
    zeros = np.mean([maps[np.array([index])][0] == 0 for index in sample], axis=0)
    always = zeros == 1
    rare = not always.all() and zeros[~always].mean() < 0.01
    return always & (rare and len(sample) > 3)


def _share_masks(a: MapSet, b: MapSet) -> tuple[MapSet, MapSet]:
    period, shape = gcd(a.maps.shape[0], b.maps.shape[0]), a.maps.shape[1:]
    own = _packed_masks(a), _packed_masks(b)
    union = cache(_union)
    common = [union(frozenset(own[0][i::period] + own[1][i::period])) for i in range(period)]
    if all(masks == common * (len(masks) // period) for masks in own):
        return a, b
    pair = f"{_label(a)} and {_label(b)} have different masks"
    if a.mask_dependent or b.mask_dependent:
        raise InputError(
            f"{pair}, within which they were smoothed or had their means subtracted; "
            "give both the same `mask`"
        )

    def unpack(mask: bytes) -> np.ndarray:
        bits = np.unpackbits(np.frombuffer(mask, np.uint8), count=prod(shape))
        return bits.reshape(shape).view(bool)

    seen = cache(lambda mask: 1 - unpack(mask).mean(axis=(1, 2)))
    had = min(np.mean([seen(mask) for mask in masks]) for masks in own)
    left = np.array([seen(mask) for mask in common])
    if left.mean() < had / 2 or not left.all():
        raise InputError(
            f"{pair}, and their common mask leaves too little ({left.mean():.0%} of all pixels, "
            f"{left.min():.0%} of the worst map's); give both the same `mask`"
        )

    def holes(indices: np.ndarray) -> np.ndarray:
        return np.array([unpack(common[i % period]) for i in indices], bool).reshape(-1, *shape)

    a, b = (replace(c, maps=Masked(c.maps, holes), masked=True) for c in (a, b))
    return a, b


def _packed_masks(maps: MapSet) -> list[bytes]:
    """Each map's mask at a bit a pixel. Equal masks are one object, so they cost no memory."""
    if not maps.masked:
        return [np.packbits(np.zeros(maps.maps.shape[1:], bool)).tobytes()] * maps.maps.shape[0]
    distinct: dict[bytes, bytes] = {}
    packed = (np.packbits(np.isnan(m)).tobytes() for m in each_map(maps.maps, "Comparing masks"))
    return [distinct.setdefault(mask, mask) for mask in packed]


def _union(masks: frozenset[bytes]) -> bytes:
    if len(masks) == 1:
        return next(iter(masks))
    return reduce(np.bitwise_or, (np.frombuffer(mask, np.uint8) for mask in masks)).tobytes()
