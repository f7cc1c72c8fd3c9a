"""Training, validation and test sets that never share a sky."""

from collections.abc import Sequence

import numpy as np

from c3nn.errors import InputError
from c3nn.learn.settings import Split
from c3nn.seeds import stream

SPLITS = ("train", "validation", "test")
# The fewest groups of each class. An interval needs two.
FEWEST = {"train": 2, "validation": 1, "test": 2}
FOLDS, TEST_FOLD = 5, -1


def assign_splits(
    labels: np.ndarray,
    groups: np.ndarray,
    names: Sequence[str],
    split: Split,
    seed: int,
    *,
    test: bool = True,
) -> np.ndarray:
    """Each map's split. A group goes whole to one side, in all classes alike.

    Each kind of group, by the classes that it holds, is shared out in proportion. `names` are the
    classes', for the error if one has too few groups.
    """
    distinct, member = np.unique(groups, return_inverse=True)
    holds = np.zeros((len(distinct), len(names)), bool)
    holds[member, labels] = True
    fewest = FEWEST if test else {**FEWEST, "test": 0}
    held_out = split.test / len(distinct) if isinstance(split.test, int) else split.test
    fractions = {"test": held_out * test, "validation": split.validation * (1 - held_out * test)}

    sides = np.full(len(distinct), "train", dtype=object)
    shuffled = stream(seed, "split").permutation(len(distinct))
    kinds = np.unique(holds, axis=0)[::-1]
    for kind in sorted(kinds, key=sum, reverse=True):  # shared groups first: they serve many
        left = alike = shuffled[(holds[shuffled] == kind).all(axis=1)]
        for side, fraction in fractions.items():
            lacking = fewest[side] - holds[sides == side][:, kind].sum(axis=0).min()
            taken, left = np.split(left, [max(round(fraction * len(alike)), lacking)])
            sides[taken] = side

    for label, name in enumerate(names):
        counts = {side: int(holds[sides == side, label].sum()) for side in SPLITS}
        if any(counts[side] < fewest[side] for side in SPLITS):
            raise InputError(
                f"{name}: too few maps or groups. Its {sum(counts.values())} groups split as "
                f"{_listed(counts)}, and the least that will do is {_listed(fewest)}"
            )
    return sides[member].astype(str)


def assign_folds(labels: np.ndarray, groups: np.ndarray, seed: int) -> np.ndarray:
    """Each map's fold, from 0. A group goes whole to the fold that has the fewest of its classes.

    >>> np.bincount(assign_folds(np.arange(60) % 2, np.arange(60) // 4, seed=0)).tolist()
    [12, 12, 12, 12, 12]
    """
    distinct, member = np.unique(groups, return_inverse=True)
    maps = np.zeros((len(distinct), labels.max() + 1), int)
    np.add.at(maps, (member, labels), 1)
    held = np.zeros((min(FOLDS, int((maps > 0).sum(axis=0).min())), maps.shape[1]), int)
    folds = np.empty(len(distinct), int)
    shuffled = stream(seed, "folds").permutation(len(distinct))
    for group in sorted(shuffled, key=lambda group: -np.count_nonzero(maps[group])):
        folds[group] = (held @ (maps[group] > 0)).argmin()
        held[folds[group]] += maps[group]
    return folds[member]


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {side}" for side, count in counts.items())
