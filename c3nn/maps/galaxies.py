"""Galaxies: biased tracers of the matter, counted in pixels."""

import numpy as np
import scipy
from pydantic import Field, PositiveFloat, model_validator

from c3nn.errors import InputError
from c3nn.schema import Strict

BIAS_K = 0.08  # h/Mpc: the waves up to this set a box's bias, and at least its longest ones
REACH = 3  # widths from a sample's redshift, within which it must find matter


class Galaxies(Strict):
    """A sample's large-scale `bias`, and its `density`: in boxes, per (Mpc/h)³."""

    bias: float = Field(ge=0.3, le=4)
    density: PositiveFloat


class GalaxyBin(Galaxies):
    """A sample on the sky, with a `density` per arcmin² and a Gaussian n(z)."""

    redshift: PositiveFloat
    width: PositiveFloat = 0.1

    @model_validator(mode="after")
    def _is_clear_of_the_observer(self) -> GalaxyBin:
        if self.redshift < REACH * self.width * (1 - 1e-9):
            raise ValueError(f"redshift must be at least {REACH} times the width")
        return self

    def weights(self, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        """For shells between these redshifts: δ_g = Σ weight · δ, with weight = bias × share."""
        below, above = (
            scipy.special.ndtr((z - self.redshift) / self.width) for z in (lower, upper)
        )
        return self.bias * (above - below)


def counted(contrast: np.ndarray, mean: float, rng: np.random.Generator) -> np.ndarray:
    """Poisson counts of `mean` × (1 + `contrast`), with none where that is negative."""
    return rng.poisson(mean * (1 + contrast.astype(float)).clip(min=0)).astype(np.float32)


def biased(contrast: np.ndarray, exponent: float) -> np.ndarray:
    """δ_g in a box, for 1 + δ_g ∝ (1 + δ)^exponent. A linear bias would be negative in voids."""
    density = (1 + contrast.astype(float)).clip(min=0) ** exponent
    return density / density.mean() - 1


def bias_exponent(bias: float, contrasts: list[np.ndarray], side: float) -> float:
    """With which ⟨δ_g δ⟩ / ⟨δ δ⟩ is `bias`, on the long waves of boxes of this `side` in Mpc/h."""
    cells = len(contrasts[0])
    squares = scipy.fft.fftfreq(cells, 1 / cells) ** 2
    waves = np.sqrt(squares[:, None, None] + squares[:, None] + squares[: cells // 2 + 1])
    long = waves <= max(BIAS_K * side / (2 * np.pi), 2)
    smooth = [scipy.fft.irfftn(long * scipy.fft.rfftn(each), each.shape) for each in contrasts]

    def excess(exponent: float) -> float:
        galaxies = [biased(each, exponent) for each in contrasts]
        return float(np.vdot(galaxies, smooth) / np.vdot(contrasts, smooth)) - bias

    if excess(2 * bias) < 0:
        raise InputError(f"no power of these boxes' density has a bias of {bias:g}")
    return scipy.optimize.brentq(excess, 0, 2 * bias, xtol=1e-6)
