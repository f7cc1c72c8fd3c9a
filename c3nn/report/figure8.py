"""Figure 8: what each moment adds to each experiment's accuracy."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from c3nn.report import paper
from c3nn.report.experiment import Summary, at_chance, chance, has_intervals, interval
from c3nn.report.style import FAINT, INK, ORDER_COLOURS, Look, Plot, headed, legend, styled, wrapped

# A row's lanes, as distances below its centre.
_TOTALS, _BAR_HEIGHT, _LOSSES = -0.33, 0.4, 0.27
_WHISKERS = (0.07, 0.14)
_MARKS: dict[str, Look] = {
    "test": {"marker": "o", "color": INK, "markersize": 5},
    "validation": {"marker": "o", "color": INK, "markersize": 7, "markerfacecolor": "none"},
    "paper": {"marker": "D", "color": "#882255", "markersize": 6, "markerfacecolor": "none"},
}


def figure8_table(summaries: Sequence[Summary]) -> pd.DataFrame:
    """The figure's numbers, as fractions: a row for each activation and one for each total."""
    rows = []
    for summary in summaries:
        whose = {
            "experiment": summary["name"],
            "title": summary["title"],
            "source": summary["source"],
        }
        accuracy = summary["accuracy"]
        for step, activation in enumerate(summary["activations"], 1):
            low, high = interval(summary, activation["test_gain_interval"])
            share = (
                np.nan
                if at_chance(summary)
                else activation["test_gain"] / (accuracy["test"] - chance(summary))
            )
            rows.append(
                {
                    **whose,
                    "quantity": "gain",
                    "step": step,
                    "filter": activation["filter"],
                    "order": activation["order"],
                    "validation": activation["validation_gain"],
                    "test": activation["test_gain"],
                    "test_low": low,
                    "test_high": high,
                    "share_of_test_gain": share,
                }
            )
        low, high = interval(summary, summary["test_interval"])
        rows.append(
            {
                **whose,
                "quantity": "accuracy",
                "validation": accuracy["validation"],
                "test": accuracy["test"],
                "test_low": low,
                "test_high": high,
                "paper_validation": paper.ACCURACY.get(summary["name"]),
            }
        )
    counts = ["step", "filter", "order"]
    numbers = [
        "validation",
        "test",
        "test_low",
        "test_high",
        "share_of_test_gain",
        "paper_validation",
    ]
    table = pd.DataFrame(
        rows, columns=["experiment", "title", "source", "quantity", *counts, *numbers]
    )
    return table.astype(dict.fromkeys(counts, "Int64"))


@styled
def plot_figure8(summaries: Sequence[Summary]) -> Plot:
    """Both panels, with a row for each summary.json's content."""
    figure = Plot(12, 2.3 + 0.62 * len(summaries))
    left, right = figure.subplots(1, 2, sharey=True, width_ratios=(3, 2))
    segments = []
    for row, summary in enumerate(summaries):
        accuracy = summary["accuracy"]
        segments += _bar(left, row, summary, start=100 * chance(summary), scale=100)
        left.plot(
            100 * np.array(interval(summary, summary["test_interval"])),
            [row + _TOTALS] * 2,
            "|-",
            color=INK,
            linewidth=1,
        )
        totals = {**accuracy, "paper": paper.ACCURACY.get(summary["name"], np.nan)}
        for kind, mark in _MARKS.items():
            left.plot(100 * totals[kind], row + _TOTALS, **mark)
        if at_chance(summary):
            where = right.get_yaxis_transform()
            right.text(
                0.5,
                row,
                "not beyond chance",
                transform=where,
                ha="center",
                va="center",
                color="#555555",
            )
        else:
            segments += _bar(
                right, row, summary, start=0, scale=100 / (accuracy["test"] - chance(summary))
            )

    sources = list(dict.fromkeys(summary["source"] for summary in summaries))
    labels = [_row_label(summary, with_source=len(sources) > 1) for summary in summaries]
    left.set_yticks(range(len(summaries)), labels)
    left.set(xlabel="Test accuracy [%]", ylim=(len(summaries) - 0.5, -0.6))
    right.set(xlabel="Share of the test accuracy above chance [%]")
    right.update_datalim([(0, 0), (100, 0)])
    for axes, starts in ((left, {100 * chance(each) for each in summaries}), (right, {0})):
        for start in starts:
            axes.axvline(start, color=FAINT, linewidth=0.8)
        axes.use_sticky_edges = False
        axes.margins(x=0.02)
        axes.grid(axis="x", color="#EEEEEE")
        axes.set_axisbelow(True)
        axes.tick_params(left=False)
        axes.spines["left"].set_visible(False)
    _number(segments)
    legend(figure, _key(summaries), 6)
    return headed(figure, f"Accuracy gained as each moment activates. Maps: {'; '.join(sources)}")


