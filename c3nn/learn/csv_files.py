"""CSV files in which users' text stays text."""

from pathlib import Path
from typing import TextIO

import pandas as pd

from c3nn.files import whole

# A spreadsheet would run text that starts with one of these, unless a quote comes first.
_FORMULA = r"^(?=[=+\-@\t\r'])"
# Columns that hold users' text, in which "007" is not 7 and "NA" is not missing.
_TEXT = ("class", "group", "name", "title", "experiment", "source")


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
