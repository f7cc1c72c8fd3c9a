"""The largest models and maps that c3nn accepts."""

from math import prod

from c3nn.errors import InputError

MAX_ORDER = 10
MAX_SIZE = 101
MAX_BOX_SIZE = 31  # of a filter that is trained on boxes, or given for them
MAX_FILTERS = 64
MAX_PARAMETERS = 10
MAX_CHANNELS = 128
MAX_PIXELS = 2**24  # in all channels of one map: 4096², 256³, or four channels of 2048²


def check_map(name: str, shape: tuple[int, ...]) -> None:
    """Refuse maps of a `shape` (K, *sides) that would not fit in a laptop's memory."""
    if shape[0] > MAX_CHANNELS:
        raise InputError(f"{name}: has {shape[0]} channels, and the limit is {MAX_CHANNELS}")
    if prod(shape) > MAX_PIXELS:
        raise InputError(
            f"{name}: a map of {' × '.join(map(str, shape))} is over the limit of {MAX_PIXELS} "
            "pixels in all channels; cut it into tiles, and give those of one map one group"
        )


def check_model(*, filters: int, size: int, order: int, dimensions: int = 2) -> None:
    """Refuse a model outside the limits, before any work is spent on it."""
    if not 1 <= order <= MAX_ORDER:
        raise InputError(f"order must be from 1 to {MAX_ORDER}, not {order}")
    if not 1 <= filters <= MAX_FILTERS:
        raise InputError(f"filters must be from 1 to {MAX_FILTERS}, not {filters}")
    if size % 2 == 0 or not 1 <= size <= MAX_SIZE:
        raise InputError(f"size must be odd and from 1 to {MAX_SIZE}, not {size}")
    if dimensions not in (2, 3):
        raise InputError(f"dimensions must be 2 or 3, not {dimensions!r}")
    if dimensions == 3 and size > MAX_BOX_SIZE:
        raise InputError(f"for boxes, a filter's size must be at most {MAX_BOX_SIZE}, not {size}")


def check_fit(size: int, sides: tuple[int, ...], padding: str) -> None:
    """Refuse a filter that has nowhere to stand on maps of these `sides`."""
    if padding == "valid" and size > min(sides):
        raise InputError(
            f"with valid padding a filter of size {size} must fit in the maps, "
            f"which are {' x '.join(map(str, sides))}"
        )


def fewest_groups(parameters: int) -> int:
    """With which a posterior of so many `parameters` can be fitted and tested."""
    return max(20, 8 * parameters)
