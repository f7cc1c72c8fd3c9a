"""The ladder, and the paper's filter, behind scikit-learn's interface."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, TransformerMixin
from sklearn.utils.validation import column_or_1d

from c3nn.learn.base_estimator import MapEstimator, as_maps
from c3nn.learn.fit import fit
from c3nn.learn.likelihood import likelihood_of_classes
from c3nn.learn.sample import Sample
from c3nn.maps.mapset import MapSet, Selection


class C3NNClassifier(ClassifierMixin, TransformerMixin, MapEstimator):
    """Tell classes of maps apart, and find which orders do it.

    `X` is (maps, height, width) or (maps, channels, height, width), in any units, with NaN for
    masked pixels. Boxes have one more axis. A memory-mapped `X` is read a batch at a time. The
    classes count equally in training and in `score`, however unequal their sizes.

    Args:
        size: The widest filter's side in pixels, odd.
        order: The highest order.
        filters: How many of the paper's filters to train. With none, the model is the ladder.
        padding: "zero", "valid" or "periodic".
        trials: Train the paper's filter, and tune its recipe in this many trials.
        epochs: The most passes over the training maps, for the paper's filter.
        batch_size: Maps in each step of the paper's recipe.
        min_scale: Remove all waves that are shorter than this many pixels.
        dimensions: 3 for boxes and 2 for flat maps, where the shape of `X` could be either.
        extrapolate: Answer even for a map that is unlike all the training maps. Otherwise its
            label is masked and its probabilities are NaN.
        random_state: The seed of the folds, the split, the start and the tuning.

    Attributes:
        classes_: The labels, sorted.
        orders_: For each order, the ladder's cross-validated accuracy, gain and whether it `adds`.
        pairs_: For each pair of `classes`, by their indices, the same `orders`.
        confusion_: How many held-out maps of each class (a row) the ladder takes for each class.
        activations_: The orders that add, or the paper's moments in their order of activation.
        weights_: The paper's filters or the ladder's leading ones, (filters, channels, size, …).
        path_: The paper's regularization path, a row for each λ. The ladder has none.
        n_features_in_: The length of the second axis of `X`, as scikit-learn counts it.

    >>> X = np.random.default_rng(0).normal(size=(80, 16, 16)) * np.tile([1, 2], 40)[:, None, None]
    >>> classifier = C3NNClassifier(size=5).fit(X, ["quiet", "loud"] * 40)
    >>> [entry["order"] for entry in classifier.orders_ if entry["adds"]]
    [2]
    """

    def __init__(
        self,
        size: int = 31,
        order: int = 4,
        *,
        filters: int = 0,
        padding: str = "zero",
        trials: int = 0,
        epochs: int = 100,
        batch_size: int = 256,
        min_scale: float | None = None,
        dimensions: int | None = None,
        extrapolate: bool = False,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.size = size
        self.order = order
        self.filters = filters
        self.padding = padding
        self.trials = trials
        self.epochs = epochs
        self.batch_size = batch_size
        self.min_scale = min_scale
        self.dimensions = dimensions
        self.extrapolate = extrapolate
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit the ladder, testing it on each of five folds in turn.

        Maps that share a label in `groups` stay on one side. By default the i-th maps of all
        classes do, since simulations often share their seeds.
        """
        settings, y = self._settings(), column_or_1d(y)
        whole = as_maps(X, self.dimensions, y=y, groups=groups)
        names = np.unique(y)

        def one_class(name: Any) -> MapSet:
            rows = np.flatnonzero(y == name)
            labels = np.arange(len(rows)) if groups is None else np.asarray(groups)[rows]
            return replace(
                whole,
                name=f"class {name}",
                maps=Selection(whole.maps, rows),
                groups=labels.astype(str),
            )

        fitted = fit(Sample([one_class(name) for name in names], settings, test=False), settings)
        self._adopt(fitted, X)
        self.predictor_ = replace(self.predictor_, classes=names.tolist())
        self.path_ = fitted.filter and fitted.filter.round_two.table()
        self.confusion_ = np.array(fitted.ladder.findings["confusion"])
        self.pairs_ = fitted.ladder.findings.get(
            "pairs", [{"classes": [0, 1], "orders": self.orders_}]
        )
        return self

    @property
    def classes_(self) -> np.ndarray:
        return np.array(self.predictor_.classes)

    def transform(self, X: Any) -> np.ndarray:
        """What each order adds to each logit, (maps, order) or (maps, order × classes).

        With the paper's filters it is their moments, (maps, filters × order), in the maps' units.
        """
        return self._answer(X).features.to_numpy()

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of `transform`'s columns: order_{order}, or c{filter}_{order}."""
        return np.array(self.predictor_.feature_names, dtype=object)

    def decision_function(self, X: Any) -> np.ndarray:
        """The logit of `classes_[1]` for each map or, of more than two, a logit for each class."""
        answers = self._answer(X)
        return self._withheld(answers, answers.outputs)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's probability, (maps, classes), were all equally likely beforehand."""
        logits = self.decision_function(X)
        return likelihood_of_classes(len(self.classes_)).probabilities(logits)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each map, as a masked array if some map has no answer."""
        odds = self.predict_proba(X)
        labels, unknown = self.classes_[odds.argmax(axis=1)], np.isnan(odds[:, 0])
        return np.ma.array(labels, mask=unknown) if unknown.any() else labels

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The balanced accuracy. A map with no answer counts as wrong."""
        y, hits = column_or_1d(y), np.ma.filled(self.predict(X) == column_or_1d(y), False)
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight)
        return float(np.mean([np.average(hits[y == c], weights=weights[y == c]) for c in set(y)]))
