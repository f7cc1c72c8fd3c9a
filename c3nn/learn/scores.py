"""Scores in which both classes count equally, and intervals that resample whole groups."""

from collections.abc import Iterator

import numpy as np
from scipy.special import stdtrit

from c3nn.seeds import stream

CONFIDENCE = 0.95


def balance(labels: np.ndarray, counts: np.ndarray | None = None) -> np.ndarray:
    """Weights that add up to ½ in each class, for maps that occur `counts` times."""
    counts = np.ones(len(labels)) if counts is None else counts
    return counts / (2 * np.bincount(labels, counts, minlength=2)[labels])


def hits(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Whether each prediction is right; `logits` are (..., maps)."""
    return (logits > 0) == labels


def accuracy(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The mean of the two classes' hit rates: ½ is chance however unequal the classes are."""
    right = hits(logits, labels)
    return (right[..., labels == 0].mean(axis=-1) + right[..., labels == 1].mean(axis=-1)) / 2


def cross_entropy(logits: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    """The weighted sum of −y log ŷ − (1 − y) log(1 − ŷ)."""
    return float((weights * np.logaddexp(0, np.where(labels, -logits, logits))).sum())


def resampled_weights(
    labels: np.ndarray, groups: np.ndarray, resamples: int, seed: int
) -> Iterator[np.ndarray]:
    """`balance` for each of `resamples` draws of whole groups, with replacement."""
    distinct, member = np.unique(groups, return_inverse=True)
    rng = stream(seed, "resample")
    while resamples:
        drawn = np.bincount(
            rng.integers(len(distinct), size=len(distinct)), minlength=len(distinct)
        )
        if np.bincount(labels, drawn[member], minlength=2).all():
            resamples -= 1
            yield balance(labels, drawn[member])


def margin(
    values: np.ndarray, labels: np.ndarray, groups: np.ndarray, resamples: int, seed: int
) -> np.ndarray:
    """Half the width of the 95% interval on the balanced mean of `values`, (..., maps).

    The scatter over resampled groups is widened by Student's t, as few groups demand. The margin
    is never below 3 / maps, the bound on a rate of events that were not seen, and a class with a
    single group gives the uninformative 1.
    """
    count = min(len(np.unique(groups[labels == label])) for label in (0, 1))
    if count < 2:
        return np.ones(values.shape[:-1])
    values = values.astype(float)
    draws = resampled_weights(labels, groups, resamples, seed)
    scatter = np.std([(values * weights).sum(axis=-1) for weights in draws], axis=0, ddof=1)
    widening = stdtrit(count - 1, (1 + CONFIDENCE) / 2) * np.sqrt(count / (count - 1))
    return np.maximum(widening * scatter, 3 / len(labels))
