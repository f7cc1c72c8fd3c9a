"""The words and numbers that sentences share."""

import numpy as np
import pandas as pd

from c3nn.report.experiment import Summary

MEANINGS = {1: "the map's mean", 2: "pairs", 3: "triangles", 4: "quadrilaterals"}


def order_name(order: int) -> str:
    return f"order {order} ({MEANINGS.get(order, f'sets of {order} points')})"


def with_interval(value: float, bounds: list[float] | None, unit: str) -> str:
    """A fraction in "%" or " points".

    >>> with_interval(0.04, [0.02, 0.061], " points")
    '4.0 points (95% interval 2.0 to 6.1)'
    """
    text = f"{100 * value:.1f}{unit}"
    if not bounds:
        return text
    low, high = (f"{100 * bound:.1f}" for bound in bounds)
    return f"{text} (95% interval {low} to {high}{unit * (unit == '%')})"


def lengths(summary: Summary, low: float, high: float) -> str:
    """A range of lengths in pixels, and in arcminutes or Mpc/h if the pixels have a size."""

    def written(length: float) -> str:
        return np.format_float_positional(length, 3, fractional=False, trim="-")

    ends = sorted({low, high})
    text = " to ".join(map(written, ends)) + (" pixel" if ends == [1] else " pixels")
    if arcmin := summary["pixel_arcmin"]:
        text += f" ({'′ to '.join(written(end * arcmin) for end in ends)}′)"
    if cell := summary.get("cell_mpc"):
        text += f" ({' to '.join(written(end * cell) for end in ends)} Mpc/h)"
    return text


def narrowest(shares: pd.Series, least: float) -> tuple[float, float]:
    """The narrowest range of a sorted index over which `shares` add up to `least` or more."""
    places, running = shares.index.to_numpy(), np.cumsum([0, *shares])
    held = running[1:] - running[:-1, None]
    low, high = np.nonzero(np.triu(held >= least))
    best = np.lexsort((-held[low, high], places[high] - places[low]))[0]
    return places[low[best]], places[high[best]]


def listed(words: list[str]) -> str:
    """As in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
