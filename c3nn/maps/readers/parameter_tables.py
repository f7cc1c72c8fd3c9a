"""Tables of parameters, with a row for each map or for each group."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from c3nn.errors import InputError
from c3nn.maps.mapset import MapSet
from c3nn.maps.parameters import ParameterTable
from c3nn.maps.readers.groups import plain_label
from c3nn.maps.readers.paths import natural
from c3nn.maps.readers.text import Row, check_separators, number, read_rows

# Columns that name or count the rows. pandas leaves its index unnamed.
_LABEL = r"(?i)|unnamed: 0|(sim(ulation)?|run|group|map|file)?[ _]?(id|index|name|number|label|)"
_SEED = r"(?i)(\w+[ _])?seeds?"


def read_parameters(
    path: Path | str, maps: MapSet, columns: Sequence[str] | None = None
) -> ParameterTable:
    """Each of the `maps`' parameters, from a text table with a row for each map or each group.

    Columns that name the rows or give their seeds are left out, unless `columns` lists them. Rows
    go to groups by such a column if it holds their labels, and else in the order of the labels.

    >>> file = getfixture("tmp_path") / "params.txt"
    >>> _ = file.write_text("#Name Omega_m\\nLH_0 0.3\\nLH_1 0.1\\nLH_2 0.4\\nLH_3 0.2\\n")
    >>> table = read_parameters(file, MapSet("", np.zeros((8, 1, 4, 4)), np.arange(8) // 2))
    >>> table.names, table.values[:3, 0].tolist()
    (['Omega_m'], [0.3, 0.3, 0.1])
    """
    path = Path(path).expanduser()
    names, rows = _read(path)
    labels = [n for n, name in enumerate(names) if re.fullmatch(_LABEL, name)]
    if unknown := [name for name in columns or () if name not in names]:
        raise InputError(f"{path}: has no column {unknown[0]!r}, only {', '.join(names)}")
    chosen = [names.index(name) for name in columns or ()] or [
        n for n, name in enumerate(names) if n not in labels and not re.fullmatch(_SEED, name)
    ]
    values = np.array([[_value(path, row, names[n], row.cells[n]) for n in chosen] for row in rows])
    check_separators(path, [row._replace(cells=[row.cells[n] for n in chosen]) for row in rows])
    keys = {names[n]: [plain_label(row.cells[n]) for row in rows] for n in labels}
    order = _row_of_each_map(path, len(rows), keys, maps.groups.astype(str).tolist())
    return ParameterTable([names[n] for n in chosen], values[order], str(path))


def _read(path: Path) -> tuple[list[str], list[Row]]:
    """The names, which are p1, p2, … where there is no header, and rows of as many cells."""
    rows = read_rows(path)
    start = next((n for n, row in enumerate(rows) if _holds_values(row)), None)
    if start is None:
        raise InputError(f"{path}: holds no rows of numbers")
    if all(len(row.cells) == 1 for row in rows[start:] if not row.comment):
        rows = [row._replace(cells=row.words) for row in rows]
    body = [row for row in rows[start:] if not row.comment]
    width = len(body[0].cells)
    for row in body:
        if len(row.cells) != width:
            raise InputError(
                f"{path}: line {row.line} has {len(row.cells)} cells, and line {body[0].line} has "
                f"{width}"
            )
    names = _names(path, rows[:start], width)
    filled = [n for n in range(width) if any(row.cells[n] for row in body) or names[n]]
    return [names[n] for n in filled], [
        row._replace(cells=[row.cells[n] for n in filled]) for row in body
    ]


def _names(path: Path, above: list[Row], width: int) -> list[str]:
    """From the line `above` the values that has a name for each column. Titles may come first."""
    plain = [row for row in above if not row.comment]
    for row in plain[:-1]:
        if len(row.cells) == width and row.cells[-1]:
            raise InputError(
                f"{path}: line {plain[-1].line} is below the names, and is not numbers"
            )
    fitting = [each for row in above for each in (row.words, row.cells) if len(each) == width]
    if plain and not fitting:
        raise InputError(f"{path}: line {plain[-1].line} does not name each of {width} columns")
    return fitting[-1] if fitting else [f"p{n + 1}" for n in range(width)]


def _holds_values(row: Row) -> bool:
    """A header may have whole numbers in it, as pandas' own ",0,1" and "sigma 8" do."""
    numbers = [word for word in row.words if number(word) is not None]
    counts = [str(count) for count in range(len(row.words))]
    if row.comment or (row.words == counts and row.cells[:2] != ["0", "1"]):
        return False
    whole = all(word.isdigit() for word in numbers)
    return len(numbers) >= max(len(row.words) - 1, 2) or len(numbers) == len(row.words) or not whole


def _value(path: Path, row: Row, name: str, cell: str) -> float:
    if (value := number(cell)) is None or not np.isfinite(value):
        raise InputError(
            f"{path}: line {row.line}: {name!r} is {repr(cell) if cell else 'empty'}, which is not "
            "a number; mend it, or choose the parameters with --columns"
        )
    return value


def _row_of_each_map(
    path: Path, count: int, keys: dict[str, list[str]], groups: list[str]
) -> list[int]:
    distinct = [*dict.fromkeys(groups)]
    named = [name for name, key in keys.items() if sorted(key) == sorted(distinct)]
    if named:
        order, counted = keys[named[0]], distinct == [*map(str, range(len(distinct)))]
        # Maps and rows may have been shuffled together, and have kept their old numbers.
        if counted and order != distinct and named[0].lower() != "group":
            raise InputError(
                f"{path}: is ambiguous, since its rows are not in the order of their numbers; name "
                "that column `group` if the numbers are the maps', and else remove it"
            )
    elif count == len(groups):
        return [*range(count)]
    elif count == len(distinct):
        order = sorted(distinct, key=lambda label: natural(Path(label)))
        if order != distinct and not all(label.isdigit() for label in distinct):
            raise InputError(
                f"{path}: is ambiguous, since the maps' groups are not in the order of their "
                "labels; add a column `group` with the labels"
            )
    else:
        runs = len(groups) == len(distinct) and len(groups) % count == 0
        hint = f"; if each row is for consecutive maps, pass --groups {len(groups) // count}"
        raise InputError(
            f"{path}: has {count} rows, and needs one for each of the {len(groups)} maps"
            + f" or of their {len(distinct)} groups" * (len(distinct) < len(groups))
            + hint * runs
        )
    row_of = {label: row for row, label in enumerate(order)}
    return [row_of[label] for label in groups]
