"""An experiment's result in plain sentences."""

from typing import Any

import pandas as pd

from c3nn.interpret.configurations import sorted_sides
from c3nn.report.experiment import Experiment, Summary, at_chance, has_intervals, interval
from c3nn.report.ladder_sentences import ladder_finding, pair_findings
from c3nn.report.phrases import MEANINGS, lengths, narrowest, order_name, with_interval
from c3nn.report.posterior_sentences import coverage_cautions, posterior_finding

_FEW_GROUPS = 10


def finding(experiment: Experiment) -> str:
    """What each order adds. A result of format 1 has only its `filter_finding`."""
    summary = experiment.summary
    if "parameters" in summary:
        return posterior_finding(summary)
    return ladder_finding(summary) if "orders" in summary else filter_finding(experiment)


def announcement(experiment: Experiment) -> list[str]:
    """What a command prints when it has finished."""
    summary = experiment.summary
    said = [finding(experiment), *pair_findings(summary)]
    if summary["trainer"]:
        said.append(filter_finding(experiment))
    return said + repairs(summary) + coverage_cautions(summary)


def filter_finding(experiment: Experiment) -> str:
    """Which moment of the paper's filter activates first, by how much, and at which separations."""
    summary = experiment.summary
    total = with_interval(
        summary["accuracy"]["test"], _shown(summary, summary["test_interval"]), "%"
    )
    whose = "the trained filter" + "s" * (summary["model"]["filters"] > 1)
    if at_chance(summary):
        return (
            f"The moments of {whose} are not shown to beat chance: their test accuracy is {total}."
        )
    leader = summary["activations"][0]
    name, gain = _name(summary, leader), _gain(summary, leader)
    effect = f"and raises the test accuracy above chance by {gain}{_where(experiment, leader)}"
    if _is_doubtful(summary, leader):
        effect = f"but alone it gains only {gain}"
    return (
        f"Among the moments of {whose}, that of {name} activates first, {effect}. Together they "
        f"reach {total}. This describes {whose}, and not the information in an order."
    )


def remarks(experiment: Experiment) -> list[str]:
    """More on the filter's first moment, then on the later one that validates best."""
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
            f"The largest later gain in validation is from the moment of {_name(summary, best)}; "
            f"on the test maps it gains {_gain(summary, best)}"
        )
        if _is_doubtful(summary, best):
            said.append(f"{opening}, which confirms no gain.")
        else:
            said.append(f"{opening}{_where(experiment, best)}.")
            said += [_shape(experiment, best), _one_pixel(experiment, best)]
    elif best:
        said.append("No later moment raises the validation accuracy.")
    return [sentence for sentence in said if sentence]


def repairs(summary: Summary) -> list[str]:
    """What c3nn found in the maps, and mended."""
    said = []
    if related := summary.get("related_maps"):
        said.append(
            f"{related} maps share pixels with others, and were kept in one group with them."
        )
    if filled := summary.get("filled_maps"):
        said.append(f"In {filled} of the maps, a fill value was taken for missing data and masked.")
    return said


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
    said += repairs(summary) + coverage_cautions(summary)
    if summary["trainer"] and at_chance(summary):
        said.append("The filter's activations and configurations below may be noise.")
    return said


def _name(summary: Summary, moment: dict[str, Any]) -> str:
    of_filter = f" of filter {moment['filter']}" if summary["model"]["filters"] > 1 else ""
    return order_name(moment["order"]) + of_filter


def _gain(summary: Summary, activation: dict[str, Any]) -> str:
    bounds = _shown(summary, activation["test_gain_interval"])
    return with_interval(activation["test_gain"], bounds, " points")


def _is_doubtful(summary: Summary, activation: dict[str, Any]) -> bool:
    low, _ = interval(summary, activation["test_gain_interval"])
    return low <= 0 or activation["test_gain"] <= 0


def _shown(summary: Summary, bounds: list[float]) -> list[float] | None:
    return bounds if has_intervals(summary) else None


def _where(experiment: Experiment, moment: dict[str, Any]) -> str:
    weights = _entry(experiment.interpretation["weights"], moment)
    if not weights:
        return ""
    shares = _rows(experiment, moment).groupby("separation_pixels")["share"].sum()
    if shares.sum() >= 0.5:
        span = _span(experiment.summary, *narrowest(shares, 0.5))
        return f", with half or more of its measured difference{_between(experiment)} {span}"
    span = _span(experiment.summary, weights["span_low"], weights["span_high"])
    return f", with half or more of its weight {span}"


def _between(experiment: Experiment) -> str:
    """Of more than two classes, those whose difference was shared out."""
    if len(names := experiment.summary["classes"]) == 2:
        return ""
    return " between “{}” and “{}”".format(*(names[n] for n in experiment.interpretation["pair"]))


def _span(summary: Summary, low: float, high: float) -> str:
    if high == 0:
        return "between different channels at one pixel"
    return f"at {'a separation' if low == high else 'separations'} of {lengths(summary, low, high)}"


def _shape(experiment: Experiment, moment: dict[str, Any]) -> str | None:
    rows = _rows(experiment, moment).dropna(subset="share")
    if moment["order"] == 2 or rows.empty:
        return None
    best = rows.loc[rows["share"].idxmax()]
    sides = ", ".join(f"{side:.3g}" for side in sorted_sides(best))
    channels = best["channels"].replace(" ", ", ")
    return (
        f"Among the leading {MEANINGS[moment['order']]}, the largest measured share "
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
