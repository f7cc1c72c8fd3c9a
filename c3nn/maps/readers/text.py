"""Text tables as people and spreadsheets save them."""

import csv
from pathlib import Path
from typing import NamedTuple

import numpy as np

from c3nn.errors import InputError
from c3nn.maps.readers.paths import reading


class Row(NamedTuple):
    line: int
    cells: list[str]
    comment: bool


def read_rows(path: Path) -> list[Row]:
    """The lines that hold anything, split at tabs, semicolons or commas, whichever come first.

    A line with none of them is one cell, so that a label may have spaces in it.
    """
    with reading(path):
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        if "\0" in text:
            raise InputError(f"{path}: is not UTF-8 text; save it as such")
        rows = []
        for number, line in enumerate(text.splitlines(), 1):
            comment = line.lstrip(' \t"').startswith("#")
            line = line.lstrip(" #") if comment else line.partition(" #")[0]
            delimiter = next((mark for mark in "\t;" if mark in line.strip(" ")), ",")
            parsed = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            cells = [cell.strip() for cell in parsed]
            if any(cells):
                rows.append(Row(number, cells, comment))
    return rows


def number(cell: str) -> float | None:
    """The cell's value, if it has one. A comma left inside a cell is a decimal comma."""
    try:
        return float(cell.replace(",", ".").replace("−", "-").upper().replace("D", "E"))
    except ValueError:
        return None


def read_numbers(path: Path) -> tuple[list[str] | None, np.ndarray]:
    """A table's column names in lower case, if it has them, and its values (rows, columns)."""
    above: list[Row] = []
    lines, table = [], []
    for row in read_rows(path):
        words = [word for cell in row.cells for word in cell.split()]
        values = [number(word) for word in words]
        if row.comment or (not table and values[0] is None):
            above += [] if table else [row]
            continue
        if "" in row.cells[row.cells.index(next(filter(None, row.cells))) : len(words)]:
            raise InputError(f"{path}: line {row.line} has an empty cell")
        for word, value in zip(words, values, strict=True):
            if value is None or not np.isfinite(value):
                raise InputError(f"{path}: line {row.line}: {word!r} is not a finite number")
        lines.append(row.line)
        table.append(values)
        if len(values) != len(table[0]):
            raise InputError(
                f"{path}: line {row.line} has {len(values)} numbers, and line {lines[0]} has "
                f"{len(table[0])}"
            )
    if len(table) < 2 or len(table[0]) < 2:
        raise InputError(f"{path}: holds no table of at least two rows and two columns of numbers")
    return _names(above, len(table[0])), np.array(table)


def _names(above: list[Row], width: int) -> list[str] | None:
    """From the nearest line above the numbers that has a name for each column."""
    for row in reversed(above):
        cells = [cell.lower() for cell in row.cells]
        # pandas leaves the column of row numbers unnamed.
        for names in ([c for c in cells if c], cells, " ".join(cells).split()):
            if len(names) == width:
                return names
    return None
