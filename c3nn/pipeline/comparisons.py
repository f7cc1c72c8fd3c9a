"""What each experiment's ladder gains over that of its `reference`."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from c3nn.errors import InputError
from c3nn.learn.csv_files import read_columns, write_table
from c3nn.learn.intervals import Bootstrap
from c3nn.learn.ladder.verdicts import tested
from c3nn.learn.likelihood import likelihood_of_classes
from c3nn.learn.results import Run
from c3nn.learn.settings import Settings

COLUMNS = ["experiment", "reference", "order", "accuracy", "gain", "gain_low", "gain_high"]


def write(results: Path, references: Mapping[str, str], settings: Mapping[str, dict]) -> None:
    """Write comparisons.csv in a scale's `results`: a row for each step that both ladders have.

    The intervals are paired: both ladders are judged on each resampling of the test groups.
    """
    rows = []
    for name, reference in references.items():
        own, other = Run(results / name), Run(results / reference)
        maps = ["label", "map", "group", "fold"]
        if not own.steps[maps].equals(other.steps[maps]):
            raise InputError(
                f"experiments.{name}.reference: {reference} must have as many maps, in the same "
                "groups, with the same split and seed"
            )
        test = tested(own.steps["fold"].to_numpy())
        labels, groups = own.steps["label"].to_numpy()[test], own.steps["group"].to_numpy(str)[test]
        likelihood = likelihood_of_classes(len(own.summary["classes"]))
        bootstrap = Bootstrap(labels, groups, Settings(**settings[name]))
        for order in range(1, 1 + min(len(run.summary["orders"]) for run in (own, other))):
            outputs = np.stack(
                [read_columns(run.steps, f"step_{order}")[test] for run in (own, other)]
            )
            scores, hits = likelihood.score(outputs, labels), likelihood.scores(outputs, labels)
            gain = scores[0] - scores[1]
            interval = bootstrap.intervals(gain, hits[0] - hits[1], (-1, 1))
            shown = interval if own.summary["independent"] else (np.nan, np.nan)
            rows.append((name, reference, order, scores[0], gain, *shown))
    write_table(results / "comparisons.csv", pd.DataFrame(rows, columns=COLUMNS))
