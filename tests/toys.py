"""Small classes of maps that are quick to learn, and ways to learn them."""

import sys

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from c3nn import cli
from c3nn.learn.fit import fit
from c3nn.learn.results import Run
from c3nn.learn.sample import Sample
from c3nn.learn.settings import Settings
from c3nn.learn.workspace import open_workspace
from c3nn.maps.mapset import MapSet

QUICK = {
    "model": {"size": 5, "order": 3},
    "trials": 3,
    "epochs": 3,
    "batch_size": 32,
    "resamples": 20,
}


def blurred(width, count=60, seed=0, side=16):
    """Gaussian maps (count, 1, side, side) of unit variance, correlated over `width` pixels."""
    noise = np.random.default_rng(seed).normal(size=(count, 1, side, side))
    maps = gaussian_filter(noise, (0, 0, width, width), mode="wrap")
    return (maps / maps.std()).astype(np.float32)


def pair(first, second):
    return tuple(
        MapSet(name, maps, np.arange(len(maps)).astype(str))
        for name, maps in (("first", first), ("second", second))
    )


def quick(**changes):
    return Settings.model_validate(QUICK | changes)


def learn(classes, settings, folder, basis=None):
    """Fit, with the work kept in `folder`/state, and save the results in `folder`."""
    sample = Sample(classes, settings)
    fitted = fit(sample, settings, open_workspace(folder / "state", sample, settings, basis))
    fitted.save_stages(folder)
    fitted.save(folder, name="toy", title="Toy", provenance={})
    return Run(folder)


def kill_at(monkeypatch, owner, name, call):
    """Make the `call`-th call of a function stop the run, as a kill would."""
    original, calls = getattr(owner, name), iter(range(1, 10**6))

    def mortal(*args):
        if next(calls) == call:
            raise KeyboardInterrupt
        return original(*args)

    monkeypatch.setattr(owner, name, mortal)


def c3nn(*arguments):
    """Run the command. Gives its message on failure, or None."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as stop:
        patch.setattr("c3nn.core.devices.COMPILED", True)  # to undo what the command sets
        patch.setattr("gc.freeze", lambda: None)
        patch.setattr(sys, "argv", ["c3nn", *map(str, arguments)])
        cli.main()
    return stop.value.code or None
