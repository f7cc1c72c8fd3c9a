"""The ladder: what each order adds, where its signal lies, and its leading filters."""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from c3nn.report.experiment import Summary, chance
from c3nn.report.style import (
    FAINT,
    INK,
    ORDER_COLOURS,
    Plot,
    central_sheets,
    legend,
    length_unit,
    logarithmic,
    styled,
    wrapped,
)

_SHOWN_CHANNELS = 8


def orders_table(summaries: Sequence[Summary]) -> pd.DataFrame:
    """A row for each order of each summary, as fractions. Dependent groups get no intervals."""
    rows = []
    for summary in summaries:
        for entry in summary["orders"]:
            row = {
                "experiment": summary["name"],
                "title": summary["title"],
                "order": entry["order"],
            }
            for name, key in (("accuracy", "interval"), ("gain", "gain_interval")):
                low, high = entry[key] if summary["independent"] else (np.nan, np.nan)
                row |= {name: entry[name], f"{name}_low": low, f"{name}_high": high}
            rows.append(
                row | {"nats": entry["nats"], "adds": entry["adds"], "source": summary["source"]}
            )
    return pd.DataFrame(rows)


@styled
def plot_orders(summaries: Sequence[Summary]) -> Plot:
    """Each step's test accuracy and gain, with a group of rows for each summary.json's content."""
    table = orders_table(summaries)
    starts = np.cumsum([0, *(len(summary["orders"]) + 1 for summary in summaries)])
    places = np.concatenate([a + np.arange(b - a - 1) for a, b in itertools.pairwise(starts)])
    figure = Plot(10, 1.6 + 0.19 * starts[-1])
    left, right = figure.subplots(1, 2, sharey=True)
    colours = table["order"].map(ORDER_COLOURS)
    guess = np.repeat([100 * chance(each) for each in summaries], np.diff(starts) - 1)
    for axes, name, start in ((left, "accuracy", guess), (right, "gain", 0 * guess)):
        faces = colours.where(table["adds"], "white")
        axes.barh(places, 100 * table[name] - start, 0.8, start, color=faces, edgecolor=colours)
        axes.hlines(
            places, 100 * table[f"{name}_low"], 100 * table[f"{name}_high"], INK, linewidth=1
        )
        for each in np.unique(start):
            axes.axvline(each, color=FAINT, linewidth=0.8)
        axes.grid(axis="x", color="#EEEEEE")
        axes.set_axisbelow(True)
        axes.tick_params(which="both", left=False)
        axes.spines["left"].set_visible(False)
    left.set_yticks(places, table["order"], minor=True, fontsize=8)
    titles = [wrapped(summary["title"], 32) for summary in summaries]
    left.set_yticks((starts[:-1] + starts[1:]) / 2 - 1.01, titles)
    left.tick_params(axis="y", pad=16)
    left.set(xlabel="Test accuracy with all orders up to this one [%]", ylim=(starts[-1] - 1, -1))
    right.set(xlabel="Gain over the order below [points]")
    key = [
        (Patch(facecolor=FAINT, edgecolor=FAINT), "The order adds"),
        (Patch(facecolor="white", edgecolor=FAINT), "It is not shown to"),
        (Line2D([], [], color=INK, linewidth=1), "95% interval"),
    ]
    legend(figure, key)
    return figure


@styled
def plot_confusion(summary: Summary) -> Plot:
    """What the ladder's top step takes the held-out maps of each class for."""
    counts, names = np.array(summary["ladder"]["confusion"]), summary["classes"]
    shares, side = 100 * counts / counts.sum(axis=1, keepdims=True), 0.55 * len(names)
    figure = Plot(4.5 + side, 2.5 + side)
    axes = figure.subplots()
    axes.imshow(shares, "Blues", vmin=0, vmax=100)
    for (row, column), share in np.ndenumerate(shares):
        colour = "white" if share > 55 else INK
        axes.text(column, row, f"{share:.0f}%", ha="center", va="center", color=colour)
    labels = [wrapped(name, 20) for name in names]
    axes.set_xticks(range(len(names)), labels, rotation=30, ha="right")
    axes.set_yticks(range(len(names)), labels)
    axes.set(xlabel="Taken for", ylabel="True class")
    return figure


@styled
def plot_scales(summary: Summary) -> Plot:
    """For each order that adds, the shares of its signal by wavelength and by channel."""
    adding, channels = [e for e in summary["orders"] if e["adds"]], summary["map_shape"][0]
    figure = Plot(9, 3.6)
    by_scale, *by_channel = figure.subplots(1, 1 + (channels > 1), squeeze=False)[0]
    for place, entry in enumerate(adding):
        look = {"color": ORDER_COLOURS[entry["order"]], "label": f"Order {entry['order']}"}
        if scales := entry["where"].get("scales"):
            middles = np.sqrt(np.prod([each["wavelengths"] for each in scales], axis=1))
            by_scale.plot(
                middles, 100 * np.cumsum([each["share"] for each in scales]), ".-", **look
            )
        for axes in by_channel:
            width, shares = 0.8 / len(adding), 100 * np.array(entry["where"]["channels"])
            axes.bar(np.arange(channels) + 0.6 + (place + 0.5) * width, shares, width, **look)
            axes.set(xlabel="Channel", ylabel="Share of the signal [%]")
            axes.locator_params(axis="x", integer=True)
    by_scale.set_xlabel(
        f"Wavelength [{length_unit(summary['pixel_arcmin'], summary.get('cell_mpc'))}]"
    )
    by_scale.set_ylabel("Signal at this or shorter [%]")
    if by_scale.has_data():
        logarithmic(by_scale)
    legend(figure, list(zip(*figure.axes[-1].get_legend_handles_labels(), strict=True)))
    return figure


@styled
def plot_ladder_filters(
    weights: np.ndarray,
    orders: Sequence[int],
    pixel_arcmin: float | None = None,
    cell_mpc: float | None = None,
) -> Plot:
    """The ladder's `weights` (orders from 2, channels, size, …), a row for each of `orders`."""
    weights = central_sheets(weights)
    strongest = np.sort(np.argsort(-abs(weights).sum(axis=(0, 2, 3)))[:_SHOWN_CHANNELS])
    figure = Plot(max(2 + 1.6 * len(strongest), 6), 1 + 1.8 * len(orders))
    grid = figure.subplots(len(orders), len(strongest), squeeze=False, sharex="row", sharey="row")
    half = weights.shape[-1] / 2
    for row, order in zip(grid, orders, strict=True):
        own = weights[order - 2] / (abs(weights[order - 2]).max() or 1)
        reach = abs(np.argwhere(abs(own) > 0.01)[:, 1:] + 0.5 - half).max(initial=0) + 1.5
        for axes, channel in zip(row, strongest, strict=True):
            image = axes.imshow(own[channel], "RdBu_r", vmin=-1, vmax=1, extent=(-half, half) * 2)
            axes.set(title=f"Channel {channel + 1}", xlim=(-reach, reach), ylim=(-reach, reach))
        row[0].set_ylabel(f"Order {order}")
    figure.supxlabel("P" + length_unit(pixel_arcmin, cell_mpc)[1:], fontsize=10)
    figure.colorbar(image, ax=grid, label="Weight over the largest")
    return figure
