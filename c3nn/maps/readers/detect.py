"""Telling a map store, skies, flat maps and boxes apart, for users who give only a path."""

import tempfile
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import PositiveFloat
from tqdm import tqdm

from c3nn.errors import InputError
from c3nn.maps.mapset import MapSet, Stack
from c3nn.maps.patches import Patches, cut
from c3nn.maps.readers.arrays import Stored, surely_sky
from c3nn.maps.readers.flat import apply_mask, open_flat, sized
from c3nn.maps.readers.groups import read_groups
from c3nn.maps.readers.map_files import MapFiles
from c3nn.maps.readers.paths import short_name
from c3nn.maps.store import INDEX, open_store


class UnknownFiles(MapFiles):
    """A store, flat maps, boxes or skies, with the settings of them all."""

    pixel_arcmin: PositiveFloat | None = None
    ordering: Literal["ring", "nested"] | None = None
    dimensions: Literal[2, 3] | None = None
    box_size: PositiveFloat | None = None


def open_any(source: UnknownFiles) -> MapSet:
    opened = _open(source)
    if (own := len(opened.maps.shape) - 2) != (
        source.dimensions or (3 if source.box_size else own)
    ):
        raise InputError(f"{source.path}: its maps have {own} dimensions, and not {5 - own}")
    return opened


def _open(source: UnknownFiles) -> MapSet:
    if (source.path.expanduser() / INDEX).is_file():
        return _open_store(source)
    arrays = source.arrays()
    if source.ordering or arrays[0].columns or surely_sky(arrays[0].shape):
        return _cut_skies(source, arrays)
    return open_flat(source, arrays, source.pixel_arcmin, source.dimensions, source.box_size)


def _open_store(source: UnknownFiles) -> MapSet:
    store = open_store(source.path.expanduser())
    if source.groups is not None:
        store = replace(store, groups=read_groups(source.groups, len(store.groups), source.path))
    if source.mask is not None:
        store = replace(
            store, maps=apply_mask(store.maps, source.mask, source.mask_key), masked=True
        )
    return sized(store, source.pixel_arcmin, source.box_size)


def _cut_skies(source: UnknownFiles, arrays: list[Stored]) -> MapSet:
    """The patches go to a temporary file, so that only one sky is ever in memory."""
    from c3nn.maps.readers.healpix import open_healpix  # healpy is slow to load

    patches = Patches()
    if pixel_arcmin := source.pixel_arcmin:
        side = int(patches.side * patches.pixel_arcmin / pixel_arcmin)
        if not 4 <= side <= 2048:
            raise InputError(f"{source.path}: pixel_arcmin must be from 0.6 to 300 for skies")
        patches = Patches(side=side, pixel_arcmin=pixel_arcmin)
    skies, groups, masked = open_healpix(source, arrays, source.ordering), [], False
    with tempfile.TemporaryFile() as file:
        for index, group in tqdm(skies.groups.items(), "Cutting", disable=None, leave=False):
            maps = cut(np.asarray(skies.read(index)), patches)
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
        independent=skies.independent,
    )
