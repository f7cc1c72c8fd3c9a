"""The steps from a source to a map store, each from files to files.

    prepare → make_skies (where the source `keeps_skies`) → observe → index

Every draw is seeded by what it is for, so shards may run in any order, on any number of threads.
"""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from c3nn.errors import InputError
from c3nn.maps import kept_skies, store
from c3nn.maps.mapset import MapSet
from c3nn.maps.observing import Observation
from c3nn.maps.settings import Recipe
from c3nn.maps.unobserved import FlatFields, Skies


def prepare(recipe: Recipe, out: Path) -> None:
    """Work out the spectra and weights that all of a source's shards share, into `out` (.npz)."""
    store.save_arrays(out, **recipe.source.prepare(recipe))


def open_shard(recipe: Recipe, prepared: Path, shard: int) -> Skies | FlatFields:
    """One shard's skies or maps, which are drawn, projected or read when asked for."""
    with store.load_arrays(prepared) as arrays:
        return recipe.source.open(recipe, dict(arrays), shard)


def make_skies(recipe: Recipe, prepared: Path, shard: int, out: Path) -> None:
    """Project one shard of skies or patches from their matter, and keep them in `out` (.npz)."""
    kept_skies.keep(out, open_shard(recipe, prepared, shard))


def observe(recipe: Recipe, observation: Observation, made: Path, shard: int, out: Path) -> None:
    """Write one shard of a store: `out` (.npy) and its .json twin.

    `made` is that shard's file of skies if the source keeps them, and else the prepared file.
    """
    source = recipe.source
    fields = kept_skies.open_kept(made) if source.keeps_skies else open_shard(recipe, made, shard)
    blocks = fields.observe(observation, recipe.seed)
    # Beside counts, a block's one unit would be far too coarse for the convergence.
    compact = source.compact and (observation.channels == "matter" or not source.count_channels())
    store.write_shard(out, blocks, fields.origin(observation), compact=compact)


def index(
    recipe: Recipe,
    observation: Observation,
    prepared: Path,
    shards: Sequence[Path],
    out: Path,
    provenance: dict[str, Any],
) -> None:
    """Write `out`, the store.json beside the shards, with what theory knows of the maps."""
    with store.load_arrays(prepared) as arrays:
        theory = recipe.source.statistics(arrays, observation)
    store.write_index(out, shards, name=observation.name, statistics=theory, provenance=provenance)


def build(recipe: Recipe, observation: Observation, folder: Path) -> MapSet:
    """Make a `recipe`'s maps under an `observation` in this process, and open their store.

    Both come from a `Catalog`. `folder` must not hold a store yet.

    >>> from c3nn.maps.settings import Catalog
    >>> source = {"kind": "flat_gaussian", "length": 2, "side": 16, "maps": 3}
    >>> catalog = Catalog(sources={"short": source}, datasets={"plain": {"source": "short"}})
    >>> with TemporaryDirectory() as folder:
    ...     built = build(catalog.recipe("short"), catalog.observation("plain"), Path(folder))
    ...     built.maps.shape, store.open_store(folder).name
    ((3, 1, 16, 16), 'plain')
    """
    source = recipe.source
    shards = [folder / f"shard_{shard}.npy" for shard in range(source.shard_count())]
    if (folder / store.INDEX).exists():
        raise InputError(f"{folder}: already holds a store; choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder) as scratch:
        prepared = Path(scratch, "prepared.npz")
        made = Path(scratch, "skies.npz") if source.keeps_skies else prepared
        prepare(recipe, prepared)
        for shard, path in enumerate(shards):
            if source.keeps_skies:
                make_skies(recipe, prepared, shard, made)
            observe(recipe, observation, made, shard, path)
        settings = {"recipe": recipe, "observation": observation}
        provenance = {key: value.model_dump(mode="json") for key, value in settings.items()}
        index(recipe, observation, prepared, shards, folder / store.INDEX, provenance)
    return store.open_store(folder)
