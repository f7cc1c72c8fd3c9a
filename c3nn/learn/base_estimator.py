"""What the classifier and the regressor share of scikit-learn's interface."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, is_regressor
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from c3nn.errors import InputError
from c3nn.files import read_json
from c3nn.learn.answers import Answers
from c3nn.learn.fit import Fit
from c3nn.learn.predictor import MODEL_FORMAT, Predictor
from c3nn.learn.settings import Settings, settings_from_options
from c3nn.maps.mapset import Maps, MapSet, Selection
from c3nn.maps.readers.axes import misordered, refuse_possible_boxes, refuse_thin_boxes
from c3nn.maps.screening import screened

_SAVED = ("orders_", "activations_", "n_features_in_")


class MapEstimator(BaseEstimator):
    """An estimator whose `X` is a stack of maps."""

    extrapolate: bool
    dimensions: int | None
    random_state: int | np.random.RandomState | None
    predictor_: Predictor

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = replace(
            tags.input_tags, two_d_array=False, three_d_array=True, allow_nan=True
        )
        return tags

    @property
    def weights_(self) -> np.ndarray:
        return self.predictor_.weights

    def p_value(self, X: Any) -> np.ndarray:
        """For each map, the share of training maps that are at least as unusual."""
        return self._answer(X).p_values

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
        """The model that `save`, the command line or the workflow wrote to `folder`."""
        predictor, estimator = Predictor.load(Path(folder)), cls()
        if is_regressor(estimator) != bool(predictor.posterior):
            other = "C3NNRegressor" if predictor.posterior else "C3NNClassifier"
            raise InputError(f"{folder}: holds a model for {other}")
        stored = read_json(Path(folder, "model.json"), version=MODEL_FORMAT)
        implied = predictor.model.model_dump() | {"min_scale": predictor.conditioning.shortest}
        implied |= {"dimensions": 3} if predictor.window.dimensions == 3 else {}
        implied |= {"filters": 0} if predictor.kind == "ladder" else {}
        implied = {name: implied[name] for name in implied.keys() & estimator.get_params()}
        estimator.set_params(**stored.get("parameters", implied))
        for name in stored.keys() & _SAVED:
            setattr(estimator, name, stored[name])
        estimator.predictor_ = predictor
        return estimator

    def _settings(self) -> Settings:
        options = self.get_params()
        seed = options.pop("random_state")
        del options["extrapolate"], options["dimensions"]
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        return settings_from_options(seed=seed, **options)

    def _adopt(self, fitted: Fit, X: Any) -> None:
        self.predictor_, self.n_features_in_ = fitted.predictor, np.shape(X)[1]
        self.orders_, self.activations_ = fitted.ladder.findings["orders"], fitted.activations()

    def _answer(self, X: Any) -> Answers:
        maps = self._new_maps(X)
        return self.predictor_.answer(maps, "X")

    def _new_maps(self, X: Any) -> Maps:
        check_is_fitted(self)
        return as_maps(X, self.predictor_.window.dimensions).maps

    def _withheld(self, answers: Answers, values: np.ndarray) -> np.ndarray:
        """`values` (maps, …), with NaN and a warning for maps unlike the training maps."""
        if self.extrapolate or not answers.unlike.any():
            return values
        warnings.warn(
            f"{answers.complaint()}. Set extrapolate=True for their answers.", stacklevel=3
        )
        return np.where(answers.unlike, np.nan, values.T).T


def as_maps(X: Any, dimensions: int | None, **beside: Any) -> MapSet:
    """`X` as (D, K, *sides), checked and screened. The arrays `beside` it must be as long."""
    maps = np.ma.filled(X.astype(float), np.nan) if np.ma.isMaskedArray(X) else np.asarray(X)
    if dimensions not in (None, 2, 3):
        raise InputError(f"dimensions must be 2, 3 or None, not {dimensions!r}")
    axes = dimensions or (3 if maps.ndim == 5 else 2)
    if maps.ndim - axes not in (1, 2) or maps.dtype.kind not in "buif" or not maps.size:
        sides = "depth, " * (axes - 2) + "height, width"
        raise InputError(
            f"X must be real numbers of shape (maps, {sides}) or (maps, channels, {sides}), "
            f"not {maps.dtype} of shape {maps.shape}"
        )
    if axes == 3:
        refuse_thin_boxes("X", maps.shape)
    elif maps.ndim == 4:
        if not dimensions:
            refuse_possible_boxes("X", maps.shape, maps[0])
        if problem := misordered(maps.shape, maps[0]):
            raise InputError(f"X: {problem}")
    for name, values in beside.items():
        if values is not None and len(values) != len(maps):
            raise InputError(f"X has {len(maps)} maps, but {name} has {len(values)} entries")
    rows = np.arange(len(maps))
    return screened(
        MapSet("X", Selection(maps[:, None] if maps.ndim == axes + 1 else maps, rows), rows)
    )
