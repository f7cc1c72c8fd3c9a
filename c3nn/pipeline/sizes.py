"""The memory and time to ask of a cluster for an experiment's jobs, from the config alone."""

from math import ceil

from c3nn.config import Config
from c3nn.maps import plan
from c3nn.maps.readers.settings import FlatFiles
from c3nn.maps.settings import PATCHES_PER_SKY, FlatGaussian, RandomSky

# Several times what one core needs for an epoch of one filter at order 4.
_MINUTES_PER_GIGAPIXEL = 0.5
# Pruning ends most trials after an epoch or two.
_EPOCHS_PER_TRIAL = 5
# Few queues grant a longer job, and one that runs out resumes on its retry.
_LONGEST_MINUTES = 480
_REDSHIFT_BINS = 4


def learning_mb(config: Config, name: str) -> int:
    """The libraries, and a few copies of one batch: the store is streamed."""
    experiment = config.experiments[name]
    _, pixels = _maps_and_pixels(config, experiment.classes[0])
    return 3000 + ceil(16 * experiment.batch_size * pixels / 1e6)


def training_minutes(config: Config, name: str) -> int:
    return _minutes(config, name, config.experiments[name].epochs)


def tuning_minutes(config: Config, name: str) -> int:
    trials = ceil(config.experiments[name].trials / config.workers)
    return _minutes(config, name, trials * _EPOCHS_PER_TRIAL)


def _minutes(config: Config, name: str, epochs: int) -> int:
    experiment = config.experiments[name]
    order = max(experiment.search.order or [experiment.model.order])
    filters = max(experiment.search.filters or [experiment.model.filters])
    sizes = [_maps_and_pixels(config, dataset) for dataset in experiment.classes]
    work = sum(maps * pixels for maps, pixels in sizes) * epochs * filters * (order / 4) ** 1.5
    return min(10 + ceil(_MINUTES_PER_GIGAPIXEL * work / 1e9), _LONGEST_MINUTES)


def _maps_and_pixels(config: Config, dataset: str) -> tuple[float, int]:
    """About how many maps a dataset has, and the pixels in all channels of one."""
    recipe = config.recipe(config.datasets[dataset].source)
    source, patch = recipe.source, config.datasets[dataset].patches.side ** 2
    if isinstance(source, FlatGaussian):
        return source.maps, source.side**2
    if isinstance(source, FlatFiles):
        # No file is opened to plan, so take the bytes for float32 maps of the paper's shape.
        pixels = _REDSHIFT_BINS * 200**2
        return sum(path.stat().st_size for path in source.files()) / 4 / pixels, pixels
    skies = source.skies or len(plan.input_files(recipe))
    return skies * PATCHES_PER_SKY, patch * (1 if isinstance(source, RandomSky) else _REDSHIFT_BINS)
