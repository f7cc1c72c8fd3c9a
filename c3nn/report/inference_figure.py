"""What the higher orders add to each parameter, beside the rivals."""

import pandas as pd

from c3nn.report.style import FAINT, INK, ORDER_COLOURS, Plot, headed, styled, wrapped

_SYMBOLS = {"S8": "S₈", "w0": "w₀", "omega_m": "Ωₘ", "sigma8": "σ₈"}  # in the figure's order
_RIVALS = {"power_spectrum": "Binned power spectrum", "cnn": "Ordinary CNN"}


@styled
def plot_inference(table: pd.DataFrame) -> Plot:
    """For each inference in inference.csv: every method's error on every parameter."""
    present = [*table["parameter"].unique()]
    names = [*dict.fromkeys([*(name for name in _SYMBOLS if name in present), *present])]
    inferences = table.groupby("inference", sort=False)
    figure = Plot(2.2 + 2.5 * max(len(names), 2), 1.3 + 1.9 * len(inferences))
    grid = figure.subplots(len(inferences), len(names), sharex="col", sharey="row", squeeze=False)
    for panels, (_, whole) in zip(grid, inferences, strict=True):
        methods = [*whole["method"].unique()]
        orders = [None if each in _RIVALS else int(each.removeprefix("order_")) for each in methods]
        labels = [
            _RIVALS.get(m) or f"Ladder up to order {n}"
            for m, n in zip(methods, orders, strict=True)
        ]
        for axes, name in zip(panels, names, strict=True):
            rows = whole[whole["parameter"] == name]
            places = range(len(rows))
            axes.barh(
                places, rows["width"], 0.7, color=[ORDER_COLOURS.get(n or 0, FAINT) for n in orders]
            )
            axes.hlines(places, rows["width_low"], rows["width_high"], INK, linewidth=1)
            for place, row in enumerate(rows.itertuples()):
                change = f" {-row.tightening:+.0%}".replace("-", "−")
                axes.text(row.width_high, place, change * bool(place), va="center", fontsize=9)
            axes.update_datalim([(1.3 * rows["width_high"].max(), 0)] if len(rows) else [])
            axes.autoscale_view()
            axes.locator_params(axis="x", nbins=4)
            axes.set_xlabel(f"Error on {_SYMBOLS.get(name, name)}" * (panels[0] is grid[-1, 0]))
        panels[0].set_yticks(range(len(labels)), labels)
        panels[0].set_ylim(len(labels) - 0.5, -0.5)
        panels[0].set_title(wrapped(whole["title"].iloc[0], 36), loc="left")
    return headed(
        figure,
        "The rms error from one held-out map, its 95% interval, and its change from the first row. "
        f"Maps: {'; '.join(table['source'].unique())}",
    )
