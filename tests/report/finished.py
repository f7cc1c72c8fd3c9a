"""Small experiments, run through the real stages."""

import numpy as np

from c3nn.interpret.interpretation import interpret
from c3nn.learn.fit import fit
from c3nn.learn.sample import Sample
from c3nn.learn.settings import Settings
from c3nn.maps.mapset import MapSet

MARKUP = "<b>=1+1</b>"


def planted(count, shape, step, seed=0, strength=0.5):
    """White noise, and white noise with a correlation at one `step` (channels, rows, columns)."""
    plain, base = np.random.default_rng(seed).standard_normal((2, count, *shape), np.float32)
    return plain, (base + strength * np.roll(base, step, (1, 2, 3))) / np.hypot(1, strength)


def map_sets(stacks, names=("plain", "planted"), **fields):
    groups = (np.arange(len(stacks[0])) // 4).astype(str)
    return tuple(MapSet(n, maps, groups, **fields) for n, maps in zip(names, stacks, strict=True))


def finish(folder, classes, title="A test", **settings):
    """Learn and interpret `classes` in `folder`, with fixed hyperparameters unless told not to."""
    defaults = {"hyperparameters": {}, "epochs": 2, "batch_size": 32, "resamples": 20}
    settings = Settings(**defaults | settings)
    fitted = fit(Sample(classes, settings), settings)
    fitted.save_stages(folder)
    fitted.save(folder, name=folder.name, title=title, provenance={})
    interpret(fitted.sample, folder)
    return folder
