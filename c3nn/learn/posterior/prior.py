"""What is believed before a map is seen: that its parameters lie where the training maps' did."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

MOST_SKEWED = 0.75  # the logarithm of a parameter that is flat over one decade has this skewness
CLEAR_NATS = 3  # by which a design must prefer a prior that is flat in the logarithm


@dataclass(frozen=True)
class Prior:
    """Flat over the training maps' range, in each parameter and along their principal axes.

    Learning is done in *coordinates* that run from −1 to 1. They are linear in the logarithm of
    a `logged` parameter, which straightens degeneracies such as that of Ωm and σ8.

    >>> prior = Prior.of_design(np.array([[1.0], [2.0], [3.0], [4.0]]))
    >>> prior.coordinates(np.array([[2.0], [4.0]])).round(6).tolist()
    [[0.0], [1.0]]
    """

    ends: np.ndarray  # (2, P) each parameter's lowest and highest value
    logged: np.ndarray  # (P,)
    flat_in_log: np.ndarray  # (P,)
    axes: np.ndarray  # (P, 2 P) the coordinates' own and their principal ones
    reach: np.ndarray  # (2, 2 P) the design's range along those

    @classmethod
    def of_design(cls, values: np.ndarray) -> Self:
        """For training maps with these parameters, (maps, P)."""
        points = np.unique(values, axis=0)
        low, high = ends = np.array([points.min(axis=0), points.max(axis=0)])
        with np.errstate(invalid="ignore", divide="ignore"):  # NaN where they are not positive
            logs = np.log(points)
            skewness = ((logs - logs.mean(axis=0)) ** 3).mean(axis=0) / logs.std(axis=0) ** 3
            nats = (np.log((high - low) / np.log(high / low)) - logs).sum(axis=0)
        flat_in_log = (low > 0) & (nats > CLEAR_NATS)
        box = cls(ends, flat_in_log | (abs(skewness) < MOST_SKEWED), flat_in_log, ends, ends)
        points = box.coordinates(points)
        principal = np.linalg.svd(points - points.mean(axis=0), full_matrices=False).Vh
        axes = np.c_[np.eye(len(low)), principal.T]
        return replace(box, axes=axes, reach=np.quantile(points @ axes, [0, 1], axis=0))

    def describe(self, names: list[str]) -> dict[str, dict[str, Any]]:
        """For summary.json."""
        rows = zip(names, self.ends.T.tolist(), self.flat_in_log.tolist(), strict=True)
        return {name: {"range": ends, "flat_in_log": log} for name, ends, log in rows}

    def coordinates(self, values: np.ndarray) -> np.ndarray:
        """Of parameters (…, P)."""
        low, high = _logs(self.ends, self.logged)
        return 2 * (_logs(values, self.logged) - low) / (high - low) - 1

    def values(self, coordinates: np.ndarray) -> np.ndarray:
        """The parameters at `coordinates` (…, P)."""
        return self._between_ends((coordinates + 1) / 2, self.logged)

    def contains(self, coordinates: np.ndarray) -> np.ndarray:
        along = coordinates @ self.axes.astype(coordinates.dtype)
        return ((self.reach[0] <= along) & (along <= self.reach[1])).all(axis=-1)

    @property
    def tilt(self) -> np.ndarray:
        """The slope of the log density by the coordinates."""
        return (
            np.diff(_logs(self.ends, self.logged), axis=0)[0] / 2 * self.logged * ~self.flat_in_log
        )

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Coordinates (count, P), evenly spread."""
        drawn = np.zeros((0, len(self.logged)))
        while len(drawn) < count:
            shares = rng.permuted(
                np.tile(np.linspace(0, 1, count + 2)[1:-1], (drawn.shape[1], 1)), axis=1
            )
            new = self.coordinates(self._between_ends(shares.T, self.flat_in_log))
            drawn = np.concatenate([drawn, new[self.contains(new)]])
        return drawn[:count]

    def _between_ends(self, shares: np.ndarray, logged: np.ndarray) -> np.ndarray:
        low, high = _logs(self.ends, logged)
        between = low + shares * (high - low)
        return np.exp(between, out=between, where=logged).clip(*self.ends)


def _logs(values: np.ndarray, logged: np.ndarray) -> np.ndarray:
    return np.log(values, out=np.array(values, float), where=logged)
