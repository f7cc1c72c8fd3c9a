"""A user's HEALPix skies."""

from typing import Literal

from c3nn.errors import InputError
from c3nn.maps.readers.map_files import MapFiles
from c3nn.maps.unobserved import Skies
from c3nn.sources.sky_files import SkyFiles
from c3nn.sources.source import Ingredients


class HealpixFiles(MapFiles, SkyFiles):
    """`ordering` is for files whose header does not give it."""

    kind: Literal["healpix"] = "healpix"
    ordering: Literal["ring", "nested"] | None = None

    def file_count(self) -> int:
        return len(self.map_files()[: self.skies])

    def open_all(self, ingredients: Ingredients) -> Skies:
        from c3nn.maps.readers.healpix import open_healpix

        skies = open_healpix(self, self.arrays(), self.ordering, self.nside)
        if self.skies and (found := len(skies.groups)) < self.skies:
            raise InputError(f"{self.path}: has {found} skies, not the {self.skies} asked for")
        return skies._replace(groups=dict(list(skies.groups.items())[: self.skies]))
