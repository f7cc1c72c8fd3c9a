"""Inferred parameters: contours and widths order by order, and the tests on held-out maps."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from c3nn.report.clouds import draw_cloud
from c3nn.report.experiment import Summary
from c3nn.report.style import FAINT, INK, ORDER_COLOURS, Plot, legend, line_style, styled, wrapped

_MOST_POINTS = 1000


def widths_table(summary: Summary) -> pd.DataFrame:
    """A row for each parameter and order. Dependent groups get no intervals."""
    rows = []
    for name in summary["parameters"]:
        for entry in summary["orders"]:
            row = {"parameter": name, "order": entry["order"]}
            for key in ("width", "tightening"):
                low, high = (
                    entry[f"{key}_interval"][name] if summary["independent"] else [np.nan] * 2
                )
                row |= {key: entry[key][name], f"{key}_low": low, f"{key}_high": high}
            row |= {f"within_{level}": share for level, share in entry["coverage"][name].items()}
            rows.append(row | {"adds": entry["adds"]})
    return pd.DataFrame(rows)


@styled
def plot_widths(summary: Summary) -> Plot:
    """Each parameter's error at each step."""
    table = widths_table(summary)
    figure, panels = _panels(summary)
    for name, axes in panels.items():
        rows = table[table["parameter"] == name]
        colours = rows["order"].map(ORDER_COLOURS)
        faces = colours.where(rows["adds"], "white")
        axes.bar(rows["order"], rows["width"], color=faces, edgecolor=colours)
        axes.vlines(rows["order"], rows["width_low"], rows["width_high"], INK, linewidth=1)
        axes.set(xticks=rows["order"], xlabel="Up to order", ylabel="Rms error")
    return figure


@styled
def plot_contours(draws: pd.DataFrame, summary: Summary) -> Plot:
    """One held-out map's posterior at each order that adds, from ladder/example.csv."""
    names, truth = [*summary["parameters"]], summary["ladder"]["example"]["truth"]
    orders = [entry["order"] for entry in summary["orders"] if entry["adds"]] or [1]
    steps = {order: draws.loc[draws["order"] == order, names].to_numpy() for order in orders}
    # Order 1 may say next to nothing, and would leave the others a speck.
    widest = np.vstack([truth, steps[min(orders, key=lambda order: (order == 1, order))]])
    spare = 0.3 * np.ptp(widest, axis=0)
    ends = np.array([summary["parameters"][name]["range"] for name in names]).T
    limits = np.clip([widest.min(axis=0) - spare, widest.max(axis=0) + spare], *ends).T

    figure = Plot(*[max(5.5, 1.2 + 1.7 * len(names))] * 2)
    grid = figure.add_gridspec(len(names), len(names))
    for i, j in np.transpose(np.tril_indices(len(names))).tolist():
        axes = figure.add_subplot(grid[i, j], xlim=limits[j])
        for place, (order, own) in enumerate(steps.items()):
            colour, dashes = ORDER_COLOURS[order], line_style(place)
            if i == j:
                heights, edges = np.histogram(own[:, i], 24, density=True)
                axes.stairs(heights, edges, color=colour, linestyle=dashes)
            else:
                draw_cloud(axes, own[:, [j, i]], colour, dashes)
        if i == j:
            axes.axvline(truth[i], color=INK, linewidth=0.8)
            axes.set_yticks([])
        else:
            axes.plot(truth[j], truth[i], "+", color=INK, markersize=10)
            axes.set(ylim=limits[i], ylabel=wrapped(names[i], 20) * (j == 0))
        axes.locator_params(nbins=3)
        axes.tick_params(labelbottom=i == len(names) - 1, labelleft=j == 0)
        axes.set_xlabel(wrapped(names[j], 20) * (i == len(names) - 1))
    key = [
        (
            Line2D([], [], color=ORDER_COLOURS[order], linestyle=line_style(n)),
            f"Up to order {order}",
        )
        for n, order in enumerate(orders)
    ]
    legend(figure, [*key, (Line2D([], [], color=INK, marker="+", linestyle=""), "Truth")], 3)
    return figure


@styled
def plot_recovery(steps: pd.DataFrame, summary: Summary) -> Plot:
    """The top step's posterior centres against the truth, from ladder/steps.csv."""
    figure, panels = _panels(summary)
    some = steps.sample(min(len(steps), _MOST_POINTS), random_state=0)
    for name, axes in panels.items():
        inferred = some[f"step_{len(summary['orders'])}_{name}"]
        axes.plot(*[summary["parameters"][name]["range"]] * 2, color=FAINT, linewidth=1)
        axes.plot(some[f"true_{name}"], inferred, ".", color=INK, markersize=2)
        axes.set(xlabel="True", ylabel="Inferred")
    return figure


@styled
def plot_coverage(steps: pd.DataFrame, summary: Summary) -> Plot:
    """How often the top step's central intervals hold the truth, against how often they should."""
    figure, panels = _panels(summary)
    levels = np.linspace(0, 1, 41)
    spread = 1.96 * np.sqrt(levels * (1 - levels) / summary["groups"]["test"])
    for name, axes in panels.items():
        needed = abs(2 * steps[f"rank_{len(summary['orders'])}_{name}"].to_numpy() - 1)
        axes.fill_between(
            100 * levels, 100 * (levels - spread), 100 * (levels + spread), color="#DDDDDD"
        )
        axes.plot(100 * levels, 100 * (needed[:, None] < levels).mean(axis=0), color=INK)
        axes.set(xlabel="Interval [%]", ylabel="Holds the truth [%]", xlim=(0, 100), ylim=(0, 100))
    return figure


def _panels(summary: Summary) -> tuple[Plot, dict[str, Axes]]:
    names = [*summary["parameters"]]
    columns = min(len(names), 3)
    rows = -(-len(names) // columns)
    figure = Plot(max(3.1 * columns, 5.5), 0.6 + 2.7 * rows)
    return figure, {
        name: figure.add_subplot(rows, columns, number, title=wrapped(name, 28))
        for number, name in enumerate(names, 1)
    }
