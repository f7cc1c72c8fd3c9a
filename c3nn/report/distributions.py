"""How the classes' moments are distributed: corner plots and decision boundaries."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from c3nn.learn.moment_names import column
from c3nn.learn.results import Run
from c3nn.report.clouds import draw_cloud
from c3nn.report.experiment import Summary
from c3nn.report.style import (
    CLASS_COLOURS,
    INK,
    ORDER_COLOURS,
    Look,
    Plot,
    legend,
    line_style,
    moment_label,
    styled,
    superscript,
    wrapped,
)

Moment = dict[str, Any]

_CORNER_MOMENTS, _BOUNDARIES = 4, 4
_STAR: Look = {"marker": "*", "markersize": 13, "markeredgecolor": "white", "linestyle": ""}


@styled
def plot_corner(
    moments: pd.DataFrame, summary: Summary, theory: pd.DataFrame | None = None
) -> Plot:
    """The training maps' leading moments, with stars at theory's means (Figures 4 and 7)."""
    shown = sorted(_leading(summary)[:_CORNER_MOMENTS], key=lambda m: (m["filter"], m["order"]))
    labels, values = _training(moments, shown)
    stars = np.array([[_predicted(theory, name, m) for m in shown] for name in summary["classes"]])
    exponents = np.floor(np.log10(np.abs(values).max(0).clip(min=1e-300))).astype(int)
    exponents[(np.abs(exponents) < 2) | ~values.any(0)] = 0
    values, stars = values / 10.0**exponents, stars / 10.0**exponents
    limits = [_limits(labels, *pair) for pair in zip(values.T, stars.T, strict=True)]
    names = [_with_unit(m, summary, exponent) for m, exponent in zip(shown, exponents, strict=True)]

    figure = Plot(7, 7 if len(shown) > 2 else 5)
    grid = figure.add_gridspec(len(shown), len(shown))
    for i, j in np.transpose(np.tril_indices(len(shown))).tolist():
        axes = figure.add_subplot(grid[i, j], xlim=limits[j])
        for label in range(len(stars)):
            own, (colour, dashes, _) = values[labels == label], _look(label)
            if i == j:
                heights, edges = np.histogram(
                    own[:, i], int(np.clip(len(own) ** 0.5, 8, 50)), limits[i]
                )
                axes.stairs(
                    heights / heights.max(initial=1),
                    edges,
                    color=colour,
                    linestyle=dashes,
                )
                axes.plot(stars[label, i], 0.12 + 0.32 * label / len(stars), color=colour, **_STAR)
            else:
                draw_cloud(axes, own[:, [j, i]], *_look(label))
                axes.plot(*stars[label, [j, i]], color=colour, zorder=5, **_STAR)
        axes.locator_params(nbins=3)
        axes.tick_params(labelbottom=i == len(shown) - 1, labelleft=j == 0)
        axes.set_xlabel(names[j] if i == len(shown) - 1 else "")
        if i == j:
            axes.set(yticks=[], ylim=(0, 1.05))
        else:
            axes.set(ylim=limits[i], ylabel=names[i] if j == 0 else "")
    key = _class_key(summary)
    if np.isfinite(stars).any():
        key.append((Line2D([], [], color=INK, **_STAR), "Theory's mean"))
    legend(figure, key)
    return figure


@styled
def plot_boundaries(moments: pd.DataFrame, path: pd.DataFrame, summary: Summary) -> Plot:
    """The decision boundary along the path, in the plane of the two first moments (Figure 7)."""
    figure = Plot(7, 5.4)
    _boundaries(figure.subplots(), moments, path, summary)
    return figure


@styled
def plot_figure9(runs: Sequence[Run]) -> Plot:
    """`plot_boundaries` for several experiments, side by side."""
    columns = min(2, len(runs))
    rows = -(-len(runs) // columns)
    figure = Plot(6 * columns, 0.8 + 3.8 * rows)
    for number, run in enumerate(runs, 1):
        axes = figure.add_subplot(rows, columns, number, title=wrapped(run.summary["title"], 50))
        if has_boundary(run.summary):
            _boundaries(axes, run.moments, run.path, run.summary)
        else:
            axes.text(0.5, 0.5, "A boundary needs two classes and two moments", ha="center")
            axes.set_axis_off()
    return figure


def has_boundary(summary: Summary) -> bool:
    return len(summary["moments"]) > 1 and len(summary["classes"]) == 2


def _boundaries(axes: Axes, moments: pd.DataFrame, path: pd.DataFrame, summary: Summary) -> None:
    everything, filters = _leading(summary), summary["model"]["filters"]
    labels, values = _training(moments, everything)
    means, scales = (np.array([m[name] for m in everything]) for name in ("mean", "scale"))
    values = (values - means) / np.where(scales > 0, scales, 1)
    plane = values[:, :2]
    for label in (0, 1):
        draw_cloud(axes, plane[labels == label], *_look(label))
    axes.set(xlim=_limits(labels, plane[:, 0]), ylim=_limits(labels, plane[:, 1]))
    for axis, m in zip((axes.xaxis, axes.yaxis), everything, strict=False):
        axis.set_label_text(
            f"{moment_label(m['filter'], m['order'], filters)} [standard deviations]"
        )

    # The moments that are not drawn follow their linear regression on the two that are.
    projection = np.linalg.lstsq(plane, values)[0]
    names = [column(m["filter"], m["order"]) for m in everything]
    activations = summary["activations"]
    stops = [*(activation["lambda"] for activation in activations[1:]), 0]
    lines = [
        (
            stop,
            ORDER_COLOURS[a["order"]],
            f"{'+ ' * bool(step)}{moment_label(a['filter'], a['order'], filters)}",
        )
        for step, (a, stop) in enumerate(zip(activations[:_BOUNDARIES], stops, strict=False))
    ]
    if len(activations) > _BOUNDARIES:
        lines.append((0, INK, "path's end"))
    key = _class_key(summary)
    for step, (stop, colour, text) in enumerate(lines):
        point = path[path["lambda"] >= stop * (1 - 1e-9)].iloc[-1]
        normal = projection @ point[names].to_numpy(float)
        if normal.any():
            nearest = -point["intercept"] * normal / (normal @ normal)
            along = np.array([-normal[1], normal[0]]) / np.hypot(*normal)
            look = {"color": colour, "linestyle": line_style(step), "linewidth": 1.6}
            key.append((axes.axline(nearest, nearest + along, **look), text))
    axes.legend(*zip(*key, strict=True), loc="upper left", bbox_to_anchor=(1, 1))


def _look(label: int) -> tuple[str, Any, str]:
    """A class's colour, dashes and marker."""
    return CLASS_COLOURS[label % len(CLASS_COLOURS)], line_style(label), "o+x^s"[label % 5]


