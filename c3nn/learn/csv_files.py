"""CSV files in which users' text stays text."""

import re
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from c3nn.files import whole

# A spreadsheet would run text that starts with one of these, unless a quote comes first.
_FORMULA = r"^(?=[=+\-@\t\r'])"
# Columns that hold users' text, in which "007" is not 7 and "NA" is not missing.
_TEXT = ("class", "group", "name", "title", "experiment", "source")


def print_table(table: pd.DataFrame, file: Path | TextIO) -> None:
    """Write CSV in which text stays text when a spreadsheet opens it."""
    table = table.rename(columns=lambda name: re.sub(_FORMULA, "'", name))
    table.replace(_FORMULA, "'", regex=True).to_csv(file, index=False, lineterminator="\n")


def write_table(path: Path, table: pd.DataFrame) -> None:
    """`print_table` to a file, whole or not at all."""
    with whole(path) as partial:
        print_table(table, partial)


def read_table(path: Path) -> pd.DataFrame:
    """What `write_table` wrote."""
    table = pd.read_csv(path, dtype=dict.fromkeys(_TEXT, str), keep_default_na=False, na_values="")
    return table.replace("^'", "", regex=True).rename(columns=lambda name: name.removeprefix("'"))


def named_columns(name: str, outputs: np.ndarray) -> dict[str, np.ndarray]:
    """A model's `outputs` (maps, …) as the column `name`, or as name_0, name_1, … by class."""
    if outputs.ndim == 1:
        return {name: outputs}
    return {f"{name}_{number}": column for number, column in enumerate(outputs.T)}


def read_columns(table: pd.DataFrame, name: str) -> np.ndarray:
    """The outputs that `named_columns` was given."""
    return (
        table[name].to_numpy() if name in table else table.filter(regex=rf"^{name}_\d+$").to_numpy()
    )
