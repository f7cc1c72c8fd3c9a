"""The interpretation of a finished experiment, from files to files."""

from pathlib import Path

import numpy as np
import pandas as pd

from c3nn.files import whole, write_json
from c3nn.interpret.configurations import SHAPES, rank_configurations, weight_summary
from c3nn.interpret.shares import measure_shares
from c3nn.interpret.theory import HIGHEST_ORDER, predict_moments, xi_from_table
from c3nn.learn.csv_files import write_table
from c3nn.learn.moment_names import column, columns
from c3nn.learn.results import Run
from c3nn.learn.sample import Sample
from c3nn.maps.mapset import FieldStatistics, MapSet
from c3nn.maps.window import Window

THEORY_COLUMNS = ["class", "filter", "order", "predicted", "measured", "standard_error"]
THEORY_MASKS = 64  # of the maps' masks, where they differ
SAMPLE_PIXELS = 2**23
EXAMPLE_CHANNELS, EXAMPLE_SIDE = 8, 256


def interpret(sample: Sample, folder: Path) -> None:
    """Write examples.npy and, for the paper's filter, the files that explain it, into `folder`."""
    firsts = [sample.train[sample.labels[sample.train] == n][0] for n in np.unique(sample.labels)]
    examples = sample.read(np.array(firsts))
    if examples.ndim == 5:  # the sheet of which the most is seen, nearest the middle
        hidden, middle = np.isnan(examples).mean(axis=(0, 1, 3, 4)), examples.shape[2] // 2
        examples = examples[:, :, np.lexsort((abs(np.arange(len(hidden)) - middle), hidden))[0]]
    with whole(folder / "examples.npy") as partial:
        np.save(partial, examples[:, :EXAMPLE_CHANNELS, :EXAMPLE_SIDE, :EXAMPLE_SIDE])
    if (run := Run(folder)).summary["trainer"]:
        _explain_filter(sample, run)


def _explain_filter(sample: Sample, run: Run) -> None:
    """Write theory.csv, configurations.csv and interpretation.json."""
    folder, classes = run.folder, sample.classes
    by_class = [rows for _, rows in run.moments.groupby("label")]

    theory = [
        (name, *row)
        for name, maps, rows in zip(run.summary["classes"], classes, by_class, strict=True)
        if maps.statistics is not None
        for row in _theory_rows(run, maps.statistics, sample.window, rows)
    ]
    write_table(folder / "theory.csv", pd.DataFrame(theory, columns=THEORY_COLUMNS))

    pair = _furthest_pair(run)
    table = _configurations(run, [classes[n] for n in pair], [by_class[n] for n in pair])
    write_table(folder / "configurations.csv", table)
    differences = pd.DataFrame(table.attrs["differences"])
    # Shares mean something only where the sample shows the moment's difference clearly.
    differences["resolved"] = differences["difference"].abs() > 3 * differences.pop("error")
    spread = weight_summary(run.weights, run.summary["model"]["order"])
    write_json(
        folder / "interpretation.json",
        {
            "format": 1,
            "pair": pair,
            "maps": table.attrs["maps"],
            "searches": table.attrs["searches"],
            "differences": differences.to_dict("records"),
            "weights": spread.to_dict("records"),
        },
    )


def _furthest_pair(run: Run) -> list[int]:
    """The two classes furthest apart in the first moment to activate."""
    leader = (run.summary["activations"] or run.summary["moments"])[0]
    by_class = run.moments.query("split == 'train'").groupby("label")
    rising = by_class[column(leader["filter"], leader["order"])].mean().argsort()
    return sorted(rising.iloc[[0, -1]].tolist())


def _theory_rows(
    run: Run, field: FieldStatistics, window: Window, moments: pd.DataFrame
) -> list[tuple]:
    count = len(window.masks)
    some = (
        np.random.default_rng(0).permutation(count)[:THEORY_MASKS]
        if len(set(window.masks)) > 1
        else [0]
    )
    model = run.summary["model"]
    predictions = predict_moments(
        run.weights,
        xi_from_table(field.separations, field.xi),
        run.summary["map_shape"][1:],
        distribution=field.distribution,
        shift=field.shift if field.distribution == "lognormal" else None,
        order=min(model["order"], HIGHEST_ORDER[field.distribution]),
        padding=model["padding"],
        holes=window.holes(some),
    )
    rows = []
    for row in predictions.itertuples():
        values = moments[column(row.filter, row.order)]
        error = _standard_error(values, moments["group"]) if run.summary["independent"] else np.nan
        rows.append((row.filter, row.order, row.predicted, values.mean(), error))
    return rows


def _standard_error(values: pd.Series, groups: pd.Series) -> float:
    """Of the mean, by whole groups. A few groups can agree by luck, so maps set a floor."""
    residuals = (values - values.mean()).groupby(groups).sum()
    return max(values.sem(), np.sqrt(len(residuals)) * residuals.std() / len(values))


def _configurations(run: Run, classes: list[MapSet], by_class: list[pd.DataFrame]) -> pd.DataFrame:
    """The filters share one budget of search and of maps, so that cost does not grow with them."""
    model = run.summary["model"]
    filters, order = model["filters"], model["order"]
    flat = run.weights.ndim == 4  # a shape has up to six times as many orientations in a box
    moments = [rows[columns(filters, order)].to_numpy() for rows in by_class]
    ranked = rank_configurations(
        run.weights,
        min(order, max(SHAPES) if flat else 3),
        pixel_arcmin=run.summary["pixel_arcmin"],
        cell_mpc=run.summary["cell_mpc"],
        effort=1 / filters,
    )
    table = measure_shares(
        ranked,
        run.weights,
        [maps.maps for maps in classes],
        padding=model["padding"],
        groups=[maps.groups for maps in classes],
        among=[rows.loc[rows["split"] == "train", "map"].to_numpy() for rows in by_class],
        moments=[values.reshape(-1, filters, order) for values in moments],
        pixels=SAMPLE_PIXELS // filters // (1 if flat else 4),
    )
    return table if run.summary["independent"] else table.assign(share_error=np.nan)
