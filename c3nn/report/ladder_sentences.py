"""What the ladder found, in plain sentences."""

from typing import Any

import numpy as np
import pandas as pd

from c3nn.report.experiment import Summary, chance
from c3nn.report.phrases import lengths, listed, narrowest, order_name, with_interval

MOST = 2 / 3  # of an order's signal, for "mostly"
PIXEL_SCALE = 4  # pixels: shorter waves are shaped by the pixels themselves
TOO_FEW_GROUPS, WIDE_OPEN = 30, 0.15  # so few, and an interval on the accuracy this wide


def ladder_finding(summary: Summary) -> str:
    """Which orders tell the classes apart, by how much, and where their signal lies."""
    orders, groups = summary["orders"], summary["ladder"]["test_groups"]
    names = [f"“{name}”" for name in summary["classes"]]
    classes = " from ".join(names) if len(names) == 2 else f"the {len(names)} classes"
    differ = " differs from ".join(names) if len(names) == 2 else f"{classes} differ"
    top, trusted = orders[-1], summary["independent"]
    total = with_interval(top["accuracy"], top["interval"] if trusted else None, "%")
    low, high = top["interval"]
    if not (adding := [entry for entry in orders if entry["adds"]]):
        if low > chance(summary):
            return (
                f"The ladder separates {classes} with a test accuracy of {total}, but "
                f"its {groups} groups are too few to tell which order does it."
            )
        if groups < TOO_FEW_GROUPS and high - low > WIDE_OPEN:
            return (
                f"There are too few groups to tell whether {differ}: on "
                f"{groups}, the test accuracy is {total}. More independent simulations would help."
            )
        # A ladder that found nothing to use has a narrow interval, however few the groups.
        doubt = f" It may have had too few groups: it was tested on {groups}."
        return (
            f"The ladder does not separate {classes} beyond chance, up to order "
            f"{top['order']}: its test accuracy is {total}.{doubt * (groups < TOO_FEW_GROUPS)}"
        )

    said = []
    for entry in adding:
        gain = with_interval(entry["gain"], entry["gain_interval"] if trusted else None, " points")
        if entry is adding[0]:
            verb = "is the first to separate" if trusted else "appears first to separate"
            effect = f"{verb} {classes}: it adds {gain} to the test accuracy"
        elif entry["gain_interval"][0] > 0:
            effect = f"{'adds' if trusted else 'appears to add'} {gain}"
        else:
            effect = f"makes the predictions surer, and changes the accuracy by {gain}"
        said.append(f"{order_name(entry['order']).capitalize()} {effect}{where(summary, entry)}.")
    if len(adding) < len(orders):
        saturated = adding[-1]["accuracy"] > 0.99 and adding[-1] is not top
        said.append(
            "That leaves no room for a higher order to show."
            if saturated
            else f"No other order up to {top['order']} adds enough to show in these maps."
        )
    said.append(f"With all orders the accuracy is {total}.")
    return " ".join(said + resolution_caveat(adding))


def pair_findings(summary: Summary) -> list[str]:
    """For each pair of more than two classes, the orders that separate it."""
    said = []
    for pair in summary["ladder"].get("pairs", []):
        names = listed([f"“{summary['classes'][number]}”" for number in pair["classes"]])
        adding, top = [str(e["order"]) for e in pair["orders"] if e["adds"]], pair["orders"][-1]
        total = with_interval(
            top["accuracy"], top["interval"] if summary["independent"] else None, "%"
        )
        orders = (
            f"order{'s' * (len(adding) > 1)} {listed(adding)}" if adding else "no order that shows"
        )
        said.append(f"{names} are separated by {orders}, with an accuracy of {total}.")
    return said


def resolution_caveat(adding: list[dict[str, Any]]) -> list[str]:
    """A sentence on those of the orders whose signal is at the pixel scale, if there are any."""
    if not (fine := [str(entry["order"]) for entry in adding if _at_pixel_scale(entry)]):
        return []
    return [
        f"The signal of order{'s' * (len(fine) > 1)} {listed(fine)} sits at the pixel scale, so "
        "this answer follows the maps' resolution; a minimum scale would test that."
    ]


def where(summary: Summary, entry: dict[str, Any]) -> str:
    """The clause that says where most of an order's signal lies, or ""."""
    shares_by, places = entry["where"], []
    shape, share = max(shares_by.get("triangles", {"": 0}).items(), key=lambda item: item[1])
    if share >= 0.5:
        places.append(f"in {shape} triangles")
    if scales := [each for each in shares_by.get("scales", []) if each["share"]]:
        wavelengths = np.array([each["wavelengths"] for each in scales])
        shares = pd.Series([each["share"] for each in scales], np.log(wavelengths).mean(axis=1))
        low, high = shares.index.get_indexer(narrowest(shares, MOST))
        span = lengths(summary, wavelengths[low, 0], wavelengths[high, 1])
        places.append(f"at wavelengths {'' if entry['order'] == 2 else 'down to those '}of {span}")
    channels = np.array(shares_by["channels"])
    ranked = np.argsort(-channels)
    leading = ranked[: channels[ranked].cumsum().searchsorted(MOST) + 1]
    if channels.any() and 2 * len(leading) <= len(channels):
        numbers = [str(channel + 1) for channel in sorted(leading)]
        places.append(f"in channel{'s' * (len(numbers) > 1)} {listed(numbers)}")
    return f", mostly {listed(places)}" if places else ""


def _at_pixel_scale(entry: dict[str, Any]) -> bool:
    scales = entry["where"].get("scales", [])
    return sum(each["share"] for each in scales if each["wavelengths"][1] < PIXEL_SCALE) > 0.5
