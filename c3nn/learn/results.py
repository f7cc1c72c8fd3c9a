"""An experiment's result files, readable without torch."""

from functools import cached_property
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
from safetensors.numpy import load_file

from c3nn.files import read_json, whole

SUMMARY_FORMAT = 1
# A spreadsheet would run text that starts with one of these, unless a quote comes first.
_FORMULA = r"^(?=[=+\-@\t\r'])"
# Columns that hold users' text, in which "007" is not 7 and "NA" is not missing.
_TEXT = ("class", "group", "name", "title", "experiment", "source")


def column(filter: int, order: int) -> str:
    """The name of a moment's column. Filters and orders count from 1."""
    return f"c{filter}_{order}"


def columns(filters: int, order: int) -> list[str]:
    """Every moment's column, in the order of flattened (filters, order) moments."""
    return [column(a + 1, n + 1) for a, n in np.ndindex(filters, order)]


def print_table(table: pd.DataFrame, file: Path | TextIO) -> None:
    """Write CSV in which text stays text when a spreadsheet opens it."""
    table.replace(_FORMULA, "'", regex=True).to_csv(file, index=False, lineterminator="\n")


def write_table(path: Path, table: pd.DataFrame) -> None:
    """`print_table` to a file, whole or not at all."""
    with whole(path) as partial:
        print_table(table, partial)


def read_table(path: Path) -> pd.DataFrame:
    """What `write_table` wrote."""
    table = pd.read_csv(path, dtype=dict.fromkeys(_TEXT, str), keep_default_na=False, na_values="")
    return table.replace("^'", "", regex=True)


class Run:
    """A finished experiment's folder, from the workflow or from `c3nn fit`."""

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)

    @cached_property
    def summary(self) -> dict[str, Any]:
        """Accuracies, activations, settings and provenance."""
        return read_json(self.folder / "summary.json", version=SUMMARY_FORMAT)

    @cached_property
    def weights(self) -> np.ndarray:
        """The trained filters, (filters, channels, size, size)."""
        return load_file(self.folder / "model.safetensors")["weights"]

    @cached_property
    def moments(self) -> pd.DataFrame:
        """Each map's label, group, split and moments."""
        return read_table(self.folder / "moments.csv")

    @cached_property
    def path(self) -> pd.DataFrame:
        """Round two's coefficients and accuracies along falling λ."""
        return read_table(self.folder / "path.csv")

    @cached_property
    def training(self) -> pd.DataFrame:
        """Round one's losses and accuracies, a row an epoch."""
        return read_table(self.folder / "training.csv")

    @cached_property
    def trials(self) -> pd.DataFrame:
        """The tuning's trials; none if the hyper-parameters were fixed."""
        return read_table(self.folder / "trials.csv")
