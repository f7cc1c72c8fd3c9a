"""N-body maps against theory."""

import matplotlib as mpl
import pandas as pd
from matplotlib.lines import Line2D

from c3nn.report.style import FAINT, INK, Plot, headed, legend, logarithmic, styled, wrapped

# Each check's axes, and the band about 1 that it should keep to.
_CHECKS = {
    "spectrum": ("ℓ", "Cℓ over Limber with HMcode", 0.05),
    "uncorrected": ("ℓ", "The same with no correction", 0),
    "response": ("ℓ", "Ratio to the first source,\nover theory's", 0.01),
    "skewness": ("Radius [Mpc/h]", "The box's S₃ over\nperturbation theory", 0.15),
}


@styled
def plot_validation(table: pd.DataFrame) -> Plot:
    """A row of checks for each source in validation.csv."""
    sources, pairs = table.groupby("name", sort=False), table["channels"].dropna().unique()
    figure = Plot(12, 1.2 + 2.6 * len(sources))
    grid = figure.subplots(len(sources), len(_CHECKS), sharex="col", sharey="col", squeeze=False)
    colours = {pair: mpl.colormaps["viridis"](0.9 * n / len(pairs)) for n, pair in enumerate(pairs)}
    for panels, (name, whole) in zip(grid, sources, strict=True):
        for axes, (check, (across, up, band)) in zip(panels, _CHECKS.items(), strict=True):
            own = whole[whole["check"] == check]
            axes.axhspan(1 - band, 1 + band, color="#EEEEEE")
            axes.axhline(1, color=FAINT, linewidth=0.8)
            for pair, rows in own.groupby("channels", dropna=False):
                look = {"color": colours.get(pair, INK), "marker": ".", "linewidth": 1}
                axes.errorbar(rows["scale"], rows["ratio"], rows["error"].fillna(0), **look)
            axes.set(xlabel=across, ylabel=up, visible=not own.empty)
            if across == "ℓ" and not own.empty:
                logarithmic(axes)
                axes.set_xticks(own["scale"].unique()[::2].round(-1))
        panels[0].set_title(wrapped(name, 30), loc="left")
    legend(figure, [(Line2D([], [], color=c), f"Bins {pair}") for pair, c in colours.items()], 8)
    return headed(figure, f"Bars are standard errors. Maps: {'; '.join(table['source'].unique())}")