def _leading(summary: Summary) -> list[Moment]:
    """Every moment: in order of activation, then those that never activate."""
    steps = {(a["filter"], a["order"]): step for step, a in enumerate(summary["activations"])}
    return sorted(
        summary["moments"], key=lambda m: steps.get((m["filter"], m["order"]), len(steps))
    )


def _training(moments: pd.DataFrame, shown: list[Moment]) -> tuple[np.ndarray, np.ndarray]:
    rows = moments[moments["split"] == "train"]
    names = [column(m["filter"], m["order"]) for m in shown]
    return rows["label"].to_numpy(), rows[names].to_numpy(float)


def _predicted(theory: pd.DataFrame | None, name: str, moment: Moment) -> float:
    if theory is None:
        return np.nan
    own = theory[(theory["class"] == name) & (theory["filter"] == moment["filter"])]
    return own.loc[own["order"] == moment["order"], "predicted"].astype(float).mean()


def _limits(labels: np.ndarray, values: np.ndarray, stars: Any = ()) -> tuple[float, float]:
    """A range that holds the bulk of all classes and the stars, whatever the outliers."""
    bulk = [np.quantile(values[labels == label], [0.005, 0.995]) for label in np.unique(labels)]
    ends = np.concatenate([*bulk, stars])
    low, high = np.nanmin(ends), np.nanmax(ends)
    margin = 0.1 * (high - low) or 1
    return low - margin, high + margin


def _with_unit(moment: Moment, summary: Summary, exponent: int) -> str:
    order = moment["order"]
    factor = f"10{superscript(exponent)} " if exponent else ""
    unit = f"unit{superscript(order) if order > 1 else ''}"
    return f"{moment_label(moment['filter'], order, summary['model']['filters'])} [{factor}{unit}]"


def _class_key(summary: Summary) -> list[tuple[Any, str]]:
    looks = ((*_look(label), name) for label, name in enumerate(summary["classes"]))
    return [
        (
            Line2D([], [], color=colour, linestyle=dashes, marker=marker, markersize=4),
            wrapped(name, 24),
        )
        for colour, dashes, marker, name in looks
    ]
