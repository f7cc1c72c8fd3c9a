"""Arrays whose axes are not (maps, channels, *sides), and would be misread as if they were."""

from collections.abc import Sequence
from math import isqrt

import numpy as np

from c3nn.errors import InputError
from c3nn.maps.readers.arrays import Stored
from c3nn.maps.readers.paths import reading

FEW = 10  # an axis no longer than this could as well count redshift bins as maps or pixels
ALIKE, UNRELATED = 0.3, 0.1  # correlations between neighbours along an axis
_OTHERWISE = "If its last two axes are the maps' own, set `channels`"
FEWEST_SHEETS = 16  # with which an array could be a box, unless it is a cube


def refuse_thin_boxes(name: object, shape: tuple[int, ...]) -> None:
    """Channels or flat maps that were given as boxes would be taken for one of their axes."""
    if min(shape[-3:]) < 8 or (
        len(shape) > 3 and shape[-1] <= FEW < min(shape[-4:-1]) and len(set(shape[-4:-1])) == 1
    ):
        raise InputError(
            f"{name}: the shape {shape} does not end in the three sides of a box, each of 8 pixels "
            "or more; the order must be (boxes, channels, Z, Y, X)"
        )


def refuse_unclear_axes(arrays: Sequence[Stored], surely_flat: bool) -> None:
    """For users who have not said how many `channels` there are."""
    path, shape = arrays[0].path, arrays[0].shape
    if len(shape) < 2:
        return
    for pixels, other, advice in (
        (shape[-1], shape[-2], "set `ordering` to read them, for which nside must be a power of 2"),
        (shape[-2], 4 * shape[-1], "save them with the pixels on the last axis"),
    ):
        if pixels >= max(4 * other, 192) and pixels == 12 * isqrt(pixels // 12) ** 2:
            raise InputError(
                f"{path}: the shape {shape} seems to be of HEALPix skies with nside "
                f"{isqrt(pixels // 12)}; {advice}. {_OTHERWISE}"
            )
    if len(shape) in (3, 4):
        with reading(path):
            array = arrays[0].open()
            cube = array[0] if len(shape) == 4 else array
            if not surely_flat:
                refuse_possible_boxes(path, shape, cube, several=len(arrays) > 1)
            problem = misordered(shape, cube)
        if problem:
            raise InputError(f"{path}: {problem}. {_OTHERWISE}")
    # Bins of one simulation taken for separate maps would land on both sides of a split.
    cubes = len(arrays) > 1 and len(shape) == 3 and all(a.shape == shape for a in arrays)
    if cubes and 1 < shape[0] <= FEW:
        raise InputError(
            f"{path}: is ambiguous; set `channels` to {shape[0]} if each file's {shape[0]} planes "
            "are the channels of one map, or to 1 if they are separate maps"
        )


def refuse_possible_boxes(
    name: object, shape: tuple[int, ...], cube: np.ndarray, several: bool = False
) -> None:
    """Judging by one `cube` of the last three axes: a box looks alike along all of them.

    An array of three axes, unless it is one of `several`, must also have structure.
    """
    first, *others = cube.shape
    cubic = [first] * 2 == others and first >= 8
    if not (cubic or first >= max(FEWEST_SHEETS, min(others) / 4)):
        return
    along = _neighbour_correlations(cube)
    alike = np.ptp(along) < ALIKE / 2 or min(along) > max(ALIKE, max(along) / 2)
    if len(shape) == 4:
        possible = cubic or (alike and min(others) >= FEWEST_SHEETS)
    else:
        possible = alike and (min(along) > ALIKE or (cubic and several))
    if possible:
        raise InputError(
            f"{name}: the shape {shape} could be of boxes, or of flat maps"
            f"{f' with {first} channels' * (len(shape) == 4)}; set `dimensions` to 3 or to 2 "
            "(in a config, use `kind: box_files` or set `channels`)"
        )


def misordered(shape: tuple[int, ...], cube: np.ndarray) -> str | None:
    """What is wrong with an array of `shape`, judging also by one `cube` of its last three axes."""
    first, middle, last = cube.shape
    if first <= FEW:
        return None
    along = _neighbour_correlations(cube)
    stacked = along[0] < UNRELATED and along[2] > ALIKE  # surely separate maps, with structure
    by_shape = (
        last <= FEW < middle
        or first == middle != last
        or (len(shape) == 4 and last < min(first, middle))
    )
    if (by_shape and not stacked) or (min(along[:2]) > ALIKE and along[2] < UNRELATED):
        ends_in = "channels" if len(shape) == 4 or last <= FEW else "the maps' number"
        return (
            f"the shape {shape} seems to end in {ends_in}; the order must be (maps, channels, H, W)"
        )
    return None


def _neighbour_correlations(cube: np.ndarray) -> list[float]:
    """Along each axis, once what is constant along the other two is taken away."""
    cube = np.array(cube[:32, :32, :32], float)
    cube[~(abs(cube) < 1e19)] = np.nan
    cube = np.ma.masked_invalid(cube)
    for axes in ((1, 2), (0, 1)):
        cube = cube - cube.mean(axes, keepdims=True)
    cube = cube.filled(0)
    power = (cube**2).sum() or 1
    return [float((np.delete(cube, 0, n) * np.delete(cube, -1, n)).sum() / power) for n in range(3)]
