"""Whether a new map is like the training maps. If not, a model's answer means nothing."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from c3nn.learn.ladder.features import Block

FAMILIES = {
    Block(0, "means"): "mean",
    Block(0, "repeats"): "share of repeated values",
    Block(2, "single"): "variance",
    Block(2, "spectrum"): "power spectrum",
    Block(3, "single"): "skewness",
    Block(4, "single"): "kurtosis",
}
LEAST_SPREAD = 0.01  # features are pure numbers, and a change below this changes no answer
USUAL = 3.0  # standard deviations that never count as far
TAIL_INDEX = 6  # beyond the furthest training map, p falls as this power of the distance


@dataclass(frozen=True)
class Typicality:
    """A map's distance from a class is its largest |feature − mean| / spread.

    Each family of features has its spread widened so that 1 in 100 training maps is beyond 1.
    """

    columns: np.ndarray  # (features,) of the ladder's
    families: np.ndarray  # (features,) indices into `FAMILIES`
    means: np.ndarray  # (classes, features)
    spreads: np.ndarray  # (classes, features)
    distances: np.ndarray  # of the training maps from their nearest class, rising
    limit: np.ndarray  # (1,) the distance beyond which a map is unlike them all

    @classmethod
    def of_maps(
        cls, values: np.ndarray, blocks: dict[Block, slice], labels: np.ndarray, groups: int
    ) -> Self:
        """For training maps with these `values` of the ladder's features, from so many `groups`."""
        family = np.full(values.shape[1], -1)
        for number, block in enumerate(FAMILIES):
            family[blocks.get(block, slice(0))] = number
        (columns,) = np.nonzero(family >= 0)
        classes = [values[:, columns][labels == label] for label in np.unique(labels)]
        means = np.array([each.mean(axis=0) for each in classes])
        spreads = np.array([each.std(axis=0) for each in classes]).clip(min=LEAST_SPREAD)
        for own, mean, spread in zip(classes, means, spreads, strict=True):
            for members in family[columns] == np.unique(family[columns])[:, None]:
                largest = abs((own - mean) / spread)[:, members].max(axis=1)
                spread[members] *= max(np.quantile(largest, 0.99), USUAL)
        blank = cls(columns, family[columns], means, spreads, np.zeros(0), np.zeros(0))
        distances = np.sort(blank._offsets(values).max(axis=1))
        # The fewer the groups, the further a new one may fall from all that were seen.
        limit = (1.4 + 15 / groups) * distances[-1:].clip(min=1)
        return replace(blank, distances=distances, limit=limit)

    def judge(self, values: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """Each map's p-value, and what is off in it: nothing, unless it is unlike all the maps.

        p is the share of training maps that are at least as far from their nearest class.
        """
        offsets, names = self._offsets(values), np.array([*FAMILIES.values()])
        distances, count = offsets.max(axis=1), len(self.distances)
        further = count - self.distances.searchsorted(distances)
        beyond = np.maximum(distances / max(self.distances[-1], 1e-9), 1) ** -TAIL_INDEX
        off = [", ".join(names[np.unique(self.families[row > self.limit])]) for row in offsets]
        return (further + 1) / (count + 1) * beyond, off

    def _offsets(self, values: np.ndarray) -> np.ndarray:
        """(maps, features), from each map's nearest class."""
        offsets = abs(values[:, None, self.columns] - self.means) / self.spreads
        return offsets[np.arange(len(values)), offsets.max(axis=2).argmin(axis=1)]
