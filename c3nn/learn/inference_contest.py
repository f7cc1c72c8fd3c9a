"""The ladder's posteriors against those of its rivals, on the same maps and folds."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from c3nn.learn.csv_files import read_table, write_table
from c3nn.learn.design import Design
from c3nn.learn.intervals import Bootstrap
from c3nn.learn.ladder.verdicts import CROSS_VALIDATION_INFLATION
from c3nn.learn.likelihood import Parameters
from c3nn.learn.results import Run
from c3nn.learn.rivals.classical import power_spectrum
from c3nn.learn.rivals.cnn import cnn
from c3nn.learn.settings import Settings
from c3nn.learn.splits import assign_folds
from c3nn.learn.widths import cross_validate, widths

METHODS = {method.__name__: method for method in (power_spectrum, cnn)}


def run_rival(design: Design, settings: Settings, method: str, out: Path) -> None:
    """Write the centre of each map's held-out posterior to `out`, a column a parameter."""
    folds = assign_folds(design.labels, design.groups, settings.seed)
    summaries = np.zeros(design.targets.shape)
    for fold in np.unique(folds):
        following = np.unique(design.groups[folds == (fold + 1) % (folds.max() + 1)])
        sides = {"test": folds == fold, "validation": np.isin(design.groups, following[::2])}
        split = design.with_splits(np.select([*sides.values()], [*sides], "train"))
        outputs = METHODS[method](split, settings)
        summaries[split.test] = (outputs - outputs.mean(axis=0))[split.test]  # as the ladder's are
    _, trial = cross_validate(design, summaries, folds, settings.seed)
    write_table(
        out, pd.DataFrame(design.prior.values(trial.centres), None, design.parameters.names)
    )


def compare_methods(folder: Path, rivals: Mapping[str, Path], settings: Settings) -> pd.DataFrame:
    """A row for each method and parameter: its width, and how much that is below step 2's.

    Where there are Ωm and σ8, S8 = σ8 √(Ωm / 0.3) is added, and their figure of merit: 1 over the
    root of the determinant of their errors' covariance.
    """
    run = Run(folder)
    summary, steps, names = run.summary, run.steps, [*run.summary["parameters"]]

    def parameters(prefix: str, table: pd.DataFrame = steps) -> pd.DataFrame:
        own = pd.DataFrame({name: table[prefix + name] for name in names})
        if {"omega_m", "sigma8"} <= {*names}:
            own["S8"] = own["sigma8"] * np.sqrt(own["omega_m"] / 0.3)
        return own

    orders = [entry["order"] for entry in summary["orders"]]
    methods = {f"order_{order}": parameters(f"step_{order}_") for order in orders[1:] or orders}
    methods |= {name: parameters("", read_table(path)) for name, path in rivals.items()}
    truth = parameters("true_")
    errors = np.array([(centres - truth).T for centres in methods.values()])
    groups = steps["group"].to_numpy(str)
    bootstrap = Bootstrap(steps["label"].to_numpy(), groups, settings, CROSS_VALIDATION_INFLATION)

    rows = pd.MultiIndex.from_product([[*methods], truth.columns], names=["method", "parameter"])
    table, found = rows.to_frame(index=False), widths(errors, bootstrap)
    if "S8" in truth:
        plane = errors[:, truth.columns.get_indexer(["omega_m", "sigma8"])].mT
        losses = Parameters(2).losses(plane, 0 * plane[0])
        merit = np.exp(1 - losses.mean(axis=1))[:, None].repeat(len(truth.columns), axis=1)
        spread = np.exp(bootstrap.margin(losses)[:, None, None] * [-1, 1])
        found |= {"figure_of_merit": merit, "figure_of_merit_interval": merit[..., None] * spread}
    for name in [name for name in found if not name.endswith("_interval")]:
        table[name] = found[name].ravel()
        table[[f"{name}_low", f"{name}_high"]] = found[f"{name}_interval"].reshape(-1, 2)
    table.insert(0, "inference", summary["name"])
    return table.assign(title=summary["title"], source=summary["source"])
