"""A lightcone of lognormal matter shells."""

from typing import Literal

import numpy as np

from c3nn.errors import InputError
from c3nn.maps.harmonics import Harmonics, Quadrature
from c3nn.maps.mapset import FieldStatistics
from c3nn.maps.observing import Observation
from c3nn.maps.patch_correlation import observed_correlation, separations
from c3nn.maps.redshifts import distributions, farthest_source
from c3nn.maps.unobserved import Skies
from c3nn.seeds import stream
from c3nn.sources.simulated_skies import SimulatedSkies, lognormal_sky
from c3nn.sources.source import Ingredients, Prepared, share

# Fixed, so that shell b has the same phases in every cosmology and survey.
SHELL_EDGES = np.append(np.linspace(0, 1, 21), [1.15, 1.35, 1.6, 1.9, 2.4, 3, 4, 6, 10])


class Lightcone(SimulatedSkies):
    """Lognormal matter shells in a `cosmology`, projected for each redshift bin of a `survey`."""

    keeps_skies = True
    kind: Literal["lightcone"] = "lightcone"
    cosmology: str
    survey: str = "des_y3"

    def prepare(self, ingredients: Ingredients) -> Prepared:
        """Each shell's `gaussian` spectrum and Born `weights`, and the `spectra` (K, K, ℓ) of κ."""
        from c3nn.maps import born
        from c3nn.maps.spectra import shell_spectra, solve_lognormal

        cosmology, redshifts, lmax = ingredients.cosmology, ingredients.redshifts, self.band_limit
        assert cosmology and redshifts
        z, nz = distributions(redshifts)
        farthest = farthest_source(z, nz)
        if farthest > SHELL_EDGES[-1]:
            raise InputError(
                f"{getattr(redshifts, 'files', [redshifts])[0]}: n(z) reaches z = {farthest:g}, "
                f"and the lightcone ends at {SHELL_EDGES[-1]:g}"
            )
        edges = SHELL_EDGES[: np.searchsorted(SHELL_EDGES, farthest) + 1]
        weights = born.shell_weights(born.background(cosmology), edges[:-1], edges[1:], z, nz)
        shells = [solve_lognormal(spectrum) for spectrum in shell_spectra(cosmology, edges, lmax)]
        realised = np.array([shell.realised[: lmax + 1] for shell in shells])
        return {
            "weights": weights,
            "gaussian": np.array([shell.gaussian for shell in shells]),
            "spectra": np.einsum("jb,kb,bl->jkl", weights, weights, realised),
        }

    def open(self, ingredients: Ingredients, prepared: Prepared, shard: int) -> Skies:
        from c3nn.maps.born import project

        grid, weights = Quadrature(self.band_limit), prepared["weights"]

        def shell(sky: int, number: int) -> np.ndarray:
            rng = stream(ingredients.seed, "shell", self.realisation, sky, number)
            return lognormal_sky(prepared["gaussian"][number], grid.synthesise, rng)

        def read(sky: int) -> Harmonics:
            kappa = project(weights, (shell(sky, number) for number in range(weights.shape[1])))
            alm = np.array([grid.analyse(channel) for channel in kappa])
            alm[:, 0] = 0  # the grid's points differ in area, so their plain mean was not the sky's
            return Harmonics(alm, self.nside)

        groups = share(self.skies, self.skies_per_shard, shard)
        return Skies(groups, read, len(weights), self.nside, "lognormal lightcone")

    def statistics(self, prepared: Prepared, observation: Observation) -> FieldStatistics | None:
        xi = observed_correlation(prepared["spectra"], self.nside, observation, self.band_limit)
        return FieldStatistics("other", separations(observation.patches.side), xi)
