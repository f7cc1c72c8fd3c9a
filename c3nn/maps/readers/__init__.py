"""Reading users' maps and tables, and CosmoGridV1."""

from dataclasses import replace
from os import PathLike

from pydantic import ValidationError

from c3nn.errors import InputError
from c3nn.maps.mapset import MapSet
from c3nn.maps.readers.detect import UnknownFiles, open_any


def read_maps(
    path: str | PathLike[str],
    *,
    name: str | None = None,
    key: str | None = None,
    groups: int | str | PathLike[str] | None = None,
    pixel_arcmin: float | None = None,
    mask: str | PathLike[str] | None = None,
    mask_key: str | None = None,
    channels: int | None = None,
    ordering: str | None = None,
    dimensions: int | None = None,
    box_size: float | None = None,
) -> MapSet:
    """One class of maps from a file, a folder, a glob or a map store. They stay on disk.

    Flat maps are (H, W), (maps, H, W) or (maps, channels, H, W) arrays in .npy, .npz, HDF5 or FITS
    files. HEALPix skies are cut into 58 patches, 20° on a side, with pixels of `pixel_arcmin` (6′).
    Boxes are arrays like those of flat maps, with one more axis.

    Args:
        name: The class's name in reports; by default the file's or folder's.
        key: The array, dataset, FITS extension or HEALPix columns, where a file has several.
        groups: A file with a label for each map or sky, or N for consecutive runs of N.
        pixel_arcmin: The pixels' size, in place of what headers say.
        mask: A map that is 0 where pixels are to be excluded.
        mask_key: As `key`, for the mask's file.
        channels: How many consecutive planes or files make one map.
        ordering: "ring" or "nested", for skies whose header does not say.
        dimensions: 3 for boxes and 2 for flat maps, where the shape could be either.
        box_size: The boxes' longest side, in Mpc/h.

    >>> import numpy as np
    >>> file = getfixture("tmp_path") / "slabs.npy"
    >>> np.save(file, np.random.default_rng(0).normal(size=(4, 32, 32)))
    >>> maps = read_maps(file, groups=2)
    >>> maps.name, maps.maps.shape, maps.groups.tolist()
    ('slabs', (4, 1, 32, 32), ['0', '0', '1', '1'])
    """
    given: dict[str, object] = {
        "path": path,
        "key": key,
        "groups": groups,
        "mask": mask,
        "mask_key": mask_key,
        "channels": channels,
    }
    given |= {"pixel_arcmin": pixel_arcmin, "ordering": ordering and ordering.lower()}
    given |= {"dimensions": dimensions, "box_size": box_size}
    try:
        source = UnknownFiles.model_validate(given)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{path}: {problem['loc'][0]}: {problem['msg']}") from error
    maps = open_any(source)
    return replace(maps, name=name or maps.name)
