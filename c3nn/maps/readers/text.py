"""Text tables as people and spreadsheets save them."""

import csv
import re
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from c3nn.errors import InputError
from c3nn.maps.readers.paths import reading

# A spreadsheet's #N/A or #DIV/0! is a faulty cell, not a comment.
_COMMENT = re.compile(r'[\s"]*#(?!N/A|[A-Z/0]+[!?])')


class Row(NamedTuple):
    line: int
    cells: list[str]
    comment: bool

    @property
    def words(self) -> list[str]:
        return [word for cell in self.cells for word in cell.split()]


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
            comment = bool(_COMMENT.match(line))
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


def heading(path: Path) -> list[str]:
    """The lines above a table's numbers."""
    rows = takewhile(lambda row: not _is_data(row), read_rows(path))
    return [" ".join(row.words).lower() for row in rows]


def read_numbers(path: Path) -> tuple[list[str] | None, np.ndarray]:
    """A table's column names in lower case, if it has them, and its values (rows, columns)."""
    rows = read_rows(path)
    start = next((i for i, row in enumerate(rows) if _is_data(row)), len(rows))
    body = [row for row in rows[start:] if not row.comment]
    table = [_values(path, row) for row in body]
    for row, values in zip(body, table, strict=True):
        if len(values) != len(table[0]):
            raise InputError(
                f"{path}: line {row.line} has {len(values)} numbers, and line {body[0].line} has "
                f"{len(table[0])}"
            )
    if len(table) < 2 or len(table[0]) < 2:
        raise InputError(f"{path}: holds no table of at least two rows and two columns of numbers")
    check_separators(path, body)
    names = _names(rows[:start], len(table[0]))
    if names is None and _counts_up(body[0].cells):
        raise InputError(
            f"{path}: is ambiguous; line {body[0].line} could be values or pandas' column numbers, "
            "so give the columns names"
        )
    return names, np.array(table)


def check_separators(path: Path, rows: list[Row]) -> None:
    """Refuse numbers in which a comma may be a decimal one or may mark thousands."""
    commas, points = ([r.line for r in rows if mark in "".join(r.cells)] for mark in ",.")
    if commas and points:
        raise InputError(
            f"{path}: is ambiguous; line {commas[0]} has a comma in a number and line {points[0]} "
            "a point, so remove the thousands separators"
        )


def _is_data(row: Row) -> bool:
    """Whether a line is data, if only with a faulty first cell, and not a title or a header."""
    first, *rest = row.words
    # Columns may be named by their numbers, as in "z 1 2" or pandas' own ",0,1".
    if row.comment or (not row.cells[0] and _counts_up(row.cells[1:])):
        return False
    fractional = not all(word.isdigit() for word in rest)
    return number(first) is not None or (fractional and None not in map(number, rest))


def _counts_up(cells: list[str]) -> bool:
    return len(cells) > 1 and cells == [str(count) for count in range(len(cells))]


def _values(path: Path, row: Row) -> list[float]:
    filled = [at for at, cell in enumerate(row.cells) if cell]
    if len(filled) <= filled[-1] - filled[0]:
        raise InputError(f"{path}: line {row.line} has an empty cell")
    values = []
    for word in row.words:
        if (value := number(word)) is None or not np.isfinite(value):
            raise InputError(f"{path}: line {row.line}: {word!r} is not a finite number")
        values.append(value)
    return values


def _names(above: list[Row], width: int) -> list[str] | None:
    """From the nearest line above the numbers that has a name for each column."""
    for row in reversed(above):
        cells = [cell.lower() for cell in row.cells]
        # pandas leaves the column of row numbers unnamed.
        for names in ([c for c in cells if c], cells, " ".join(cells).split()):
            if len(names) == width:
                return names
    return None