def _bar(axes: Axes, row: int, summary: Summary, start: float, scale: float) -> list[tuple]:
    """Gains run right in order of activation; losses run back beneath them, to the total."""
    activations = summary["activations"]
    gains = scale * np.array([activation["test_gain"] for activation in activations])
    up, down = gains.clip(min=0), gains.clip(max=0)
    ends = start + np.where(gains >= 0, up.cumsum(), up.sum() + down.cumsum())
    spans = np.column_stack([ends - gains, gains])
    colours = np.array([ORDER_COLOURS[activation["order"]] for activation in activations])
    outline: Look = {"edgecolor": "white", "linewidth": 0.4}
    lane = (row - _BAR_HEIGHT / 2, _BAR_HEIGHT)
    axes.broken_barh(spans[gains > 0], lane, facecolors=colours[gains > 0], **outline)
    lane = (row + _LOSSES - 0.06, 0.14)
    axes.broken_barh(spans[gains < 0], lane, facecolors=colours[gains < 0], hatch="////", **outline)

    largest = [index for index in np.argsort(-gains)[: len(_WHISKERS)] if gains[index] > 0]
    if start:
        for index, lane_centre in zip(sorted(largest), _WHISKERS, strict=False):
            bounds = np.array(interval(summary, activations[index]["test_gain_interval"]))
            places = np.clip(spans[index, 0] + scale * bounds, 0, 100)
            axes.plot(places, [row + lane_centre] * 2, "|-", color=INK, linewidth=0.7, markersize=3)
    several = summary["model"]["filters"] > 1
    return [
        (axes, row, left, width, colour, f"{a['order']}" + (f"/f{a['filter']}" if several else ""))
        for (left, width), colour, a in zip(spans, colours, activations, strict=True)
    ]


def _number(segments: list[tuple]) -> None:
    """Write the order on each segment that has room, so that colour is not the only key."""
    for axes, row, left, width, colour, text in segments:
        if width > np.ptp(axes.get_xlim()) * 0.019 * (len(text) + 0.5):
            dark = np.dot(to_rgb(colour), (0.3, 0.6, 0.1)) < 0.52
            style = {"color": "white" if dark else INK, "fontsize": 8.5}
            axes.text(left + width / 2, row - 0.07, text, ha="center", va="center", **style)


def _row_label(summary: Summary, with_source: bool) -> str:
    notes = [wrapped(summary["source"], 36, 1)] if with_source else []
    if not has_intervals(summary):
        notes.append("one test group" if summary["independent"] else "groups not independent")
    return "\n".join([wrapped(summary["title"], 38), *(f"({note})" for note in notes)])


def _key(summaries: Sequence[Summary]) -> list[tuple[Any, str]]:
    activations = [activation for summary in summaries for activation in summary["activations"]]
    key: list[tuple[Any, str]] = [
        (Patch(color=ORDER_COLOURS[order]), f"Order {order}")
        for order in sorted({activation["order"] for activation in activations})
    ]
    if any(activation["test_gain"] < 0 for activation in activations):
        key.append((Patch(facecolor=FAINT, edgecolor="white", hatch="////"), "A loss"))
    labels = {"test": "Our test total", "validation": "Our validation total"}
    if any(summary["name"] in paper.ACCURACY for summary in summaries):
        labels["paper"] = "The paper's total (validation,\non its own simulations)"
    key += [(Line2D([], [], linestyle="", **_MARKS[kind]), text) for kind, text in labels.items()]
    if any(map(has_intervals, summaries)):
        whisker = Line2D([], [], color=INK, linewidth=1)
        key.append((whisker, "95% interval of the total,\nand of the two largest gains"))
    return key
