"""What the regularization path says: its accuracies, activations, and how sure they are."""

from typing import Any

import numpy as np
import pandas as pd

from c3nn.learn.intervals import Bootstrap
from c3nn.learn.moment_names import columns
from c3nn.learn.path import Lasso, Solution, lengths
from c3nn.learn.sample import Sample
from c3nn.learn.settings import Architecture, Settings
from c3nn.learn.splits import SPLITS


class RoundTwo:
    """The path for `moments` (maps, filters × order), which sees the training maps alone."""

    def __init__(
        self, sample: Sample, moments: np.ndarray, model: Architecture, settings: Settings
    ) -> None:
        self.sample, self.model, self.settings = sample, model, settings
        self.lasso = Lasso.on_rows(sample, moments[sample.train], sample.train)
        self.path = list(self.lasso.path())
        self.head = self.path[-1].head
        self.features = self.head.features(moments)
        self.splits = [split for split in SPLITS if split in sample.splits]

    def table(self) -> pd.DataFrame:
        """A row for each λ: the head and its accuracies. Of many classes' heads, the lengths."""
        names = ["lambda", "intercept", *columns(self.model.filters, self.model.order)]
        heads = [np.concatenate([[at.head.intercept], at.head.coefficients]) for at in self.path]
        rows = [
            [at.penalty, *(head if head.ndim == 1 else lengths(head))]
            for at, head in zip(self.path, heads, strict=True)
        ]
        scores = {f"{split}_accuracy": self._scores(self.path, split)[0] for split in self.splits}
        return pd.DataFrame(rows, columns=names).assign(**scores)

    def totals(self) -> dict[str, Any]:
        """The accuracies at the path's end, and their intervals."""
        totals: dict[str, Any] = {"accuracy": {}}
        for split in self.splits:
            (score,), (by_map,) = self._scores(self.path[-1:], split)
            totals["accuracy"][split] = float(score)
            if split != "train":
                interval = self._bootstrap(split).intervals(score, by_map, (0, 1))
                totals[f"{split}_interval"] = interval.tolist()
        return totals

    def activations(self) -> list[dict[str, Any]]:
        """Each activation, with the accuracy gained from it to the next or to the path's end."""
        points = [at for at in self.path if at.activates is not None]
        entries = [self._name(at.activates or 0) | {"lambda": at.penalty} for at in points]
        chance = self.sample.likelihood.chance
        for split in self.splits[1:]:
            scores, by_map = self._scores([*points, self.path[-1]], split)
            gains = np.diff(scores)
            intervals = self._bootstrap(split).intervals(gains, np.diff(by_map, axis=0), (-1, 1))
            intervals[:1] = intervals[:1].clip(-chance, 1 - chance)  # the first gain is on chance
            for entry, gain, interval in zip(entries, gains, intervals.tolist(), strict=True):
                entry |= {f"{split}_gain": float(gain), f"{split}_gain_interval": interval}
        return entries

    def moments(self) -> list[dict[str, Any]]:
        """Each moment's statistics, its odds of activating first or second, and its power alone."""
        lasso, indices = self.lasso, range(self.features.shape[1])
        places = np.zeros((len(indices), 2))
        for weights in self._bootstrap("train").weights():
            leaders = lasso.reweighted(weights).activations(2)
            places[leaders, range(len(leaders))] += 1
        places /= self.settings.resamples
        alone = [lasso.solve(lasso.last_penalty, [index]) for index in indices]
        scores, by_map = self._scores(alone, "test")
        intervals = self._bootstrap("test").intervals(scores, by_map, (0, 1)).tolist()
        return [
            self._name(index)
            | {"mean": self.head.mean[index], "scale": self.head.scale[index]}
            | {"first": places[index, 0], "second": places[index, 1]}
            | {"test_accuracy_alone": scores[index], "test_interval_alone": intervals[index]}
            for index in indices
        ]

    def _name(self, index: int) -> dict[str, Any]:
        return {"filter": index // self.model.order + 1, "order": index % self.model.order + 1}

    def _scores(self, points: list[Solution], split: str) -> tuple[np.ndarray, np.ndarray]:
        """Each point's score on a split, (points,), and on each of its maps, (points, maps)."""
        likelihood, rows = self.sample.likelihood, self.sample.splits == split
        features, targets = self.features[rows], self.sample.targets[rows]
        outputs = np.stack([at.head.linear(features) for at in points])
        return likelihood.score(outputs, targets), likelihood.scores(outputs, targets)

    def _bootstrap(self, split: str) -> Bootstrap:
        rows = self.sample.splits == split
        return Bootstrap(self.sample.labels[rows], self.sample.groups[rows], self.settings)
