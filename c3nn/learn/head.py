"""From what is measured on a map to a model's output."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch

from c3nn.core.model import mean_and_scale, standardize


@dataclass(frozen=True)
class Head:
    """output = (values − mean) / scale @ coefficients + intercept, for values (maps, features).

    A feature of scale 0 was constant, and counts as 0. For several outputs, `coefficients` and
    `intercept` have further axes.

    >>> head = Head(np.array([1.0]), np.array([2.0]), np.array([3.0]), intercept=0.5)
    >>> head(np.array([[5.0]])).tolist()
    [6.5]
    """

    mean: np.ndarray
    scale: np.ndarray
    coefficients: np.ndarray
    intercept: Any = 0.0

    @classmethod
    def blank(cls, values: np.ndarray, outputs: tuple[int, ...] = ()) -> Self:
        """The head that standardises `values`, and whose coefficients are all 0."""
        mean, scale = mean_and_scale(torch.tensor(values))
        return cls(mean.numpy(), scale.numpy(), np.zeros((len(mean), *outputs)), np.zeros(outputs))

    def features(self, values: np.ndarray) -> np.ndarray:
        """`values`, standardised."""
        return standardize(*map(torch.tensor, (values, self.mean, self.scale))).numpy()

    def linear(self, features: np.ndarray) -> np.ndarray:
        """The outputs for values that are already standardised."""
        return np.tensordot(features, self.coefficients, 1) + self.intercept

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return self.linear(self.features(values))
