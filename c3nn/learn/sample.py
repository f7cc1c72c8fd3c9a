"""All that is learned from, checked and built once."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from itertools import chain
from math import prod
from typing import Self

import numpy as np
import torch
from torch import Tensor

from c3nn.errors import InputError
from c3nn.learn.likelihood import Likelihood, balance, likelihood_of_classes
from c3nn.learn.settings import Settings
from c3nn.learn.splits import assign_splits
from c3nn.learn.streaming import Measure, Piece, cut_pieces, load_ahead, measure_pieces
from c3nn.limits import check_fit, check_map, check_model
from c3nn.maps.conditioning import Conditioning, are_periodic, rounding_variance
from c3nn.maps.mapset import MapSet
from c3nn.maps.masks import comparable, each_map
from c3nn.maps.related import merged_groups, related_groups
from c3nn.seeds import stream

TYPICAL_MAPS, TYPICAL_PIXELS = 256, 2**22  # enough to learn what the maps are like


class Sample:
    """Maps, targets, groups, splits and window. The maps stream from wherever they are.

    A *row* is an index into the maps of all classes, one class after another.

    Args:
        classes: The maps. They are refused unless they can be given one window, and split.
        settings: Its `split` and `seed` share out the groups, and its filter must fit the maps.
        test: Whether to hold out test maps.

    Attributes:
        labels, positions: Each row's class, and its index in that class.
        targets: What is to be predicted of each row, as `likelihood` takes it.
        groups, splits: Each row's group, and "train", "validation" or "test".
        rows, train, validation, test: All rows, and those of each split.
        related: How many maps changed their group, since they share pixels with another's.
        typical_rows: A few training rows, from which the next two are found.
        rounding: The variance that storage has added to each channel.
        conditioning: What is done to the maps as they are read.

    >>> maps = np.random.default_rng(0).normal(size=(2, 20, 1, 8, 8))
    >>> sample = Sample([MapSet("", each, np.arange(20)) for each in maps], Settings())
    >>> sample.measure(lambda maps: maps.mean(dim=(2, 3)), sample.test).shape
    torch.Size([8, 1])
    """

    def __init__(self, classes: Sequence[MapSet], settings: Settings, test: bool = True) -> None:
        self.likelihood = self._likelihood(classes)
        check_map(classes[0].label, classes[0].maps.shape[1:])
        self.classes, self.window = comparable(*classes)
        if settings.trainer:
            model = settings.model
            check_model(
                filters=model.filters,
                size=settings.largest_size,
                order=model.order,
                dimensions=self.window.dimensions,
            )
            check_fit(settings.largest_size, self.window.shape[1:], settings.model.padding)
        counts = [len(each.groups) for each in classes]
        self.targets = self.labels = np.repeat(np.arange(len(classes)), counts)
        self.positions = np.concatenate([np.arange(count) for count in counts])
        self.groups = np.concatenate([each.groups for each in classes]).astype(str)
        self.rows = np.arange(len(self.labels))
        self.related = self._merge_related(classes)
        self._check_groups()
        merged = " (whose maps share pixels, and so share groups)" * bool(self.related)
        names = [each.label + merged for each in classes]
        self.splits = assign_splits(
            self.labels, self.groups, names, settings.split, settings.seed, test=test
        )
        self.sources = list(dict.fromkeys(each.source for each in classes))

        few = max(min(TYPICAL_MAPS, TYPICAL_PIXELS // prod(self.window.shape)), len(classes))
        self.typical_rows = self.some_training_rows(few, settings.seed)
        typical = self.read(self.typical_rows)
        self.rounding = rounding_variance(typical)
        self.conditioning = self._conditioning(typical, settings)
        self.classes = [
            replace(each, maps=self.conditioning.apply(each.maps)) for each in self.classes
        ]
        if settings.min_scale:  # theory knows nothing of the cut
            self.classes = [replace(each, statistics=None) for each in self.classes]

    train = property(lambda self: np.flatnonzero(self.splits == "train"))
    validation = property(lambda self: np.flatnonzero(self.splits == "validation"))
    test = property(lambda self: np.flatnonzero(self.splits == "test"))

    def read(self, rows: np.ndarray) -> np.ndarray:
        """The maps in a few `rows`, which must rise, as float32."""
        return np.concatenate([maps[indices] for maps, indices in self._pieces(rows)], dtype="f4")

    def measure(self, measure: Measure, rows: np.ndarray, progress: str | None = None) -> Tensor:
        """`measure` of the maps in `rows`, which must rise. `progress` titles a progress bar."""
        return measure_pieces(measure, self._pieces(rows), progress)

    def batches(self, measure: Measure, batches: list[np.ndarray]) -> Iterator[Tensor]:
        """`measure` of each batch of rising rows, taken only when the batch is asked for."""
        pieces = [self._pieces(rows) for rows in batches]
        loaded = load_ahead(list(chain(*pieces)))
        for batch in pieces:
            yield torch.cat([measure(next(loaded)) for _ in batch])

    def weights(self, rows: np.ndarray) -> np.ndarray:
        """Every row's share of a loss over `rows`: the classes count equally, other rows as 0."""
        weights = np.zeros(len(self.rows))
        weights[rows] = balance(self.labels[rows])
        return weights

    def judge(self, outputs: np.ndarray, rows: np.ndarray, split: str) -> dict[str, float]:
        """The loss and the score of the `outputs` for `rows`, named after `split`."""
        losses = self.likelihood.losses(outputs, self.targets[rows])
        return {
            f"{split}_loss": float((balance(self.labels[rows]) * losses).sum()),
            f"{split}_accuracy": float(self.likelihood.score(outputs, self.targets[rows])),
        }

    def validate(self, outputs: np.ndarray) -> dict[str, float]:
        """`judge` the validation maps' `outputs`."""
        return self.judge(outputs, self.validation, "validation")

    def some_training_rows(self, count: int, seed: int) -> np.ndarray:
        """Rising rows of at most `count` training maps, as many from each class."""
        shuffled, classes = stream(seed, "sample").permutation(self.train), len(self.classes)
        parts = [shuffled[self.labels[shuffled] == n][: count // classes] for n in range(classes)]
        return np.sort(np.concatenate(parts))

    def channel_products(self) -> Tensor:
        """The mean of S_j S_k over a few training maps, (K, K), with masked pixels as 0."""

        def products(maps: Tensor) -> Tensor:
            pixels = maps.nan_to_num().flatten(2).double()
            return pixels @ pixels.mT / pixels.shape[2]

        return self.measure(products, self.some_training_rows(64, seed=0)).mean(dim=0)

    def with_splits(self, splits: np.ndarray) -> Self:
        """The same maps, shared out anew."""
        other = copy(self)
        other.splits = splits
        return other

    def pair(self, first: int, second: int) -> tuple[Self, np.ndarray]:
        """The sample of two of the classes, with the same splits, and its rows in this one."""
        rows = np.flatnonzero(np.isin(self.labels, (first, second)))
        pair = self.with_splits(self.splits[rows])
        pair.classes = [self.classes[first], self.classes[second]]
        pair.likelihood, pair.rows = likelihood_of_classes(2), np.arange(len(rows))
        pair.targets = pair.labels = (self.labels[rows] == second).astype(int)
        pair.positions, pair.groups = self.positions[rows], self.groups[rows]
        return pair, rows

    def _likelihood(self, classes: Sequence[MapSet]) -> Likelihood:
        return likelihood_of_classes(len(classes))

    def _check_groups(self) -> None:
        """Any that can be split will do."""

    def _merge_related(self, classes: Sequence[MapSet]) -> int:
        """Put maps that share pixels in one group, and count those that were not in it yet."""
        if all(each.statistics for each in classes):  # our own simulations, whose groups are right
            return 0
        maps = chain(*(each_map(each.maps, "Comparing maps") for each in classes))
        related = related_groups(
            maps, lambda row: classes[self.labels[row]].maps[self.positions[[row]]][0]
        )
        strays = int((self.groups != self.groups[related]).sum())
        if strays:
            self.groups = merged_groups(self.labels, self.groups, related)
            parts = (self.groups[self.labels == n] for n in range(len(classes)))
            self.classes = [replace(c, groups=g) for c, g in zip(self.classes, parts, strict=True)]
        return strays

    def _conditioning(self, typical: np.ndarray, settings: Settings) -> Conditioning:
        """The paper's moments are not connected, so they need a field of mean zero."""
        offset: tuple[float, ...] = ()
        if settings.trainer and not all(each.statistics for each in self.classes):
            channels = np.ma.masked_invalid(typical.swapaxes(0, 1).reshape(typical.shape[1], -1))
            offset = tuple(channels.mean(axis=1, dtype=float).filled(0).tolist())
        shortest = settings.min_scale and settings.min_scale / (self.window.pixel_size or 1)
        if shortest and 2 * shortest > max(self.window.shape[1:]):
            raise InputError(
                f"min_scale = {settings.min_scale:g} is {shortest:.3g} pixels, more than half of "
                "the maps' side, and would leave nothing of them"
            )
        periodic = settings.model.padding == "periodic" or are_periodic(typical)
        return Conditioning(offset, shortest, periodic)

    def _pieces(self, rows: np.ndarray) -> list[Piece]:
        return [
            piece
            for label, each in enumerate(self.classes)
            for piece in cut_pieces(each.maps, self.positions[rows[self.labels[rows] == label]])
        ]
