"""Reading users' maps and tables, and CosmoGridV1."""

from os import PathLike
from typing import TYPE_CHECKING

from pydantic import ValidationError

from c3nn.errors import InputError

if TYPE_CHECKING:
    from c3nn.maps.mapset import MapSet


def read_maps(
    path: str | PathLike[str],
    *,
    name: str | None = None,
    key: str | None = None,
    groups: int | str | PathLike[str] | None = None,
    pixel_arcmin: float | None = None,
    mask: str | PathLike[str] | None = None,
    channels: int | None = None,
    ordering: str | None = None,
) -> MapSet:
    """One class of maps from a file, a folder, a glob or a map store. They stay on disk.

    Flat maps are (H, W), (maps, H, W) or (maps, channels, H, W) arrays in .npy, .npz, HDF5 or FITS
    files. HEALPix skies are cut into 58 patches, 20° on a side, with pixels of `pixel_arcmin` (6′).

    Args:
        name: The class's name in reports; by default the file's or folder's.
        key: The array, dataset, FITS extension or HEALPix columns, where a file has several.
        groups: A file with a label for each map or sky, or N for consecutive runs of N.
        pixel_arcmin: The pixels' size, in place of what headers say.
        mask: A map that is 0 where pixels are to be excluded.
        channels: How many consecutive planes or files make one map.
        ordering: "ring" or "nested", for skies whose header does not say.
    """
    # The workflow imports this package's settings at every start, and should not pay for numpy.
    from c3nn.maps.readers.detect import open_any
    from c3nn.maps.readers.settings import FlatFiles, HealpixFiles

    files = {"path": path, "key": key, "groups": groups, "mask": mask, "channels": channels}
    try:
        as_flat = FlatFiles.model_validate({**files, "pixel_arcmin": pixel_arcmin})
        as_skies = HealpixFiles.model_validate({**files, "ordering": ordering and ordering.lower()})
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{path}: {problem['loc'][0]}: {problem['msg']}") from error
    return open_any(as_flat, as_skies, name)
