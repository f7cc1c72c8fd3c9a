"""A user's flat maps, in .npy, .npz, HDF5 or FITS files."""

from abc import abstractmethod
from typing import Literal

import numpy as np
from pydantic import PositiveFloat

from c3nn.errors import InputError
from c3nn.maps.mapset import MapSet
from c3nn.maps.patches import Patches
from c3nn.maps.readers.flat import open_flat
from c3nn.maps.readers.map_files import MapFiles
from c3nn.maps.unobserved import FlatFields
from c3nn.sources.source import USUAL_BINS, Ingredients, Prepared, Source


class ArrayFiles(MapFiles, Source):
    """What flat maps and boxes share."""

    @abstractmethod
    def _open(self) -> MapSet: ...

    def size(self, patches: Patches) -> tuple[float, int]:
        """Takes the files' bytes for float32 maps of the paper's shape."""
        pixels = USUAL_BINS * 200**2
        return sum(path.stat().st_size for path in self.files()) / 4 / pixels, pixels

    def open(self, ingredients: Ingredients, prepared: Prepared, shard: int) -> FlatFields:
        opened = self._open()

        def read(number: int) -> np.ndarray:
            return opened.maps[np.array([number])][0]

        groups = dict(enumerate(opened.groups.tolist()))
        return FlatFields(
            groups,
            read,
            opened.source,
            opened.pixel_arcmin,
            opened.origin,
            cell_mpc=opened.cell_mpc,
        )


class FlatFiles(ArrayFiles):
    kind: Literal["flat_files"] = "flat_files"
    pixel_arcmin: PositiveFloat | None = None

    def _open(self) -> MapSet:
        opened = open_flat(self, self.arrays(), self.pixel_arcmin)
        if len(opened.maps.shape) == 5:
            raise InputError(f"{self.path}: holds boxes, for which the kind is box_files")
        return opened
