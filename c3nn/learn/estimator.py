"""Both rounds of training behind scikit-learn's interface."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.metrics import balanced_accuracy_score
from sklearn.utils.validation import check_is_fitted, column_or_1d

from c3nn.errors import InputError
from c3nn.files import read_json
from c3nn.learn.fit import fit
from c3nn.learn.moment_names import columns
from c3nn.learn.predictor import MODEL_FORMAT, Predictor
from c3nn.learn.sample import Sample
from c3nn.learn.settings import settings_from_options
from c3nn.maps.mapset import MapSet, Selection


class C3NNClassifier(ClassifierMixin, TransformerMixin, BaseEstimator):
    """Tell two classes of maps apart by their N-point moments.

    `X` is (maps, height, width) or (maps, channels, height, width), in any units, with NaN for
    masked pixels. A memory-mapped `X` is read a batch at a time. The classes count equally in
    training and in `score`, however unequal their sizes.

    Args:
        size: The filter's side in pixels, odd.
        order: The highest moment.
        filters: How many filters to train.
        padding: "zero", "valid" or "periodic".
        trials: Tune the paper's recipe in this many trials, instead of training by Gauss-Newton.
        epochs: The most passes over the training maps.
        batch_size: Maps in each step of the paper's recipe.
        random_state: The seed of the split, the start and the tuning.

    Attributes:
        classes_: The two labels, sorted.
        weights_: The filters, (filters, channels, size, size).
        activations_: The moments in their order of activation, with their validation gains.
        path_: The regularization path, a row for each λ.
    """

    def __init__(
        self,
        size: int = 31,
        order: int = 4,
        *,
        filters: int = 1,
        padding: str = "zero",
        trials: int = 0,
        epochs: int = 100,
        batch_size: int = 256,
        random_state: int = 0,
    ) -> None:
        self.size = size
        self.order = order
        self.filters = filters
        self.padding = padding
        self.trials = trials
        self.epochs = epochs
        self.batch_size = batch_size
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Train, validating on a tenth of the groups.

        Maps that share a label in `groups` stay on one side. By default the i-th maps of the two
        classes do, since simulations often share their seeds.
        """
        options = self.get_params()
        settings = settings_from_options(seed=options.pop("random_state"), **options)
        maps, y = _as_maps(X), column_or_1d(y)
        for name, values in (("y", y), ("groups", groups)):
            if values is not None and len(values) != len(maps):
                raise InputError(f"X has {len(maps)} maps, but {name} has {len(values)} entries")
        names = np.unique(y)

        def one_class(name: Any) -> MapSet:
            rows = np.flatnonzero(y == name)
            labels = np.arange(len(rows)) if groups is None else np.asarray(groups)[rows]
            return MapSet(f"class {name}", Selection(maps, rows), labels.astype(str))

        fitted = fit(Sample([one_class(name) for name in names], settings, test=False), settings)
        self.predictor_ = replace(fitted.predictor, classes=names.tolist())
        self.activations_, self.path_ = fitted.round_two.activations(), fitted.round_two.table()
        return self

    @property
    def classes_(self) -> np.ndarray:
        return np.array(self.predictor_.classes)

    @property
    def weights_(self) -> np.ndarray:
        return self.predictor_.weights

    def transform(self, X: Any) -> np.ndarray:
        """The moments, (maps, filters × order), in the maps' units."""
        check_is_fitted(self)
        return self.predictor_.moments(_as_maps(X), "X")

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of `transform`'s columns: c{filter}_{order}."""
        model = self.predictor_.model
        return np.array(columns(model.filters, model.order), dtype=object)

    def decision_function(self, X: Any) -> np.ndarray:
        """The logit of `classes_[1]` for each map."""
        moments = np.asarray(self.transform(X))
        return self.predictor_.head(moments)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's probability, (maps, 2), were both equally likely beforehand."""
        logits = self.decision_function(X)
        return self.predictor_.likelihood.probabilities(logits)

    def predict(self, X: Any) -> np.ndarray:
        """The likelier class of each map."""
        logits = self.decision_function(X)
        return self.classes_[self.predictor_.likelihood.predictions(logits)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The balanced accuracy, for which 0.5 is chance."""
        return balanced_accuracy_score(y, self.predict(X), sample_weight=sample_weight)

    def save(self, folder: Path | str) -> None:
        """Write the model to `folder`, for `load` or `c3nn predict`."""
        check_is_fitted(self)
        parameters = {name: np.asarray(value).item() for name, value in self.get_params().items()}
        self.predictor_.save(Path(folder), parameters=parameters)

    @classmethod
    def load(cls, folder: Path | str) -> Self:
        """The model that `save`, `c3nn fit` or the workflow wrote to `folder`."""
        predictor = Predictor.load(Path(folder))
        stored = read_json(Path(folder, "model.json"), version=MODEL_FORMAT)
        classifier = cls(**stored.get("parameters", predictor.model.model_dump()))
        classifier.predictor_ = predictor
        return classifier


def _as_maps(X: Any) -> np.ndarray:
    """`X` as (D, K, H, W), without reading it."""
    maps = np.ma.filled(X.astype(float), np.nan) if np.ma.isMaskedArray(X) else np.asarray(X)
    if maps.ndim not in (3, 4) or maps.dtype.kind not in "buif" or not maps.size:
        raise InputError(
            "X must be real numbers of shape (maps, height, width) or (maps, channels, height, "
            f"width), not {maps.dtype} of shape {maps.shape}"
        )
    return maps[:, None] if maps.ndim == 3 else maps
