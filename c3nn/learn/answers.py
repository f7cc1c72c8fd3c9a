"""What a model makes of new maps, as arrays and as a table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from c3nn.learn.likelihood import likelihood_of_classes
from c3nn.learn.posterior.sampling import Posterior

DRAWS = 2048  # for an interval whose ends are good to a twentieth of its half-width
QUANTILES = {"": 0.5, "_low": 0.15866, "_high": 0.84134}
ODD_PATCH = 0.01  # a large survey may hold one patch that is far out: these odds are too long
NO_FIT = 1e-4  # the odds of a χ² below which no parameters are said to fit


@dataclass(frozen=True)
class Answers:
    """For D maps."""

    outputs: np.ndarray  # (D, …) logits, or summaries of the parameters
    features: pd.DataFrame  # the filters' moments, or what each order adds to the outputs
    p_values: np.ndarray  # (D,)
    off: list[str]  # what sets a map apart from all training maps, or ""
    places: pd.DataFrame  # which map each is, and where in it a tile lies
    draws: np.ndarray | None = None  # (D, draws, P) from the posteriors

    @property
    def unlike(self) -> np.ndarray:
        return np.array(self.off, dtype=bool)

    def complaint(self) -> str:
        """Which maps are unlike the training maps, and in what."""
        if "maps" in self.places:
            return f"the maps are unlike all that the model was trained on, in their {self.off[0]}"
        (rows,), thing = np.nonzero(self.unlike), "tile" if "tile" in self.places else "map"
        some = "; ".join(f"{thing} {index} in its {self.off[index]}" for index in rows[:3])
        return (
            f"{len(rows)} of {len(self.off)} {thing}s are unlike all that the model was trained "
            f"on: {some}{'; and others' * (len(rows) > 3)}"
        )

    def inferred(self, posterior: Posterior, combine: bool = False, count: int = DRAWS) -> Answers:
        """With `count` draws for each map, or for all of them as the patches of one survey."""
        own, maps = self, None
        if combine:
            maps = np.array([len(self.off)])
            least = 1 - (1 - self.p_values.min(keepdims=True)) ** maps  # as the least of so many
            odd = self.off if least[0] < ODD_PATCH or self.unlike.mean() > 0.1 else []
            off = dict.fromkeys(each for one in odd for each in one.split(", ") if each)
            mean, places = self.outputs.mean(axis=0, keepdims=True), pd.DataFrame({"maps": maps})
            own = Answers(mean, places[[]], least, [", ".join(off)], places)
        coordinates, misfit = posterior.draw(own.outputs, count, maps)
        # Beyond the training range, a posterior would pile up at its edge and look narrow.
        fits = chdtrc(max(len(posterior.emulator.shared), 1), misfit)
        beyond = np.where(fits < NO_FIT, "parameters (none in the training range fit)", "")
        return replace(
            own,
            p_values=np.minimum(own.p_values, fits),
            off=[", ".join(filter(None, each)) for each in zip(own.off, beyond, strict=True)],
            draws=posterior.prior.values(coordinates).astype(np.float32),
        )

    def trusted_draws(self, extrapolate: bool) -> dict[int, np.ndarray]:
        """The `draws` of each row that gets an answer."""
        assert self.draws is not None
        return {row: own for row, own in enumerate(self.draws) if extrapolate or not self.off[row]}

    def class_table(self, classes: Sequence[Any], extrapolate: bool) -> pd.DataFrame:
        """A row a map. Only `extrapolate` gives a class to one that is unlike the training maps."""
        likelihood = likelihood_of_classes(len(classes))
        odds = likelihood.probabilities(self.outputs)
        verdicts = {
            "class": np.array(classes, object)[likelihood.predictions(self.outputs)],
            "probability": odds.max(axis=1),
        }
        if len(classes) == 2:
            return self._table(verdicts | {"logit": self.outputs}, self.features, extrapolate)
        verdicts |= {f"probability_{name}": odds[:, n] for n, name in enumerate(classes)}
        return self._table(verdicts, self.features, extrapolate)

    def parameter_table(self, names: Sequence[str], extrapolate: bool) -> pd.DataFrame:
        """Likewise, the median and the 68% interval of the `draws`."""
        assert self.draws is not None
        quantiles = np.quantile(self.draws, [*QUANTILES.values()], axis=1).astype(np.float32)
        verdicts = {
            name + end: values[:, n]
            for n, name in enumerate(names)
            for end, values in zip(QUANTILES, quantiles, strict=True)
        }
        return self._table(verdicts, self.features[[]], extrapolate)

    def _table(self, verdicts: dict, features: pd.DataFrame, extrapolate: bool) -> pd.DataFrame:
        table = (
            self.places.join(pd.DataFrame(verdicts)).assign(p_value=self.p_values).join(features)
        )
        if not extrapolate:
            parts = [name for name in features if name.startswith("order_")]
            table.loc[self.unlike, [*verdicts, *parts]] = np.nan
        return table.assign(unlike=self.off)
