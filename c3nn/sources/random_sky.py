"""Lognormal skies, and their Gaussian twins."""

from functools import partial
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from c3nn.errors import InputError
from c3nn.maps import harmonics
from c3nn.maps.mapset import FieldStatistics
from c3nn.maps.observing import Observation
from c3nn.maps.patch_correlation import observed_correlation, separations
from c3nn.maps.readers.tables import read_cl
from c3nn.maps.unobserved import Skies
from c3nn.schema import Strict
from c3nn.seeds import stream
from c3nn.sources.simulated_skies import SimulatedSkies, lognormal_sky
from c3nn.sources.source import Ingredients, Prepared, share

# The share of the variance that the Gaussian twin of a lognormal sky may lack.
_TWIN_TOLERANCE = 2e-4


class SpectrumTable(Strict):
    """A user's table of ell and C_ell. `column` picks one of several spectra."""

    file: Path
    column: int | str | None = None


class RandomSky(SimulatedSkies):
    """One channel: a lognormal sky, or the Gaussian one with the same two-point function.

    The spectrum is a user's, or that of sources at `redshift` in a `cosmology`. `shift` is by
    default the fit of Hilbert et al. (2011) at that redshift.
    """

    planned_channels = 1
    kind: Literal["random_sky"] = "random_sky"
    distribution: Literal["gaussian", "lognormal"]
    cosmology: str | None = None
    spectrum: SpectrumTable | None = None
    redshift: float = Field(default=1.0334, ge=0.05, le=5)
    shift: PositiveFloat | None = None

    @model_validator(mode="after")
    def _has_one_spectrum(self) -> Self:
        if (self.cosmology is None) == (self.spectrum is None):
            raise ValueError("give either cosmology or spectrum")
        return self

    def files(self) -> list[Path]:
        return [self.spectrum.file] if self.spectrum else []

    def check(self, observation: Observation) -> None:
        if observation.noise:
            observation.noise.densities(1, f"datasets.{observation.name}.noise")

    def prepare(self, ingredients: Ingredients) -> Prepared:
        """The lognormal sky's `gaussian` spectrum, `shift` and `spectra` (1, 1, ℓ).

        The last includes the power that exponentiation puts beyond the band limit. Patches sample
        points, and see it. The Gaussian twin is drawn with it, or its variance would give it away.
        """
        from glass import lognormal_shift_hilbert2011

        from c3nn.maps.spectra import convergence_spectrum, solve_lognormal

        if self.spectrum:
            origin = str(self.spectrum.file)
            wanted = read_cl(self.spectrum.file, self.spectrum.column)[: self.band_limit + 1]
            wanted = np.append(0, wanted[1:])
        else:
            assert ingredients.cosmology
            origin = f"sources at z = {self.redshift:g}"
            wanted = convergence_spectrum(ingredients.cosmology, self.redshift, self.band_limit)
        variance = harmonics.variance(wanted)
        if not variance > 0:
            raise InputError(f"{origin}: has no power from ell = 1 to {self.band_limit}")

        shift = self.shift or lognormal_shift_hilbert2011(self.redshift)
        too_skewed = InputError(
            f"{origin}: no lognormal field of shift {shift:.3g} has this spectrum, whose rms is "
            f"{variance**0.5:.3g}; set a larger shift"
        )
        if variance > 4 * shift**2:
            raise too_skewed
        gaussian, realised = solve_lognormal(wanted / shift**2)
        realised *= shift**2
        if harmonics.variance(np.abs(realised[: len(wanted)] - wanted)) > 0.02 * variance:
            raise too_skewed
        below = np.cumsum((2 * np.arange(len(realised)) + 1) * realised)
        lmax = np.searchsorted(below, (1 - _TWIN_TOLERANCE) * below[-1])
        spectra = realised[None, None, : lmax + 1]
        return {"gaussian": gaussian, "shift": np.array(shift), "spectra": spectra}

    def open(self, ingredients: Ingredients, prepared: Prepared, shard: int) -> Skies:
        in_pixels = partial(harmonics.synthesise, nside=self.nside)

        def read(sky: int) -> np.ndarray:
            rng = stream(ingredients.seed, "sky", self.realisation, sky)
            if self.distribution == "lognormal":
                kappa = lognormal_sky(prepared["gaussian"], in_pixels, rng)
                kappa *= np.float32(prepared["shift"])
            else:
                kappa = in_pixels(harmonics.draw(prepared["spectra"][0, 0], rng))
            return kappa[None] - np.float32(kappa.mean(dtype=np.float64))

        groups = share(self.skies, self.skies_per_shard, shard)
        return Skies(groups, read, 1, self.nside, "Gaussian and lognormal skies")

    def statistics(self, prepared: Prepared, observation: Observation) -> FieldStatistics:
        r = separations(observation.patches.side)
        xi = observed_correlation(prepared["spectra"], self.nside, observation)
        if self.distribution == "gaussian":
            return FieldStatistics("gaussian", r, xi)
        if observation.noise or observation.smoothing:
            return FieldStatistics("other", r, xi)
        return FieldStatistics("lognormal", r, xi, float(prepared["shift"]))
