"""The ladder, and the paper's filter, behind scikit-learn's interface."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, column_or_1d

from c3nn.errors import InputError
from c3nn.files import read_json
from c3nn.learn.fit import fit
from c3nn.learn.predictor import MODEL_FORMAT, Answers, Predictor
from c3nn.learn.sample import Sample
from c3nn.learn.settings import settings_from_options
from c3nn.maps.mapset import MapSet, Selection
from c3nn.maps.readers.axes import misordered
from c3nn.maps.screening import screened

_SAVED = ("orders_", "activations_", "n_features_in_")


class C3NNClassifier(ClassifierMixin, TransformerMixin, BaseEstimator):
    """Tell two classes of maps apart, and find which orders do it.

    `X` is (maps, height, width) or (maps, channels, height, width), in any units, with NaN for
    masked pixels. A memory-mapped `X` is read a batch at a time. The classes count equally in
    training and in `score`, however unequal their sizes.

    Args:
        size: The widest filter's side in pixels, odd.
        order: The highest order.
        filters: How many of the paper's filters to train. With none, the model is the ladder.
        padding: "zero", "valid" or "periodic".
        trials: Train the paper's filter, and tune its recipe in this many trials.
        epochs: The most passes over the training maps, for the paper's filter.
        batch_size: Maps in each step of the paper's recipe.
        min_scale: Remove all waves that are shorter than this many pixels.
        extrapolate: Answer even for a map that is unlike all the training maps. Otherwise its
            label is masked and its probabilities are NaN.
        random_state: The seed of the folds, the split, the start and the tuning.

    Attributes:
        classes_: The two labels, sorted.
        orders_: For each order, the ladder's cross-validated accuracy, gain and whether it `adds`.
        activations_: The orders that add, or the paper's moments in their order of activation.
        weights_: The paper's filters or the ladder's leading ones, (filters, channels, size, size).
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
        self.extrapolate = extrapolate
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = replace(
            tags.input_tags, two_d_array=False, three_d_array=True, allow_nan=True
        )
        tags.classifier_tags.multi_class = False
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit the ladder, testing it on each of five folds in turn.

        Maps that share a label in `groups` stay on one side. By default the i-th maps of the two
        classes do, since simulations often share their seeds.
        """
        options = self.get_params()
        seed, _ = options.pop("random_state"), options.pop("extrapolate")
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        settings = settings_from_options(seed=seed, **options)
        whole, y = _as_maps(X), column_or_1d(y)
        count = whole.maps.shape[0]
        for name, values in (("y", y), ("groups", groups)):
            if values is not None and len(values) != count:
                raise InputError(f"X has {count} maps, but {name} has {len(values)} entries")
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
        self.predictor_ = replace(fitted.predictor, classes=names.tolist())
        self.orders_, self.activations_ = fitted.ladder.findings["orders"], fitted.activations()
        self.path_ = fitted.filter and fitted.filter.round_two.table()
        self.n_features_in_ = np.shape(X)[1]
        return self

    @property
    def classes_(self) -> np.ndarray:
        return np.array(self.predictor_.classes)

    @property
    def weights_(self) -> np.ndarray:
        return self.predictor_.weights

    def transform(self, X: Any) -> np.ndarray:
        """What each order adds to the logit, (maps, order).

        With the paper's filters it is their moments, (maps, filters × order), in the maps' units.
        """
        return self._answer(X).features

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of `transform`'s columns: order_{order}, or c{filter}_{order}."""
        return np.array(self.predictor_.feature_names, dtype=object)

    def p_value(self, X: Any) -> np.ndarray:
        """For each map, the share of training maps that are at least as unusual."""
        return self._answer(X).p_values

    def decision_function(self, X: Any) -> np.ndarray:
        """The logit of `classes_[1]` for each map."""
        answers = self._answer(X)
        if self.extrapolate or not answers.unlike.any():
            return answers.outputs
        warnings.warn(
            f"{answers.complaint()}. Set extrapolate=True for their answers.", stacklevel=2
        )
        return np.where(answers.unlike, np.nan, answers.outputs)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's probability, (maps, 2), were both equally likely beforehand."""
        logits = self.decision_function(X)
        return self.predictor_.likelihood.probabilities(logits)

    def predict(self, X: Any) -> np.ndarray:
        """The likelier class of each map, as a masked array if some map has no answer."""
        logits = self.decision_function(X)
        labels = self.classes_[self.predictor_.likelihood.predictions(logits)]
        return np.ma.array(labels, mask=np.isnan(logits)) if np.isnan(logits).any() else labels

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The balanced accuracy, for which 0.5 is chance. A map with no answer counts as wrong."""
        y, hits = column_or_1d(y), np.ma.filled(self.predict(X) == column_or_1d(y), False)
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight)
        return float(np.mean([np.average(hits[y == c], weights=weights[y == c]) for c in set(y)]))

    def save(self, folder: Path | str) -> None:
        """Write the model to `folder`, for `load` or `c3nn predict`."""
        check_is_fitted(self)
        parameters = {name: np.asarray(value).item() for name, value in self.get_params().items()}
        if isinstance(self.random_state, np.random.RandomState):
            parameters["random_state"] = None
        found = {name: getattr(self, name) for name in _SAVED if hasattr(self, name)}
        self.predictor_.save(Path(folder), parameters=parameters, **found)

    @classmethod
    def load(cls, folder: Path | str) -> Self:
        """The model that `save`, `c3nn fit` or the workflow wrote to `folder`."""
        predictor = Predictor.load(Path(folder))
        stored = read_json(Path(folder, "model.json"), version=MODEL_FORMAT)
        implied = predictor.model.model_dump() | {"min_scale": predictor.conditioning.shortest}
        implied |= {"filters": 0} if predictor.kind == "ladder" else {}
        classifier = cls(**stored.get("parameters", implied))
        for name in stored.keys() & _SAVED:
            setattr(classifier, name, stored[name])
        classifier.predictor_ = predictor
        return classifier

    def _answer(self, X: Any) -> Answers:
        check_is_fitted(self)
        return self.predictor_.answer(_as_maps(X).maps, "X")


def _as_maps(X: Any) -> MapSet:
    """`X` as (D, K, H, W), checked, with its fill values masked."""
    maps = np.ma.filled(X.astype(float), np.nan) if np.ma.isMaskedArray(X) else np.asarray(X)
    if maps.ndim not in (3, 4) or maps.dtype.kind not in "buif" or not maps.size:
        raise InputError(
            "X must be real numbers of shape (maps, height, width) or (maps, channels, height, "
            f"width), not {maps.dtype} of shape {maps.shape}"
        )
    if maps.ndim == 4 and (problem := misordered(maps.shape, maps[0])):
        raise InputError(f"X: {problem}")
    rows = np.arange(len(maps))
    return screened(MapSet("X", Selection(maps[:, None] if maps.ndim == 3 else maps, rows), rows))
