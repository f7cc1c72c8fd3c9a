"""The parameters with which each map was simulated."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from c3nn.errors import InputError
from c3nn.limits import MAX_PARAMETERS

FEWEST_VALUES = 4  # of one parameter: a line through fewer could not be checked
_RESERVED = ("map", "maps", "tile", "x", "y", "p_value", "unlike", "order", "group", "fold")


@dataclass(frozen=True)
class ParameterTable:
    """`values` (maps, parameters), under their `names`. Errors call the table `origin`."""

    names: Sequence[str]
    values: np.ndarray
    origin: str = "theta"

    def __post_init__(self) -> None:
        if problem := self._problem():
            raise InputError(f"{self.origin}: {problem}")

    def points(self) -> np.ndarray:
        """For each map, a number that it shares with the maps of the same parameters."""
        return np.unique(self.values, axis=0, return_inverse=True)[1]

    def _problem(self) -> str | None:
        if not 1 <= len(self.names) <= MAX_PARAMETERS:
            return (
                f"has {len(self.names)} parameters, and c3nn infers from 1 to {MAX_PARAMETERS}; "
                "choose some with --columns"
            )
        taken = [*_RESERVED, *(f"{name}_{end}" for name in self.names for end in ("low", "high"))]
        for index, (name, column) in enumerate(zip(self.names, self.values.T, strict=True)):
            if name in self.names[:index] or name in taken:
                return f"two columns, of this table or of the results, would be named {name!r}"
            if not np.isfinite(column).all():
                return f"{name!r} is not finite for map {np.isfinite(column).argmin()}"
            if (count := len(np.unique(column))) == 1:
                return f"{name!r} is constant, so nothing can be learned about it; leave it out"
            if count < FEWEST_VALUES:
                return (
                    f"{name!r} takes only {count} values, and a posterior needs {FEWEST_VALUES}; "
                    "leave it out, or compare them as classes"
                )
            if self._follows(index):
                return f"{name!r} follows from the columns before it; leave it out"
        return None

    def _follows(self, index: int) -> bool:
        """Whether a column is a smooth function of the earlier ones, as S8 is of Ωm and σ8."""
        points = np.unique(self.values[:, : index + 1], axis=0)
        *earlier, own = ((points - points.mean(axis=0)) / points.std(axis=0)).T
        factors = [np.ones(len(own)), *earlier]
        terms = np.array([a * b for a, b in combinations_with_replacement(factors, 2)]).T
        left = own - terms @ np.linalg.lstsq(terms, own)[0]
        return len(own) > 2 * terms.shape[1] and left.var() < 1e-3
