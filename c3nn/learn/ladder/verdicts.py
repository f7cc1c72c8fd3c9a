"""What each order adds to the step below it, on maps that neither was fitted to."""

from typing import Any

import numpy as np

from c3nn.learn.intervals import Bootstrap
from c3nn.learn.likelihood import balance, likelihood_of_classes
from c3nn.learn.sample import Sample
from c3nn.learn.settings import Settings
from c3nn.learn.splits import TEST_FOLD

FALSE_ALARMS = 0.05  # the chance that a fit names any order that is empty
BY_ACCURACY = 0.2  # the share of those odds that the test of the accuracy takes
# Folds are judged by fits to each other, so their errors are correlated and their mean varies more.
CROSS_VALIDATION_INFLATION = 1.5
LEAST_GAIN = 1e-3  # nats a map: less is within the ladder's own approximations
MOST_LOSS = 7.0  # nats, so that no single map decides


def judge(
    sample: Sample, outputs: np.ndarray, folds: np.ndarray, settings: Settings, tests: int = 1
) -> list[dict[str, Any]]:
    """summary.json's `orders`, from each step's `outputs` for maps that it was not fitted to.

    Accuracy saturates, so an order adds if it lowers the loss, in a paired test over groups.
    Over few groups the loss scatters widely, so a clear rise in accuracy counts too. The odds of a
    false alarm are shared among so many `tests` of this kind.
    """
    split, rows = TEST_FOLD in folds, tested(folds)
    likelihood, targets, labels = sample.likelihood, sample.targets[rows], sample.labels[rows]
    inflation = 1 if split else CROSS_VALIDATION_INFLATION
    bootstrap = Bootstrap(labels, sample.groups[rows], settings, inflation)

    outputs = np.concatenate([np.zeros_like(outputs[:1]), outputs])[:, rows]  # step 0 is chance
    hits, losses = likelihood.scores(outputs, targets), likelihood.losses(outputs, targets)
    hits[0], accuracy = likelihood.chance, likelihood.score(outputs, targets)
    saved = -np.diff(losses.clip(max=MOST_LOSS), axis=0)
    nats = (saved * balance(labels)).sum(axis=1)
    odds = FALSE_ALARMS / len(saved) / tests
    clear = bootstrap.is_positive(saved, (1 - BY_ACCURACY) * odds)
    clear |= bootstrap.is_positive(np.diff(hits, axis=0), BY_ACCURACY * odds)
    columns = {
        "order": np.arange(1, len(outputs)),
        "accuracy": accuracy[1:],
        "interval": bootstrap.intervals(accuracy[1:], hits[1:], (0, 1)),
        "gain": np.diff(accuracy),
        "gain_interval": bootstrap.intervals(np.diff(accuracy), np.diff(hits, axis=0), (-1, 1)),
        "nats": nats,
        "nats_interval": bootstrap.intervals(nats, saved, (-MOST_LOSS, MOST_LOSS)),
        "adds": clear & (nats > LEAST_GAIN),
    }
    return [{name: each[n].tolist() for name, each in columns.items()} for n in range(len(saved))]


def tested(folds: np.ndarray) -> np.ndarray:
    """The rows on which the steps are judged: the test maps, or else all."""
    return np.flatnonzero(folds == TEST_FOLD) if TEST_FOLD in folds else np.arange(len(folds))


def confusion(sample: Sample, outputs: np.ndarray, folds: np.ndarray) -> list[list[int]]:
    """How many tested maps of each class (a row) the `outputs` take for each class (a column)."""
    rows, count = tested(folds), len(sample.classes)
    taken = likelihood_of_classes(count).predictions(outputs[rows])
    return (
        np.bincount(sample.labels[rows] * count + taken, minlength=count**2)
        .reshape(count, -1)
        .tolist()
    )
