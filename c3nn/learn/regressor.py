"""Posteriors of parameters from the ladder, behind scikit-learn's interface."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score

from c3nn.errors import InputError
from c3nn.learn.answers import DRAWS, Answers
from c3nn.learn.base_estimator import MapEstimator, as_maps
from c3nn.learn.design import Design
from c3nn.learn.fit import fit
from c3nn.maps.parameters import ParameterTable
from c3nn.maps.tiles import tiled

SINGLE = "theta"  # the name of a parameter that was given as a 1-D array


class C3NNRegressor(MultiOutputMixin, RegressorMixin, MapEstimator):
    """Infer parameters from maps, and find how much each order tightens them.

    `X` is as for `C3NNClassifier`. The prior is flat over the range of the training maps.

    Args:
        size: The widest filter's side in pixels, odd.
        order: The highest order.
        min_scale: Remove all waves that are shorter than this many pixels.
        dimensions: 3 for boxes and 2 for flat maps, where the shape of `X` could be either.
        extrapolate: Answer even for a map that is unlike all the training maps. Otherwise its
            answers are NaN.
        random_state: The seed of the folds and of the posterior's training.

    Attributes:
        names_: The parameters' names: a DataFrame's own, or p1, p2, ….
        orders_: For each order, each parameter's cross-validated `width`, and whether it `adds`.
        weights_: The ladder's leading filters, (filters, channels, size, …).

    >>> rng = np.random.default_rng(0)
    >>> sigma = rng.uniform(1, 2, 200)
    >>> X = rng.normal(size=(200, 16, 16)) * sigma[:, None, None]
    >>> regressor = C3NNRegressor(size=5, order=2).fit(X, sigma)
    >>> bool(abs(regressor.predict(X) - sigma).mean() < 0.07), regressor.sample(X[:3], 100).shape
    (True, (3, 100, 1))
    """

    def __init__(
        self,
        size: int = 31,
        order: int = 4,
        *,
        min_scale: float | None = None,
        dimensions: int | None = None,
        extrapolate: bool = False,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.size = size
        self.order = order
        self.min_scale = min_scale
        self.dimensions = dimensions
        self.extrapolate = extrapolate
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit to the parameters `y`, (maps, P) or (maps,), testing on each of five folds in turn.

        Maps that share a label in `groups` stay on one side. By default those with equal
        parameters do.
        """
        settings, table, maps = (
            self._settings(),
            _as_table(y),
            as_maps(X, self.dimensions, y=y, groups=groups),
        )
        if groups is not None:
            maps = replace(maps, groups=np.asarray(groups).astype(str))
        self._adopt(fit(Design(maps, table, settings, groups is not None), settings), X)
        return self

    @property
    def names_(self) -> list[str]:
        assert self.predictor_.posterior
        return self.predictor_.posterior.names

    def predict(self, X: Any) -> np.ndarray:
        """Each map's posterior medians: (maps, P), or (maps,) if `y` was."""
        medians = np.median(self._draws(self._answer(X)), axis=1)
        return medians[:, 0] if self.names_ == [SINGLE] else medians

    def sample(self, X: Any, draws: int = DRAWS, *, combine: bool = False) -> np.ndarray:
        """Draws from each map's posterior, (maps, draws, P).

        With `combine` the maps are the patches of one survey, and give (draws, P). They are then
        cut into tiles if they are larger than the training maps.
        """
        maps, predictor = self._new_maps(X), self.predictor_
        answers = predictor.answer(tiled(maps, predictor.window, "X") if combine else maps, "X")
        drawn = self._draws(self._inferred(answers, combine, max(draws, DRAWS)))
        some = drawn[:, np.random.default_rng(0).permutation(drawn.shape[1])[:draws]]
        return some[0] if combine else some

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², averaged over the parameters. A map with no answer gets the mean of `y`."""
        found = self.predict(X).reshape(np.shape(y))
        found = np.where(np.isnan(found), np.mean(np.asarray(y), axis=0), found)
        return float(r2_score(y, found, sample_weight=sample_weight))

    def _answer(self, X: Any) -> Answers:
        return self._inferred(super()._answer(X))

    def _inferred(self, answers: Answers, combine: bool = False, count: int = DRAWS) -> Answers:
        assert self.predictor_.posterior
        return answers.inferred(self.predictor_.posterior, combine, count)

    def _draws(self, answers: Answers) -> np.ndarray:
        assert answers.draws is not None
        return self._withheld(answers, answers.draws).astype(float)


def _as_table(y: Any) -> ParameterTable:
    try:
        table = pd.DataFrame(y).astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"y must be numbers of shape (maps, parameters): {error}") from error
    names = [n if isinstance(n, str) else f"p{at + 1}" for at, n in enumerate(table.columns)]
    return ParameterTable([SINGLE] if np.ndim(y) == 1 else names, table.to_numpy(), "y")
