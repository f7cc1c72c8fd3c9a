"""Convergence maps as CosmoGridV1 projected them."""

from typing import Literal

from c3nn.maps.unobserved import Skies
from c3nn.sources.sky_files import CosmoGridFolder
from c3nn.sources.source import Ingredients


class CosmoGridProjected(CosmoGridFolder):
    """`sample` picks among the surveys of a file that has several."""

    prefixes = ("perm", "run")
    kind: Literal["cosmogrid_projected"] = "cosmogrid_projected"
    file: str = "projected_probes_maps_nobaryons512.h5"
    sample: str | None = None

    def open_all(self, ingredients: Ingredients) -> Skies:
        from c3nn.maps.readers.cosmogrid import open_projected

        return open_projected(self.sky_files(), self.nside, self.sample)
