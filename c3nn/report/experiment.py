"""An interpreted experiment's files."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from c3nn.files import read_json
from c3nn.learn.csv_files import read_table
from c3nn.learn.results import Run

Summary = dict[str, Any]


class Experiment(Run):
    """A finished folder, as `Run` reads it, with the files that `interpret` adds."""

    @cached_property
    def theory(self) -> pd.DataFrame:
        return read_table(self.folder / "theory.csv")

    @cached_property
    def configurations(self) -> pd.DataFrame:
        """The ranked table, without the shares of a moment that does not clearly differ."""
        table = read_table(self.folder / "configurations.csv")
        for moment in self.interpretation["differences"]:
            if not moment["resolved"]:
                own = (table["filter"] == moment["filter"]) & (table["order"] == moment["order"])
                table.loc[own, ["share", "share_error"]] = np.nan
        return table

    @cached_property
    def interpretation(self) -> dict[str, Any]:
        return read_json(self.folder / "interpretation.json", version=1)

    @cached_property
    def examples(self) -> np.ndarray:
        return np.load(self.folder / "examples.npy")

    @property
    def leading_filter(self) -> int:
        """The filter of the first moment to activate that has configurations."""
        return next((a["filter"] for a in self.summary["activations"] if a["order"] > 1), 1)


def read_summary(folder: Path) -> Summary:
    return Run(folder).summary


def has_intervals(summary: Summary) -> bool:
    """Resampling groups measures nothing unless there are several, and they are independent."""
    return summary["independent"] and summary["groups"]["test"] > 1


def interval(summary: Summary, bounds: list[float] | None) -> tuple[float, float]:
    """One of the summary's intervals, or NaNs if it may not be shown."""
    return (bounds[0], bounds[1]) if bounds and has_intervals(summary) else (np.nan, np.nan)


def chance(summary: Summary) -> float:
    """The accuracy of a guess."""
    return 1 / len(summary["classes"])


def at_chance(summary: Summary) -> bool:
    """Whether the test maps fail to show that the classes are told apart."""
    low, _ = interval(summary, summary["test_interval"])
    guess = chance(summary)
    return bool(low <= guess or summary["accuracy"]["test"] <= guess or not summary["activations"])
