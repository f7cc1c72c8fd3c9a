"""How sure a result is: the one way in which c3nn makes an interval."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from c3nn.learn.likelihood import balance
from c3nn.learn.settings import Settings
from c3nn.seeds import stream

TAIL = 0.025  # on each side of a 95% interval


@dataclass(frozen=True)
class Bootstrap:
    """Draws of whole groups, with replacement, from the maps that have these `labels` and `groups`.

    `settings` gives the number of `resamples`, and their `seed`. The variance is multiplied by
    `inflation`, where the groups' values depend on each other.

    >>> bootstrap = Bootstrap(np.arange(100) % 2, np.arange(100) // 2, Settings())
    >>> bootstrap.intervals(np.array(1.0), np.ones(100), possible=(0, 1)).tolist()
    [0.97, 1.0]
    """

    labels: np.ndarray
    groups: np.ndarray
    settings: Settings
    inflation: float = 1.0

    def weights(self) -> Iterator[np.ndarray]:
        """The maps' balanced weights in each draw. A draw that lacks a class is made again."""
        distinct, member = np.unique(self.groups, return_inverse=True)
        rng, left = stream(self.settings.seed, "resample"), self.settings.resamples
        while left:
            drawn = rng.integers(len(distinct), size=len(distinct))
            counts = np.bincount(drawn, minlength=len(distinct))[member]
            if np.bincount(self.labels, counts).all():
                left -= 1
                yield balance(self.labels, counts)

    def margin(self, values: np.ndarray, tail: float = TAIL) -> np.ndarray:
        """How far chance moves the balanced mean of `values` (..., maps) one way, with odds `tail`.

        The scatter over the draws is widened by Student's t, as few groups demand. The margin is
        never below 3 / maps, the bound on a rate of events that were not seen, and a class with a
        single group gives the uninformative 1.
        """
        count = min(len(set(self.groups[self.labels == each])) for each in set(self.labels))
        if count < 2:
            return np.ones(values.shape[:-1])
        means = [(values * weights).sum(axis=-1) for weights in self.weights()]
        widening = stdtrit(count - 1, 1 - tail) * np.sqrt(self.inflation * count / (count - 1))
        return np.maximum(widening * np.std(means, axis=0, ddof=1), 3 / len(self.labels))

    def is_positive(self, values: np.ndarray, tail: float = TAIL) -> np.ndarray:
        """Whether the balanced mean of `values` is above its `margin`."""
        return (values * balance(self.labels)).sum(axis=-1) > self.margin(values, tail)

    def intervals(
        self, means: np.ndarray, values: np.ndarray, possible: tuple[float, float]
    ) -> np.ndarray:
        """The `means` of `values` ± their `margin`, kept within what is `possible`: (..., 2)."""
        margin = self.margin(values)
        return np.stack([means - margin, means + margin], axis=-1).clip(*possible)
