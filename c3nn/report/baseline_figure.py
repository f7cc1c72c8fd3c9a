"""The ladder and both trainers of the paper's filter, beside their rivals."""

import numpy as np
import pandas as pd

from c3nn.report.style import FAINT, INK, Plot, headed, logarithmic, styled, wrapped

METHOD_NAMES = {
    "paper": "C3NN, the paper's recipe",
    "ladder": "C3NN, the ladder",
    "gauss_newton": "C3NN, Gauss-Newton",
    "two_point": "Two-point function",
    "one_point": "One-point moments",
    "cnn": "Ordinary CNN",
}


@styled
def plot_baselines(table: pd.DataFrame) -> Plot:
    """For each experiment in baselines.csv: accuracies, paired differences and training times."""
    experiments = table.groupby("experiment", sort=False)
    figure = Plot(10, 1.1 + 1.6 * len(experiments))
    grid = figure.subplots(len(experiments), 3, sharex="col", sharey="row", squeeze=False)
    for (accuracy, difference, time), (_, rows) in zip(grid, experiments, strict=True):
        places = range(len(rows))
        chance = 100 * np.mean(rows.get("chance", 0.5))
        for axes, name, neutral in ((accuracy, "test", chance), (difference, "difference", 0)):
            axes.axvline(neutral, color=FAINT, linewidth=0.8)
            axes.hlines(places, 100 * rows[f"{name}_low"], 100 * rows[f"{name}_high"], color=INK)
            axes.plot(100 * rows[name], places, "o", color=INK, markersize=5)
        time.plot(rows["seconds"], places, "o", color=INK, markersize=5)
        accuracy.set_yticks(places, rows["method"].map(METHOD_NAMES))
        accuracy.set_ylim(len(rows) - 0.5, -0.5)
        accuracy.set_title(wrapped(rows["title"].iloc[0], 36), loc="left")
        for axes in (accuracy, difference, time):
            axes.grid(axis="y", color="#EEEEEE")
    accuracy.set_xlabel("Test accuracy [%], 95% interval")
    difference.set_xlabel("Ahead of the first row [points],\npaired 95% interval")
    time.set_xlabel("Tuning and training [s]")
    logarithmic(time)
    time.set_xlim(table["seconds"].min() / 2, table["seconds"].max() * 2)
    return headed(figure, f"Maps: {'; '.join(table['source'].unique())}")
