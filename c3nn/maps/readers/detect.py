"""Telling a map store, HEALPix skies and flat maps apart, for users who give only a path."""

import tempfile
from dataclasses import replace

import numpy as np
from tqdm import tqdm

from c3nn.errors import InputError
from c3nn.maps.mapset import MapSet, Stack
from c3nn.maps.readers.arrays import Stored, surely_sky
from c3nn.maps.readers.flat import apply_mask, open_flat
from c3nn.maps.readers.groups import read_groups
from c3nn.maps.readers.paths import short_name
from c3nn.maps.readers.planes import open_arrays
from c3nn.maps.readers.settings import FlatFiles, HealpixFiles
from c3nn.maps.settings import Patches
from c3nn.maps.store import INDEX, open_store


def open_any(as_flat: FlatFiles, as_skies: HealpixFiles, name: str | None) -> MapSet:
    """The maps at a path, given its settings under either reading."""
    if (as_flat.path.expanduser() / INDEX).is_file():
        maps = _open_store(as_flat)
    else:
        arrays = open_arrays(as_flat.map_files(), as_flat.key)
        if as_skies.ordering or arrays[0].healpix or surely_sky(arrays[0].shape):
            maps = _cut_skies(as_skies, arrays, as_flat.pixel_arcmin)
        else:
            maps = open_flat(as_flat, arrays)
    return replace(maps, name=name or maps.name)


def _open_store(source: FlatFiles) -> MapSet:
    store = open_store(source.path.expanduser())
    if source.groups is not None:
        store = replace(store, groups=read_groups(source.groups, len(store.groups), source.path))
    if source.mask is not None:
        store = replace(store, maps=apply_mask(store.maps, source.mask), masked=True)
    return replace(store, pixel_arcmin=source.pixel_arcmin or store.pixel_arcmin)


def _cut_skies(source: HealpixFiles, arrays: list[Stored], pixel_arcmin: float | None) -> MapSet:
    """The patches go to a temporary file, so that only one sky is ever in memory."""
    from c3nn.maps.patches import cut
    from c3nn.maps.readers.healpix import open_healpix

    patches = Patches()
    if pixel_arcmin is not None:
        side = int(patches.side * patches.pixel_arcmin / pixel_arcmin)
        if not 4 <= side <= 2048:
            raise InputError(f"{source.path}: pixel_arcmin must be from 0.6 to 300 for skies")
        patches = Patches(side=side, pixel_arcmin=pixel_arcmin)
    skies, groups, masked = open_healpix(source, arrays), [], False
    with tempfile.TemporaryFile() as file:
        for index, group in enumerate(tqdm(skies.groups, "Cutting", disable=None, leave=False)):
            maps = cut(skies.read(index), patches)
            maps.tofile(file)
            groups += [group] * len(maps)
            masked = masked or bool(np.isnan(maps).any())
        if not groups:
            raise InputError(f"{source.path}: the mask covers more than half of every patch")
        file.flush()
        stack = Stack([np.memmap(file, np.float32, "r", shape=(len(groups), *maps.shape[1:]))])
    return MapSet(
        name=short_name(source.path),
        maps=stack,
        groups=np.array(groups),
        source=skies.source,
        pixel_arcmin=patches.pixel_arcmin,
        masked=masked,
        mask_dependent=masked,
        origin=str(source.path),
        nside=skies.nside,
    )
