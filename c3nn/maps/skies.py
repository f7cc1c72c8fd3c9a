"""Full skies from any source, and the files in which projected ones are kept."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from c3nn.errors import InputError
from c3nn.files import whole
from c3nn.maps import born, harmonics
from c3nn.maps.fields import lognormal_sky
from c3nn.maps.harmonics import Harmonics
from c3nn.maps.plan import shard_count
from c3nn.maps.readers.settings import SkyFiles
from c3nn.maps.redshifts import distributions
from c3nn.maps.settings import Lightcone, RandomSky, Recipe
from c3nn.seeds import stream

# N-body skies are kept down to 2.6′, below half a patch pixel.
_KEPT_LMAX = 4096
_HALF_PEAK = 30_000
_DESCRIPTION = ("channels", "nside", "source", "independent")


class Skies(NamedTuple):
    """Some of a source's skies. `read(i)` is sky i, (K, pixels) in RING order or its harmonics."""

    groups: dict[int, str]
    read: Callable[[int], np.ndarray | Harmonics]
    channels: int
    nside: int
    source: str
    independent: bool = True


def load(path: Path) -> np.lib.npyio.NpzFile:
    """Open an .npz file that an earlier stage wrote."""
    arrays = np.load(path)
    if arrays.get("format") != 1:
        raise InputError(f"{path}: is not of format 1; delete it and run again")
    return arrays


def save(path: Path, **arrays: object) -> None:
    with whole(path) as file:
        np.savez(file, format=1, **arrays)  # type: ignore[arg-type]


def open_shard(recipe: Recipe, prepared: Path, shard: int) -> Skies:
    """One shard's skies, which are drawn, projected or read when asked for."""
    source = recipe.source
    if isinstance(source, SkyFiles):
        from c3nn.maps.readers.skies import open_skies

        files = open_skies(source, distributions(recipe.redshifts) if recipe.redshifts else None)
        share = np.array_split(np.arange(len(files.groups)), shard_count(recipe))[shard]
        groups = {sky: files.groups[sky] for sky in share.tolist()}
        return Skies(
            groups, files.read, files.channels, files.nside, files.source, files.independent
        )

    assert isinstance(source, Lightcone | RandomSky)
    with load(prepared) as arrays:
        model = dict(arrays)
    numbers = range(source.skies)[shard * source.skies_per_shard :][: source.skies_per_shard]
    groups = {sky: str(sky) for sky in numbers}
    draw: Callable[[int], np.ndarray | Harmonics]
    if isinstance(source, Lightcone):
        draw, name = partial(_lightcone, source, model, recipe.seed), "lognormal lightcone"
    else:
        draw, name = partial(_random, source, model, recipe.seed), "Gaussian and lognormal skies"
    return Skies(groups, draw, len(model["spectra"]), source.nside, name)


def _lightcone(source: Lightcone, model: dict[str, np.ndarray], seed: int, sky: int) -> Harmonics:
    grid = harmonics.Quadrature(source.band_limit)
    contrasts = (
        lognormal_sky(gaussian, grid.synthesise, stream(seed, "shell", source.realisation, sky, b))
        for b, gaussian in enumerate(model["gaussian"])
    )
    alm = np.array([grid.analyse(kappa) for kappa in born.project(model["weights"], contrasts)])
    alm[:, 0] = 0  # the grid's points differ in area, so their plain mean was not the sky's
    return Harmonics(alm, source.nside)


def _random(source: RandomSky, model: dict[str, np.ndarray], seed: int, sky: int) -> np.ndarray:
    rng = stream(seed, "sky", source.realisation, sky)
    in_pixels = partial(harmonics.synthesise, nside=source.nside)
    if source.distribution == "lognormal":
        kappa = np.float32(model["shift"]) * lognormal_sky(model["gaussian"], in_pixels, rng)
    else:
        kappa = in_pixels(harmonics.draw(model["spectra"][0, 0], rng))
    return kappa[None] - np.float32(kappa.mean(dtype=np.float64))


def keep(path: Path, skies: Skies, order: Iterable[int]) -> None:
    """Keep the skies numbered in `order` as half-precision harmonics.

    Smoothing starts from harmonics, and they take a sixth of the room of float32 pixels.
    """
    lmax = min(3 * skies.nside - 1, _KEPT_LMAX)
    arrays = {key: getattr(skies, key) for key in _DESCRIPTION}
    for number in order:
        sky = skies.read(number)
        alm = sky.alm if isinstance(sky, Harmonics) else [harmonics.analyse(k, lmax) for k in sky]
        parts = np.asarray(alm).view(np.float32)
        unit = np.abs(parts).max(axis=1, keepdims=True) / np.float32(_HALF_PEAK)
        arrays |= {f"alm{number}": (parts / unit).astype(np.float16), f"unit{number}": unit}
    save(path, numbers=list(skies.groups), groups=list(skies.groups.values()), **arrays)


def open_kept(path: Path) -> Skies:
    """The skies that `keep` wrote."""

    def read(number: int) -> Harmonics:
        with load(path) as kept:
            parts = kept[f"alm{number}"] * kept[f"unit{number}"]
            return Harmonics(parts.view(np.complex64), kept["nside"].item())

    with load(path) as kept:
        groups = dict(zip(kept["numbers"].tolist(), kept["groups"].tolist(), strict=True))
        return Skies(groups, read, **{key: kept[key].item() for key in _DESCRIPTION})
