"""A cloud of points in a plane, drawn as contours."""

from typing import Any

import numpy as np
import scipy
from matplotlib.axes import Axes

FEWEST_FOR_CONTOURS = 150


def draw_cloud(axes: Axes, points: np.ndarray, colour: str, dashes: Any, marker: str = "o") -> None:
    """Contours that hold 68% and 95% of the points, or the points if they are few or in a line."""
    middle, unit = points.mean(0), np.where(points.std(0) > 0, points.std(0), 1)
    centred = (points - middle) / unit
    _, spreads, directions = np.linalg.svd(centred / np.sqrt(len(points)), full_matrices=False)
    if len(points) < FEWEST_FOR_CONTOURS or spreads[1] <= 1e-6 * spreads[0]:
        axes.plot(*points[:2000].T, marker, color=colour, markersize=3 + (marker != "o"), alpha=0.6)
        return
    # Smoothing along the cloud's own axes keeps a thin, tilted one thin.
    edges = np.linspace(-5, 5, 81)
    along = centred @ directions.T / spreads
    blur = 6.5 * len(points) ** (-1 / 6)
    # The points move inward by as much as the blur spreads them, so that contours keep their size.
    density = np.histogramdd(along * np.sqrt(1 - (blur / 8) ** 2), [edges, edges])[0]
    density = scipy.ndimage.gaussian_filter(density, blur)
    ranked = np.sort(density, axis=None)[::-1]
    levels = np.unique(
        ranked[np.searchsorted(ranked.cumsum(), np.array([0.95, 0.68]) * ranked.sum())]
    )
    centres = (edges[1:] + edges[:-1]) / 2
    grid = np.stack(np.meshgrid(centres, centres, indexing="ij"), -1)
    x, y = np.moveaxis((grid * spreads) @ directions * unit + middle, -1, 0)
    axes.contourf(x, y, density, [levels[-1], np.inf], colors=colour, alpha=0.25)
    axes.contour(x, y, density, levels, colors=colour, linestyles=[dashes], linewidths=1)
