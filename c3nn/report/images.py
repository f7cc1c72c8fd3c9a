"""Pictures of maps, of filters, and of configurations drawn on their filter."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.image import AxesImage

from c3nn.interpret.configurations import SHAPES, sites, sorted_sides
from c3nn.interpret.filter_sums import as_filters
from c3nn.interpret.search import orientations, products
from c3nn.report.style import (
    FAINT,
    INK,
    ORDER_COLOURS,
    Plot,
    central_sheets,
    legend,
    length_unit,
    line_style,
    logarithmic,
    styled,
    wrapped,
)

_MOST_CHANNELS = 8
_FAINTEST = 1e-8  # of a filter's largest weight, in its profile
_RANKINGS = {
    "weight": "W",
    "weight_per_orientation": "W per orientation",
    "share": "measured share",
}
# Maps are mostly noise, which compresses only if it has few levels.
_MAP_COLOURS = mpl.colormaps["cividis"].resampled(24).with_extremes(bad="white")


@styled
def plot_maps(
    maps: np.ndarray,
    names: Sequence[str],
    pixel_arcmin: float | None = None,
    cell_mpc: float | None = None,
) -> Plot:
    """A map or slice (K, H, W) for each name, on one colour scale a channel (Figures 3 and 6)."""
    maps = np.asarray(maps)[:, :_MOST_CHANNELS]
    classes, channels, height, width = maps.shape
    step, unit = (
        (pixel_arcmin / 60, "deg")
        if pixel_arcmin
        else (cell_mpc or 1, "Mpc/h" if cell_mpc else "pixels")
    )
    # Only a very long map is stretched.
    aspect = float(np.clip(height / width, 0.25, 2))
    if channels == 1:
        figure = Plot(max(7, 2.4 * classes), 1.1 + 2.7 * aspect)
        panels = figure.subplots(1, classes, sharex=True, sharey=True, squeeze=False).T
    else:
        side = 1.9 if channels < 4 else 1.45
        figure = Plot(max(7, 1.2 + side * channels), 2 + classes * side * aspect)
        panels = figure.subplots(classes, channels, sharex=True, sharey=True, squeeze=False)
    for channel, pair in enumerate(panels.T):
        seen = maps[:, channel][np.isfinite(maps[:, channel])]
        low, high = np.quantile(seen, [0.005, 0.995]) if seen.size else (0, 0)
        if low == high:
            low, high = low - 1, high + 1
        for axes, values, name in zip(pair, maps[:, channel], names, strict=True):
            extent = (0, width * step, 0, height * step)
            image = axes.imshow(
                values, _MAP_COLOURS, vmin=low, vmax=high, origin="lower", extent=extent
            )
            axes.set(xlabel=f"x [{unit}]", ylabel=f"y [{unit}]", aspect=aspect * width / height)
            if channels == 1:
                axes.set_title(wrapped(name, 30))
            else:
                axes.set_ylabel(f"{wrapped(name, 18)}\ny [{unit}]")
            axes.locator_params(nbins=4)
            axes.label_outer()
        if channels == 1:
            figure.colorbar(image, ax=pair, label="Value [map's unit]", shrink=0.9)
        else:
            bar = figure.colorbar(image, ax=pair, location="top", aspect=12, shrink=0.85)
            bar.set_label(f"Channel {channel + 1} [unit]", fontsize=9)
            bar.set_ticks([low, high], labels=[f"{low:.2g}", f"{high:.2g}"], fontsize=8)
            bar.ax.get_xticklabels()[0].set_horizontalalignment("left")
            bar.ax.get_xticklabels()[-1].set_horizontalalignment("right")
    return figure


@styled
def plot_filters(
    weights: Any, pixel_arcmin: float | None = None, cell_mpc: float | None = None
) -> Plot:
    """Each filter's channels side by side, and their radial profiles (Figure 5)."""
    filters = central_sheets(as_filters(weights))[:, :_MOST_CHANNELS]
    count, channels, size, _ = filters.shape
    strip = 2.6 if channels == 1 else min(6.5, 1.4 * channels)
    figure = Plot(strip + 4.4, 1.2 + count * (2.4 if channels == 1 and count < 3 else 1.55))
    rows = figure.subplots(count, 2, sharex="col", squeeze=False, width_ratios=(strip + 0.6, 3))
    radii, ring = np.unique(np.hypot(*(np.indices((size, size)) - size // 2)), return_inverse=True)
    unit = length_unit(pixel_arcmin, cell_mpc)
    for number, (kernel, (picture, profile)) in enumerate(zip(filters, rows, strict=True), 1):
        gap = max(1, size // 10)
        spaced = np.pad(kernel, [(0, 0), (0, 0), (0, gap)], constant_values=np.nan)
        image = _weights_image(picture, np.hstack(list(spaced))[:, :-gap], "viridis")
        figure.colorbar(image, cax=picture.inset_axes((1 + 0.04 / channels, 0, 0.06 / channels, 1)))
        if channels > 1:
            names = [
                f"channel {k + 1}" if channels < 6 else f"ch. {k + 1}" for k in range(channels)
            ]
            picture.set_xticks((size + gap) * np.arange(channels), names)
        picture.set_ylabel(f"Filter {number}\ny [pixels]" if count > 1 else "y [pixels]")
        lines = [
            profile.plot(
                radii,
                np.bincount(ring.ravel(), plane.ravel()) / np.bincount(ring.ravel()),
                color=(INK, "#777777")[k % 2],
                linestyle=line_style(k // 2),
                linewidth=1.2,
                marker="." if size < 9 else "",
            )[0]
            for k, plane in enumerate(kernel)
        ]
        # The high orders can rest on weights that are far too faint to see in the picture.
        peak = kernel.max() or 1.0
        profile.set(ylabel="Weight", ylim=(max(kernel.min() / 2, _FAINTEST * peak), 2 * peak))
        logarithmic(profile, "y")
    picture.set_xlabel("x [pixels]" if channels == 1 else "")
    profile.set_xlabel(f"Radius [{unit}]")
    if channels > 1:
        legend(figure, [(line, f"Channel {k}") for k, line in enumerate(lines, 1)], 4)
    return figure


@styled
def plot_pairs(
    table: pd.DataFrame,
    filter: int = 1,
    pixel_arcmin: float | None = None,
    cell_mpc: float | None = None,
) -> Plot:
    """A filter's pairs against their separation, summed over channels, by each ranking."""
    pairs = table[(table["filter"] == filter) & (table["order"] == 2)]
    sums = pairs.groupby("separation_pixels")[_rankings(pairs)].sum()
    figure = Plot(7, 1 + 1.4 * sums.shape[1])
    for axes, name in zip(figure.subplots(sums.shape[1], sharex=True), sums, strict=True):
        heights = sums[name] * (100 if name == "share" else 1)
        axes.axhline(0, color=FAINT, linewidth=0.6)
        axes.vlines(
            sums.index, 0, heights, color=ORDER_COLOURS[2], linewidth=1 if len(sums) > 60 else 2.5
        )
        axes.set_ylabel(wrapped(_RANKINGS[name] + " [%]" * (name == "share"), 12))
    axes.set_xlabel(f"Separation [{length_unit(pixel_arcmin, cell_mpc)}]")
    figure.align_ylabels()
    return figure


@styled
def plot_configurations(table: pd.DataFrame, weights: Any, filter: int = 1) -> Plot:
    """The leading shapes of each order, drawn where the filter weighs them most (Figure 2)."""
    kernel, own = as_filters(weights)[filter - 1], table[table["filter"] == filter]
    columns = _rankings(own)
    by_order = dict(list(own.groupby("order")))
    figure = Plot(0.7 + 2.3 * len(columns), 0.9 + 2.4 * len(by_order))
    panels = figure.subplots(len(by_order), len(columns), squeeze=False)
    for row, (order, shapes) in zip(panels, by_order.items(), strict=True):
        for axes, name in zip(row, columns, strict=True):
            leader = next(shapes.sort_values(name, ascending=False).itertuples())
            if shapes[name].notna().any():
                _draw_shape(axes, kernel, leader)
                text = ", ".join(f"{side:.3g}" for side in sorted_sides(leader)) + " px"
            else:
                axes.set_axis_off()
                text = "no clear difference"
            heading = f"First by {_RANKINGS[name]}\n" if axes in panels[0] else ""
            axes.set_title(heading + wrapped(text, 30), fontsize=9)
        row[0].set_ylabel(f"{SHAPES[order].capitalize()}\ny [pixels]")
    for axes in panels[-1]:
        axes.set_xlabel("x [pixels]")
    return figure


def _rankings(table: pd.DataFrame) -> list[str]:
    return [name for name in _RANKINGS if name in table and table[name].notna().any()]


def _draw_shape(axes: Axes, kernel: np.ndarray, row: Any) -> None:
    channels, pixels = sites(row)
    size, colour = kernel.shape[-1], ORDER_COLOURS[row.order]
    layouts = orientations(pixels, size)
    placed = products(kernel, channels, layouts)
    layout, *first = np.unravel_index(placed.argmax(), placed.shape)
    pixels = layouts[layout] + first - size // 2
    # A shape in a box is seen along the axis from which it looks largest.
    views = [pixels[:, pair] for pair in combinations(range(pixels.shape[1]), 2)]
    points = max(views, key=lambda view: np.linalg.det(np.cov(view.T) + 0.01 * np.eye(2))) @ [1j, 1]
    _weights_image(axes, np.sqrt(central_sheets(kernel[None])[0].sum(0)), "Greys").set_alpha(0.6)
    around = points[np.argsort(np.angle(points - points.mean()))]
    outline = np.append(around, around[0])
    axes.plot(outline.real, outline.imag, "o-", color=colour, markeredgecolor="white", linewidth=2)
    if len(kernel) > 1:
        for point in set(points):
            outward = np.exp(1j * np.angle(point - points.mean() or 1j))
            text = ",".join(str(channel + 1) for channel in channels[points == point])
            shift = ((6 + 2.5 * len(text)) * outward.real, 10 * outward.imag)
            box = {"boxstyle": "round,pad=0.1", "color": "white", "alpha": 0.8}
            axes.annotate(
                text,
                (point.real, point.imag),
                shift,
                textcoords="offset points",
                ha="center",
                va="center",
                fontsize=8,
                bbox=box,
            )
    middle = points.mean()
    reach = min(size / 2, max(4.5, 1.6 * np.abs(points - middle).max()))
    centre = np.clip([middle.real, middle.imag], reach - size / 2, size / 2 - reach)
    xlim, ylim = np.add.outer(centre, [-reach, reach])
    axes.set(xlim=xlim, ylim=ylim)
    axes.locator_params(nbins=5, integer=True)


def _weights_image(axes: Axes, values: np.ndarray, colours: str) -> AxesImage:
    """Weights with the first filter's centre at (0, 0)."""
    low = -len(values) / 2
    extent = (low, low + values.shape[1], low, -low)
    axes.spines[:].set_visible(False)
    return axes.imshow(
        values, colours, vmin=0, origin="lower", extent=extent, interpolation="nearest"
    )
