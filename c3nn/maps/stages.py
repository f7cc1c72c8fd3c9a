"""The steps from a source to a map store, each from files to files.

    prepare → make_skies (where `plan.keeps_skies`) → observe → index

Every draw is seeded by what it is for, so shards may run in any order, on any number of threads.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from tqdm import tqdm

from c3nn.errors import InputError
from c3nn.maps import skies, statistics, store
from c3nn.maps.fields import flat_gaussian
from c3nn.maps.mapset import MapSet
from c3nn.maps.observing import observe_flat, observe_sky
from c3nn.maps.plan import keeps_skies, shard_count
from c3nn.maps.readers.settings import FlatFiles
from c3nn.maps.settings import FlatGaussian, Lightcone, Observation, RandomSky, Recipe
from c3nn.maps.store import Block
from c3nn.seeds import stream


def prepare(recipe: Recipe, out: Path) -> None:
    """Work out the spectra and weights that all of a source's shards share, into `out` (.npz)."""
    source, model = recipe.source, {}
    if isinstance(source, Lightcone | RandomSky):
        from c3nn.maps import models

        if isinstance(source, RandomSky):
            model = models.random_sky(source, recipe.cosmology)
        else:
            assert recipe.cosmology and recipe.redshifts
            model = models.lightcone(recipe.cosmology, recipe.redshifts, source.band_limit)
    skies.save(out, **model)


def make_skies(recipe: Recipe, prepared: Path, shard: int, out: Path) -> None:
    """Project one shard of skies from their shells, and keep them in `out` (.npz)."""
    projected = skies.open_shard(recipe, prepared, shard)
    skies.keep(out, projected, _progress(projected.groups, "Projecting", "sky"))


def observe(recipe: Recipe, observation: Observation, made: Path, shard: int, out: Path) -> None:
    """Write one shard of a store: `out` (.npy) and its .json twin.

    `made` is that shard's file of skies if the source keeps them, and else the prepared file.
    """
    source = recipe.source
    if isinstance(source, FlatGaussian):
        blocks = _draw_flat(source, recipe.seed, shard)
        origin = store.Origin("Gaussian random fields", None)
    elif isinstance(source, FlatFiles):
        blocks, origin = _observe_flat_files(source, observation, recipe.seed)
    else:
        kept = keeps_skies(recipe)
        opened = skies.open_kept(made) if kept else skies.open_shard(recipe, made, shard)
        blocks = _observe_skies(opened, observation, recipe.seed)
        pixel_arcmin = observation.patches.pixel_arcmin
        origin = store.Origin(
            opened.source, pixel_arcmin, opened.independent, opened.nside, mask_dependent=True
        )
    # A user's maps may have a mask, or an offset that dwarfs their structure.
    compact = keeps_skies(recipe) or isinstance(source, FlatGaussian | RandomSky)
    store.write_shard(out, blocks, origin, compact=compact)


def index(
    recipe: Recipe,
    observation: Observation,
    prepared: Path,
    shards: Sequence[Path],
    out: Path,
    provenance: dict[str, Any],
) -> None:
    """Write `out`, the store.json beside the shards, with what theory knows of the maps."""
    theory = None
    if isinstance(recipe.source, FlatGaussian):
        theory = statistics.flat_statistics(recipe.source)
    elif isinstance(recipe.source, Lightcone | RandomSky):
        with skies.load(prepared) as model:
            theory = statistics.sky_statistics(recipe.source, dict(model), observation)
    store.write_index(out, shards, name=observation.name, statistics=theory, provenance=provenance)


def build(recipe: Recipe, observation: Observation, folder: Path) -> MapSet:
    """Run every step in this process, as a notebook would, and open the store in `folder`."""
    shards = [folder / f"shard_{shard}.npy" for shard in range(shard_count(recipe))]
    if (folder / store.INDEX).exists():
        raise InputError(f"{folder}: already holds a store; choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder) as scratch:
        prepared = Path(scratch, "prepared.npz")
        made = Path(scratch, "skies.npz") if keeps_skies(recipe) else prepared
        prepare(recipe, prepared)
        for shard, path in enumerate(shards):
            if keeps_skies(recipe):
                make_skies(recipe, prepared, shard, made)
            observe(recipe, observation, made, shard, path)
        settings = {"recipe": recipe, "observation": observation}
        provenance = {key: value.model_dump(mode="json") for key, value in settings.items()}
        index(recipe, observation, prepared, shards, folder / store.INDEX, provenance)
    return store.open_store(folder)


def _draw_flat(source: FlatGaussian, seed: int, shard: int) -> Iterator[Block]:
    share = range(source.maps)[shard * source.maps_per_shard :][: source.maps_per_shard]
    for number in _progress(share, "Drawing", "map"):
        field = flat_gaussian(source, stream(seed, "flat", source.realisation, number))
        yield Block(str(number), field[None, None])


def _observe_flat_files(
    source: FlatFiles, observation: Observation, seed: int
) -> tuple[Iterator[Block], store.Origin]:
    from c3nn.maps.readers.flat import open_flat

    opened = open_flat(source)
    changed = observation.noise or observation.smoothing
    if changed and opened.pixel_arcmin is None:
        raise InputError(f"{source.path}: noise and smoothing need the source's pixel_arcmin")

    def blocks() -> Iterator[Block]:
        for number in _progress(range(len(opened.groups)), "Reading", "map"):
            (channels,) = opened.maps[np.array([number])]
            if changed and opened.pixel_arcmin:
                channels = observe_flat(channels, opened.pixel_arcmin, observation, seed, number)
            yield Block(str(opened.groups[number]), channels[None])

    smoothed = opened.mask_dependent or bool(observation.smoothing)
    origin = store.Origin(
        opened.source, opened.pixel_arcmin, opened.independent, mask_dependent=smoothed
    )
    return blocks(), origin


def _observe_skies(opened: skies.Skies, observation: Observation, seed: int) -> Iterator[Block]:
    for number in _progress(opened.groups, "Observing", "sky"):
        maps = observe_sky(opened.read(number), observation, seed, number)
        yield Block(opened.groups[number], maps)
    if not opened.groups:
        side = observation.patches.side
        yield Block("", np.empty((0, opened.channels, side, side)))


def _progress(numbers: Iterable[int], doing: str, unit: str) -> Iterable[int]:
    return tqdm(numbers, desc=doing, unit=unit, disable=None, leave=False)
