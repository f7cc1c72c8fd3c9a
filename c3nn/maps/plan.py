"""What the workflow must know of a source before any job runs. Imports nothing heavy."""

from math import ceil
from pathlib import Path

from c3nn.maps.readers.paths import find
from c3nn.maps.readers.settings import CosmoGridProjected, CosmoGridShells, FlatFiles, HealpixFiles
from c3nn.maps.settings import (
    FlatGaussian,
    Lightcone,
    RandomSky,
    Recipe,
    RedshiftTables,
)

SKY_FILES_PER_SHARD = 5


def keeps_skies(recipe: Recipe) -> bool:
    """Whether skies are projected from shells, once, and kept for every dataset to observe.

    Other sources cost about as much to draw or read again as to keep.
    """
    return isinstance(recipe.source, Lightcone | CosmoGridShells)


def shard_count(recipe: Recipe) -> int:
    """Into how many jobs the source is split."""
    match recipe.source:
        case FlatGaussian() as source:
            return ceil(source.maps / source.maps_per_shard)
        case RandomSky() | Lightcone() as source:
            return ceil(source.skies / source.skies_per_shard)
        case CosmoGridShells() as source:
            return len(source.sky_files())
        case CosmoGridProjected() as source:
            return ceil(len(source.sky_files()) / SKY_FILES_PER_SHARD)
        case HealpixFiles() as source:
            # A sky may be spread over a file for each channel, so this only bounds the count.
            return ceil(len(find(source.path)[: source.skies]) / SKY_FILES_PER_SHARD)
    return 1


def input_files(recipe: Recipe) -> list[Path]:
    """The user's files that the source depends on."""
    source = recipe.source
    files = list(recipe.redshifts.files) if isinstance(recipe.redshifts, RedshiftTables) else []
    if isinstance(source, RandomSky) and source.spectrum:
        files.append(source.spectrum.file)
    if not isinstance(source, FlatGaussian | RandomSky | Lightcone):
        files += source.files()
    return [file.expanduser() for file in files]


def memory_mb(recipe: Recipe) -> int:
    """Enough memory for any one job of the source, with up to five channels."""
    if isinstance(recipe.source, FlatGaussian | FlatFiles):
        return 1500
    return 1000 + ceil(1200 * _size(recipe))


def minutes(recipe: Recipe) -> int:
    """Ample time for any one job of the source on one core."""
    skies = getattr(recipe.source, "skies_per_shard", SKY_FILES_PER_SHARD)
    return 10 + ceil(skies * _size(recipe) ** 1.5)


def _size(recipe: Recipe) -> float:
    """A sky's pixels, in units of nside 1024. Files not yet opened are taken for nside 2048."""
    reads_shells = isinstance(recipe.source, CosmoGridShells)
    nside = None if reads_shells else getattr(recipe.source, "nside", 1024)
    return ((nside or 2048) / 1024) ** 2
