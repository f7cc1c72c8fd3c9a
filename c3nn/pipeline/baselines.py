"""The table and the figure of the `baselines` target."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from c3nn.learn.contest import compare_methods
from c3nn.learn.csv_files import write_table
from c3nn.learn.settings import Settings
from c3nn.report.baseline_figure import plot_baselines
from c3nn.report.style import save_png


def write(
    results: Path, timings: Mapping[str, Mapping[str, Sequence[str]]], settings: Mapping[str, dict]
) -> None:
    """Write baselines.csv and baselines.png in a scale's `results`.

    `timings` has the benchmark files of each method of each experiment, its own trainer's and
    the ladder's first. `settings` are each experiment's.
    """
    tables = []
    for experiment, methods in timings.items():
        folder = results / experiment
        _, _, *rivals = methods
        files = {name: folder / "rivals" / f"{name}.csv" for name in rivals}
        table = compare_methods(folder, files, Settings(**settings[experiment]))
        tables.append(table.assign(seconds=[_seconds(files) for files in methods.values()]))
    write_table(results / "baselines.csv", joined := pd.concat(tables))
    save_png(plot_baselines(joined), results / "baselines.png")


def _seconds(benchmarks: Sequence[str]) -> float:
    return sum(pd.read_table(file)["s"].sum() for file in benchmarks)
