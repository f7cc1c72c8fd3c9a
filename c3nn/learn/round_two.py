"""What the regularization path says: its accuracies, activations, and how sure they are."""

from typing import Any

import numpy as np
import pandas as pd
import torch

from c3nn.core.model import mean_and_scale, standardize
from c3nn.learn.data import Data
from c3nn.learn.path import Head, Lasso
from c3nn.learn.predictor import Predictor
from c3nn.learn.results import columns
from c3nn.learn.scores import accuracy, hits, margin, resampled_weights
from c3nn.learn.settings import Architecture, Settings
from c3nn.learn.splits import SPLITS


class RoundTwo:
    """The path for `moments` (maps, filters × order), which sees the training maps alone."""

    def __init__(
        self, data: Data, moments: np.ndarray, model: Architecture, settings: Settings
    ) -> None:
        self.data, self.model, self.settings = data, model, settings
        self.mean, self.scale = mean_and_scale(torch.tensor(moments[data.train]))
        self.features = standardize(torch.tensor(moments), self.mean, self.scale).numpy()
        self.lasso = Lasso(self.features[data.train], data.labels[data.train])
        self.heads = list(self.lasso.path())
        self.splits = [split for split in SPLITS if split in data.splits]

    def predictor(self, weights: np.ndarray, classes: list[Any]) -> Predictor:
        """The model at the path's end."""
        return Predictor(
            classes=classes,
            model=self.model,
            map_shape=list(self.data.map_shape),
            pixel_arcmin=self.data.classes[0].pixel_arcmin,
            weights=weights,
            mean=self.mean.numpy(),
            scale=self.scale.numpy(),
            coefficients=self.heads[-1].coefficients,
            intercept=self.heads[-1].intercept,
        )

    def table(self) -> pd.DataFrame:
        """A row for each λ: the head and its accuracies."""
        names = ["lambda", "intercept", *columns(self.model.filters, self.model.order)]
        rows = [[head.penalty, head.intercept, *head.coefficients] for head in self.heads]
        scores = {f"{s}_accuracy": accuracy(*self._logits(self.heads, s)) for s in self.splits}
        return pd.DataFrame(rows, columns=names).assign(**scores)

    def totals(self) -> dict[str, Any]:
        """The accuracies at the path's end, and their intervals."""
        scores = {split: self._accuracies(self.heads[-1:], split)[0] for split in self.splits}
        intervals = {f"{split}_interval": scores[split][1] for split in self.splits[1:]}
        return {"accuracy": {split: scores[split][0] for split in self.splits}, **intervals}

    def activations(self) -> list[dict[str, Any]]:
        """Each activation, with the accuracy gained from it to the next or to the path's end."""
        heads = [head for head in self.heads if head.activates is not None]
        entries = [self._name(head.activates or 0) | {"lambda": head.penalty} for head in heads]
        for split in self.splits[1:]:
            logits, labels = self._logits([*heads, self.heads[-1]], split)
            gains = np.diff(accuracy(logits, labels))
            margins = self._margin(np.diff(hits(logits, labels).astype(int), axis=0), split)
            for entry, gain, width in zip(entries, gains, margins, strict=True):
                possible = (-0.5, 0.5) if entry is entries[0] else (-1, 1)  # the first is from ½
                entry[f"{split}_gain"] = float(gain)
                entry[f"{split}_gain_interval"] = _interval(gain, width, possible)
        return entries

    def moments(self) -> list[dict[str, Any]]:
        """Each moment's statistics, its odds of activating first or second, and its power alone."""
        lasso, settings = self.lasso, self.settings
        indices = range(self.features.shape[1])
        places = np.zeros((len(indices), 2))
        groups = self.data.groups[self.data.train]
        for weights in resampled_weights(lasso.labels, groups, settings.resamples, settings.seed):
            leaders = Lasso(lasso.features, lasso.labels, weights).activations(2)
            places[leaders, range(len(leaders))] += 1
        alone = [lasso.solve(lasso.last_penalty, [index]) for index in indices]
        return [
            self._name(index)
            | {"mean": float(self.mean[index]), "scale": float(self.scale[index])}
            | dict(zip(("first", "second"), places[index] / settings.resamples, strict=True))
            | {"test_accuracy_alone": score, "test_interval_alone": interval}
            for index, (score, interval) in enumerate(self._accuracies(alone, "test"))
        ]

    def _name(self, index: int) -> dict[str, Any]:
        return {"filter": index // self.model.order + 1, "order": index % self.model.order + 1}

    def _logits(self, heads: list[Head], split: str) -> tuple[np.ndarray, np.ndarray]:
        rows = self.data.splits == split
        features = self.features[rows]
        return np.stack([head.logits(features) for head in heads]), self.data.labels[rows]

    def _accuracies(self, heads: list[Head], split: str) -> list[tuple[float, list[float]]]:
        logits, labels = self._logits(heads, split)
        pairs = zip(
            accuracy(logits, labels), self._margin(hits(logits, labels), split), strict=True
        )
        return [(float(score), _interval(score, width, (0, 1))) for score, width in pairs]

    def _margin(self, values: np.ndarray, split: str) -> np.ndarray:
        data, settings, rows = self.data, self.settings, self.data.splits == split
        return margin(
            values, data.labels[rows], data.groups[rows], settings.resamples, settings.seed
        )


def _interval(value: float, width: float, possible: tuple[float, float]) -> list[float]:
    return np.clip([value - width, value + width], *possible).tolist()
