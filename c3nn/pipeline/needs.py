"""The part of the config that each job depends on, as plain JSON.

Snakemake reruns a job when this changes, so it holds all that the job reads and nothing else.
"""

from functools import cache
from typing import Any

from c3nn.config import Config
from c3nn.learn.settings import Settings
from c3nn.maps.settings import Recipe
from c3nn.pipeline.input_files import identity

# Every job asks, and a source can have hundreds of files and as many jobs.
_files = cache(Recipe.files)
_identity = cache(lambda recipe: identity(_files(recipe)))


def source(config: Config, name: str) -> dict[str, Any]:
    recipe = config.recipe(name)
    files = {"files": _identity(recipe)} if _files(recipe) else {}
    return {"recipe": recipe.model_dump(mode="json"), **files}


def dataset(config: Config, name: str) -> dict[str, Any]:
    observation = config.observation(name).model_dump(mode="json")
    return {**source(config, config.datasets[name].source), "observation": observation}


def round_one(config: Config, name: str) -> dict[str, Any]:
    return {key: value for key, value in settings(config, name).items() if key != "resamples"}


def rival(config: Config, name: str) -> dict[str, Any]:
    return {key: settings(config, name)[key] for key in ("model", "min_scale", "split", "seed")}


def ladder(config: Config, name: str) -> dict[str, Any]:
    return rival(config, name) | {"resamples": config.experiments[name].resamples}


def ladder_twin(config: Config, name: str) -> str:
    """The first experiment whose ladder is the same: tuning the paper's filter changes none."""

    def key(own: str) -> tuple:
        return config.experiments[own].classes, labels(config, own), ladder(config, own)

    return next(other for other in config.experiments if key(other) == key(name))


def labels(config: Config, name: str) -> list[str]:
    return list(config.experiments[name].labels or config.experiments[name].classes)


def experiment(config: Config, name: str) -> dict[str, Any]:
    """All that a summary depends on, which it records as its provenance."""
    chosen = config.experiments[name]
    return {
        "scale": config.scale,
        "title": chosen.title or name,
        "labels": labels(config, name),
        "datasets": {each: dataset(config, each) for each in chosen.classes},
        "settings": settings(config, name),
        "basis": config.basis,
        "workers": config.workers if chosen.tuned else 0,
    }


def settings(config: Config, name: str) -> dict[str, Any]:
    chosen = config.experiments[name]
    unused = set() if chosen.tuned else {"search", "trials"}
    return chosen.model_dump(mode="json", include=Settings.model_fields.keys() - unused)


def inference(config: Config, name: str) -> dict[str, Any]:
    chosen = config.inferences[name]
    return {
        "dataset": dataset(config, chosen.dataset),
        "settings": chosen.settings.model_dump(mode="json", exclude_unset=True),
    }


def inference_title(config: Config, name: str) -> str:
    return config.inferences[name].title or name
