"""The particle shells of CosmoGridV1's runs."""

from pathlib import Path
from typing import Literal

from c3nn.maps.readers.paths import companions
from c3nn.maps.redshifts import distributions
from c3nn.maps.unobserved import Skies
from c3nn.sources.sky_files import CosmoGridFolder
from c3nn.sources.source import Ingredients, Resources


class CosmoGridShells(CosmoGridFolder):
    """Shells that are projected with the redshift distributions of `survey`.

    `baryons` adds the changes that a file of V1.1 keeps beside its shells.
    """

    keeps_skies = compact = True
    files_per_shard = 1
    prefixes = ("run",)
    kind: Literal["cosmogrid"] = "cosmogrid"
    file: str = "compressed_shells.npz"
    survey: str = "des_y3"
    baryons: bool = True

    def files(self) -> list[Path]:
        needed = (file for shells in super().files() for file in (shells, *companions(shells)))
        return list(dict.fromkeys(needed))

    def resources(self) -> Resources:
        """Shells are projected at their own nside, and take as long as several skies."""
        return Resources.for_skies(5, 2048)

    def open_all(self, ingredients: Ingredients) -> Skies:
        from c3nn.maps.readers.cosmogrid import open_shells

        assert ingredients.redshifts
        return open_shells(
            self.sky_files(), self.nside, *distributions(ingredients.redshifts), self.baryons
        )
