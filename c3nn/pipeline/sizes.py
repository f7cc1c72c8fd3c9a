"""The memory and time to ask of a cluster for an experiment's jobs, from the config alone."""

from math import ceil

from c3nn.config import Config

# Several times what one core needs for an epoch of one filter at order 4.
_MINUTES_PER_GIGAPIXEL = 0.5
# A trial is a rehearsal, or its sample is small.
_EPOCHS_PER_TRIAL = 5
# Few queues grant a longer job, and one that runs out resumes on its retry.
LONGEST_MINUTES = 480


def learning_mb(config: Config, name: str) -> int:
    """The libraries, and a few copies of one batch: the store is streamed."""
    experiment = config.experiments[name]
    _, pixels = _maps_and_pixels(config, experiment.classes[0])
    return 3000 + ceil(16 * experiment.batch_size * pixels / 1e6)


def ladder_mb(config: Config, name: str) -> int:
    return _ladder_mb(config, config.experiments[name].classes)


def inference_mb(config: Config, name: str) -> int:
    return _ladder_mb(config, (config.inferences[name].dataset,))


def inference_minutes(config: Config, name: str) -> int:
    """The longest job trains the CNN once for each fold."""
    maps, pixels = _maps_and_pixels(config, config.inferences[name].dataset)
    return min(20 + ceil(_MINUTES_PER_GIGAPIXEL * 20 * maps * pixels / 1e9), LONGEST_MINUTES)


def _ladder_mb(config: Config, datasets: tuple[str, ...]) -> int:
    """Besides the libraries: the folds' products, and a few copies of every map's features."""
    maps = sum(_maps_and_pixels(config, each)[0] for each in datasets)
    return 4000 + ceil(0.06 * maps)


def ladder_minutes(config: Config, name: str) -> int:
    return _minutes(config, name, epochs=5)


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
    return min(10 + ceil(_MINUTES_PER_GIGAPIXEL * work / 1e9), LONGEST_MINUTES)


def _maps_and_pixels(config: Config, dataset: str) -> tuple[float, int]:
    chosen = config.datasets[dataset]
    return config.sources[chosen.source].size(chosen.patches)
