"""An experiment's result in plain sentences."""

from typing import Any

import numpy as np
import pandas as pd

from c3nn.interpret.configurations import sorted_sides
from c3nn.report.experiment import Experiment, Summary, at_chance, has_intervals, interval

_MEANINGS = {1: "the map's mean", 2: "pairs", 3: "triangles", 4: "quadrilaterals"}
_FEW_GROUPS = 10


def finding(experiment: Experiment) -> str:
    """Which order separates the classes, by how much, and at which separations."""
    summary = experiment.summary
    first, second = (f"“{name}”" for name in summary["classes"])
    total = f"{summary['accuracy']['test']:.1%}{_range(summary, summary['test_interval'], '%')}"
    if at_chance(summary):
        return (
            f"The model does not separate {first} from {second} beyond chance: "
            f"its test accuracy is {total}."
        )
    leader = summary["activations"][0]
    name, gain = _name(summary, leader).capitalize(), _gain(summary, leader)
    if _is_doubtful(summary, leader):
        return (
            f"The model separates {first} from {second} with a test accuracy of {total}. "
            f"{name} activates first, but alone it gains only {gain}."
        )
    verb = "is the first to separate" if has_intervals(summary) else "appears first to separate"
    return (
        f"{name} {verb} {first} from {second}: it raises the test accuracy above chance by "
        f"{gain}{_where(experiment, leader)}. With all moments the accuracy is {total}."
    )


def remarks(experiment: Experiment) -> list[str]:
    """What else was found: of the first moment, then of the later one that validates best."""
    summary = experiment.summary
    if at_chance(summary):
        return []
    leader, *later = summary["activations"]
    said = [_shape(experiment, leader), _one_pixel(experiment, leader)]
    if has_intervals(summary):
        often = _entry(summary["moments"], leader)["first"]
        said.insert(0, f"The same moment activates first in {often:.0%} of resamples.")
    best = max(later, key=lambda activation: activation["validation_gain"], default=None)
    if best and best["validation_gain"] > 0:
        opening = (
            f"The largest later gain in validation is from {_name(summary, best)}; on the test "
            f"maps it adds {_gain(summary, best)}"
        )
        if _is_doubtful(summary, best):
            said.append(f"{opening}, which confirms no gain.")
        else:
            said.append(f"{opening}{_where(experiment, best)}.")
            said += [_shape(experiment, best), _one_pixel(experiment, best)]
    elif best:
        said.append("No later moment raises the validation accuracy.")
    return [sentence for sentence in said if sentence]


def cautions(summary: Summary) -> list[str]:
    """What a reader must know before trusting the numbers."""
    groups = summary["groups"]["test"]
    said = []
    if not summary["independent"]:
        said.append(
            "The groups are recombinations of the same simulations, not independent skies. The "
            "test maps share structure with the training maps, so the accuracy may be too high, "
            "no interval is given, and nothing here shows that it is beyond chance."
        )
    elif groups == 1:
        said.append("There is one test group, so no interval is given and chance is not ruled out.")
    elif groups < _FEW_GROUPS:
        said.append(
            f"The intervals rest on only {groups} test groups, so they are themselves rough."
        )
    if at_chance(summary):
        said.append("The activations and configurations below may be noise.")
    return said


def _name(summary: Summary, moment: dict[str, Any]) -> str:
    order = moment["order"]
    of_filter = f" of filter {moment['filter']}" if summary["model"]["filters"] > 1 else ""
    return f"order {order} ({_MEANINGS.get(order, f'sets of {order} points')}){of_filter}"


def _gain(summary: Summary, activation: dict[str, Any]) -> str:
    bounds = _range(summary, activation["test_gain_interval"], "")
    return f"{100 * activation['test_gain']:.1f} points{bounds}"


def _is_doubtful(summary: Summary, activation: dict[str, Any]) -> bool:
    low, _ = interval(summary, activation["test_gain_interval"])
    return low <= 0 or activation["test_gain"] <= 0


