"""Which maps come from one sky or simulation."""

from decimal import Decimal, InvalidOperation
from pathlib import Path

import numpy as np

from c3nn.errors import InputError
from c3nn.maps.readers.arrays import read_layout
from c3nn.maps.readers.paths import container, reading
from c3nn.maps.readers.text import number, read_rows


def read_groups(groups: int | Path | None, count: int, maps: Path) -> np.ndarray:
    """A label for each of the `count` maps at `maps`, from a file or in runs of `groups` maps."""
    if not isinstance(groups, Path):
        length = groups or 1
        if count % length:
            raise InputError(f"{maps}: its {count} maps cannot be split into groups of {length}")
        return np.array([str(index // length) for index in range(count)])
    path = groups.expanduser()
    labels = _array_labels(path) if container(path) == "npy" else _text_labels(path, count)
    if len(labels) != count:
        raise InputError(f"{path}: has {len(labels)} labels for the {count} maps of {maps}")
    return np.array([plain_label(label) for label in labels])


def _array_labels(path: Path) -> list[str]:
    with reading(path), path.open("rb") as stream:
        if read_layout(path, stream).dtype.hasobject:
            raise InputError(f"{path}: holds pickled objects, which are never loaded; save text")
        return np.load(path).astype(str).ravel().tolist()


def _text_labels(path: Path, count: int) -> list[str]:
    rows = [(r.line, [c for c in r.cells if c]) for r in read_rows(path) if not r.comment]
    if len(rows) == 1 and count > 1:
        cells = rows[0][1]
        return cells if len(cells) > 1 else cells[0].split()
    for line, cells in rows:
        # A label may have spaces, as in "box 7", unless it begins with a number or a file's name.
        words = cells[0].split()
        spaced = number(words[0]) is not None or container(Path(words[0]))
        if (width := max(len(cells), len(words) if spaced else 1)) > 1:
            raise InputError(f"{path}: line {line} has {width} columns; keep only the labels")
    labels = [cells[0] for _, cells in rows]
    return labels[_has_header(labels, count) :]


def _has_header(labels: list[str], count: int) -> bool:
    """A header is a word that occurs once, above numbered labels or just enough labels."""
    if len(labels) < 2 or labels[0] in labels[1:]:
        return False
    first, *rest = (any(character.isdigit() for character in label) for label in labels)
    return not first and (all(rest) or len(rest) == count)


def plain_label(label: str) -> str:
    """Spell 7, 007 and 7.000e+00 alike, so that both classes' labels match."""
    try:
        value = Decimal(label)
    except InvalidOperation:
        return label
    whole = value.is_finite() and value.adjusted() < 30 and value == value.to_integral_value()
    return str(int(value)) if whole else label
