"""The largest models that c3nn accepts."""

from c3nn.errors import InputError

MAX_ORDER = 10
MAX_SIZE = 101
MAX_FILTERS = 16


def check_model(*, filters: int, size: int, order: int) -> None:
    """Refuse a model outside the limits, before any work is spent on it."""
    if not 1 <= order <= MAX_ORDER:
        raise InputError(f"order must be from 1 to {MAX_ORDER}, not {order}")
    if not 1 <= filters <= MAX_FILTERS:
        raise InputError(f"filters must be from 1 to {MAX_FILTERS}, not {filters}")
    if size % 2 == 0 or not 1 <= size <= MAX_SIZE:
        raise InputError(f"size must be odd and from 1 to {MAX_SIZE}, not {size}")


def check_fit(size: int, sides: tuple[int, ...], padding: str) -> None:
    """Refuse a filter that has nowhere to stand on maps of these `sides`."""
    if padding == "valid" and size > min(sides):
        raise InputError(
            f"with valid padding a filter of size {size} must fit in the maps, "
            f"which are {sides[0]} x {sides[1]}"
        )