def _range(summary: Summary, bounds: list[float] | None, unit: str) -> str:
    low, high = interval(summary, bounds)
    return "" if np.isnan(low) else f" (95% interval {100 * low:.1f} to {100 * high:.1f}{unit})"


def _where(experiment: Experiment, moment: dict[str, Any]) -> str:
    weights = _entry(experiment.interpretation["weights"], moment)
    if not weights:
        return ""
    shares = _rows(experiment, moment).groupby("separation_pixels")["share"].sum()
    if shares.sum() >= 0.5:
        span = _span(experiment.summary, *narrowest_half(shares))
        return f", with half or more of its measured difference {span}"
    span = _span(experiment.summary, weights["span_low"], weights["span_high"])
    return f", with half or more of its weight {span}"


def narrowest_half(shares: pd.Series) -> tuple[float, float]:
    """The narrowest range of a sorted index over which `shares` add up to ½ or more."""
    places, running = shares.index.to_numpy(), np.cumsum([0, *shares])
    held = running[1:] - running[:-1, None]
    low, high = np.nonzero(np.triu(held >= 0.5))
    best = np.lexsort((-held[low, high], places[high] - places[low]))[0]
    return places[low[best]], places[high[best]]


def _span(summary: Summary, low: float, high: float) -> str:
    if high == 0:
        return "between different channels at one pixel"
    ends = sorted({low, high})
    text = " to ".join(f"{end:.3g}" for end in ends) + (" pixel" if ends == [1] else " pixels")
    if arcmin := summary["pixel_arcmin"]:
        angles = (
            np.format_float_positional(e * arcmin, 3, fractional=False, trim="-") for e in ends
        )
        text += f" ({'′ to '.join(angles)}′)"
    return f"at {'a separation' if low == high else 'separations'} of {text}"


def _shape(experiment: Experiment, moment: dict[str, Any]) -> str | None:
    rows = _rows(experiment, moment).dropna(subset="share")
    if moment["order"] == 2 or rows.empty:
        return None
    best = rows.loc[rows["share"].idxmax()]
    sides = ", ".join(f"{side:.3g}" for side in sorted_sides(best))
    channels = best["channels"].replace(" ", ", ")
    return (
        f"Among the leading {_MEANINGS[moment['order']]}, the largest measured share "
        f"({100 * best['share']:.2g}%) is that of sides {sides} pixels"
        f"{f' in channels {channels}' if experiment.summary['map_shape'][0] > 1 else ''}."
    )


def _one_pixel(experiment: Experiment, moment: dict[str, Any]) -> str | None:
    """Channels at one pixel are distinct factors, so a moment can be a one-point statistic."""
    weights = _entry(experiment.interpretation["weights"], moment)
    if not weights:
        return None
    name, amount = _name(experiment.summary, moment), f"{weights['one_pixel']:.0%} of its weight"
    fraction = weights["one_pixel"]
    rows = _rows(experiment, moment)
    if rows["share"].notna().any():
        share = rows.query("separation_pixels == 0")["share"].sum()
        amount += f" and {share:.0%} of its measured difference"
        # Beyond pairs only the leading rows are measured, so their sum can fall short.
        fraction = share if moment["order"] == 2 else max(share, fraction)
    if fraction >= 0.5:
        return (
            f"The signal of {name} comes mainly from different channels at one pixel, and not "
            f"from separated pixels: such tuples hold {amount}."
        )
    if moment["order"] > 2 and weights["shared_pixel"] >= 0.5:
        return (
            f"In {name}, {weights['shared_pixel']:.0%} of the weight is on tuples with two or more "
            f"channels at one pixel, so it probes fewer than {moment['order']} separate places."
        )
    return None


def _rows(experiment: Experiment, moment: dict[str, Any]) -> pd.DataFrame:
    table = experiment.configurations
    return table[(table["filter"] == moment["filter"]) & (table["order"] == moment["order"])]


def _entry(entries: list[dict[str, Any]], moment: dict[str, Any]) -> dict[str, Any]:
    key = moment["filter"], moment["order"]
    return next((entry for entry in entries if (entry["filter"], entry["order"]) == key), {})
