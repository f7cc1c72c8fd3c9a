"""A user's boxes, in .npy, .npz, HDF5 or FITS files."""

from typing import Literal

from pydantic import PositiveFloat

from c3nn.maps.mapset import MapSet
from c3nn.maps.readers.flat import open_flat
from c3nn.sources.flat_files import ArrayFiles


class BoxFiles(ArrayFiles):
    """`box_size` is their longest side, in Mpc/h."""

    dimensions = 3

    kind: Literal["box_files"] = "box_files"
    box_size: PositiveFloat | None = None

    def _open(self) -> MapSet:
        return open_flat(self, self.arrays(), dimensions=3, box_size=self.box_size)
