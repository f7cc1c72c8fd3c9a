"""How learning went: the path, each activation's gain, the training curves and the tuning."""

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from c3nn.learn.moment_names import column
from c3nn.report.experiment import Summary, has_intervals, interval
from c3nn.report.style import (
    FAINT,
    INK,
    ORDER_COLOURS,
    Look,
    Plot,
    legend,
    line_style,
    logarithmic,
    moment_label,
    styled,
)

_SPLITS = {"train": (FAINT, "-"), "validation": (INK, "--"), "test": (INK, "-")}
_TRIALS = {"complete": ("o", INK), "pruned": ("x", FAINT)}
_KNOBS = {"gamma": "γ", "learning_rate": "Learning rate", "phi": "φ"}
_SHOWN_ACTIVATIONS = 8


@styled
def plot_path(path: pd.DataFrame, summary: Summary) -> Plot:
    """Coefficients and accuracies along round two's path (the paper's Figures 4 and 7)."""
    filters, orders = summary["model"]["filters"], range(1, summary["model"]["order"] + 1)
    figure = Plot(7, 5.4)
    upper, lower = figure.subplots(2, sharex=True, height_ratios=(3, 2))
    freedom = 1 / path["lambda"]
    upper.axhline(0, color=FAINT, linewidth=0.6)
    for activation in summary["activations"]:
        name, colour = (
            column(activation["filter"], activation["order"]),
            ORDER_COLOURS[activation["order"]],
        )
        active = path[name].where(path["lambda"] <= activation["lambda"] * (1 + 1e-9))
        upper.plot(
            freedom,
            active,
            color=colour,
            linestyle=line_style(activation["filter"] - 1),
            linewidth=1.5 if filters == 1 else 1,
        )
    for activation in summary["activations"][:_SHOWN_ACTIVATIONS]:
        for axes in (upper, lower):
            colour = ORDER_COLOURS[activation["order"]]
            axes.axvline(1 / activation["lambda"], color=colour, linewidth=0.7, zorder=0)
    key = [(Line2D([], [], color=ORDER_COLOURS[order]), f"Order {order}") for order in orders]
    if filters > 1:
        styles = [
            Line2D([], [], color=INK, linewidth=1, linestyle=line_style(a)) for a in range(filters)
        ]
        key += [(line, f"Filter {number}") for number, line in enumerate(styles, 1)]
    legend(figure, key)
    for split, (colour, dashes) in _SPLITS.items():
        lower.plot(freedom, 100 * path[f"{split}_accuracy"], dashes, color=colour, label=split)
    lower.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, borderaxespad=0)
    if filters > 1:
        # Nearly equal moments of different filters end in coefficients that dwarf the first ones.
        upper.set_yscale("symlog", linthresh=0.1)
        upper.yaxis.set_major_formatter("{x:g}")
    upper.set_ylabel(f"{'β' if len(summary['classes']) == 2 else '|β|'} [per standard deviation]")
    lower.set(xlabel="1/λ", ylabel="Accuracy [%]")
    logarithmic(lower)
    return figure


@styled
def plot_gains(summary: Summary) -> Plot:
    """The first activations' gains, and how often each moment is first or second in resamples."""
    activations = summary["activations"][:_SHOWN_ACTIVATIONS]
    figure = Plot(7, 1.6 + 0.42 * max(2, len(activations)))
    axes = figure.subplots(1, 1 + has_intervals(summary), sharey=True, squeeze=False)[0]
    resampled = {(moment["filter"], moment["order"]): moment for moment in summary["moments"]}
    marks: dict[str, Look] = {"test": {}, "validation": {"markerfacecolor": "white"}}
    places: dict[str, Look] = {
        "first": {},
        "second": {"hatch": "////", "edgecolor": "white", "linewidth": 0},
    }
    for row, activation in enumerate(activations):
        colour = ORDER_COLOURS[activation["order"]]
        for lane, (split, mark) in zip((row - 0.17, row + 0.17), marks.items(), strict=True):
            bounds = np.array(interval(summary, activation[f"{split}_gain_interval"]))
            axes[0].plot(100 * bounds, [lane, lane], color=colour)
            axes[0].plot(100 * activation[f"{split}_gain"], lane, "o", color=colour, **mark)
        for panel in axes[1:]:
            often = resampled[activation["filter"], activation["order"]]
            for lane, (place, look) in zip((row - 0.17, row + 0.17), places.items(), strict=True):
                panel.barh(lane, 100 * often[place], 0.3, color=colour, **look)
    labels = [
        moment_label(a["filter"], a["order"], summary["model"]["filters"]) for a in activations
    ]
    axes[0].set_yticks(range(len(labels)), labels, fontsize=11)
    axes[0].axvline(0, color=FAINT, linewidth=0.8, zorder=0)
    axes[0].set(xlabel="Gain [points]", ylabel="In order of activation")
    axes[0].set_ylim(max(1, len(labels)) - 0.5, -0.5)
    key: list[tuple[Artist, str]] = [
        (Line2D([], [], marker="o", color=INK, linestyle="", **mark), split)
        for split, mark in marks.items()
    ]
    for panel in axes[1:]:
        panel.set(xlabel="Resamples [%]", xlim=(0, 100))
        key += [
            (Patch(facecolor=FAINT, **look), f"activates {place}") for place, look in places.items()
        ]
    legend(figure, key)
    return figure


@styled
def plot_training(training: pd.DataFrame) -> Plot:
    """Round one's loss and accuracy at each epoch."""
    figure = Plot(7, 3)
    loss, accuracy = figure.subplots(1, 2, sharex=True)
    key = []
    for split in ("train", "validation"):
        colour, dashes = _SPLITS[split]
        look = {"color": colour, "linestyle": dashes, "marker": "."}
        loss.plot(training["epoch"], training[f"{split}_loss"], **look)
        (line,) = accuracy.plot(training["epoch"], 100 * training[f"{split}_accuracy"], **look)
        key.append((line, split))
    loss.set(xlabel="Epoch", ylabel="Loss [nats]")
    accuracy.set(xlabel="Epoch", ylabel="Accuracy [%]")
    loss.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    legend(figure, key)
    return figure


@styled
def plot_tuning(trials: pd.DataFrame) -> Plot:
    """Each trial's validation loss, in sequence and against what it tried."""
    figure = Plot(7, 4.6)
    panels = figure.subplot_mosaic([["trial"] * 3, list(_KNOBS)], sharey=True)
    key = []
    for state, (marker, colour) in _TRIALS.items():
        rows = trials[trials["state"] == state]
        for name, axes in panels.items():
            (line,) = axes.plot(
                rows[name], rows["validation_loss"], marker, color=colour, markersize=5
            )
        key.append((line, f"{len(rows)} {state}"))
    if failed := (trials["state"] == "failed").sum():
        key.append((Line2D([], [], linestyle=""), f"{failed} failed, not shown"))
    for name, label in _KNOBS.items():
        panels[name].set_xlabel(label)
        if (trials[name] > 0).all():
            logarithmic(panels[name])
    panels["trial"].set_xlabel("Trial")
    panels["trial"].xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.supylabel("Validation loss [nats]", fontsize=10)
    legend(figure, key)
    return figure
