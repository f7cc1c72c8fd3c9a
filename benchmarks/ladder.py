"""The ladder's speed and memory, and its accuracy beside the rivals.

python benchmarks/ladder.py                      the pass, and growth with maps and channels
python benchmarks/ladder.py STORE STORE [RIVAL]  a whole fit on two map stores, beside rivals
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import torch

from c3nn.core.devices import best_device, device_name
from c3nn.learn.climb import climb, features_for
from c3nn.learn.contest import METHODS
from c3nn.learn.fit import fit_filter
from c3nn.learn.intervals import Bootstrap
from c3nn.learn.sample import Sample
from c3nn.learn.settings import Settings
from c3nn.maps.mapset import MapSet
from c3nn.maps.store import open_store

PAPER = Settings(hyperparameters={}, epochs=20, split={"test": 0.26})


class Noise:
    """White maps that are drawn as they are read, so that they take no memory."""

    def __init__(self, seed, *shape):
        self.seed, self.shape = seed, shape

    def __getitem__(self, indices):
        streams = (np.random.default_rng([self.seed, index]) for index in indices)
        maps = np.stack([each.standard_normal(self.shape[1:], np.float32) for each in streams])
        return maps * np.float32(1 + 0.01 * self.seed)


def noise_sample(count, *shape):
    groups = np.arange(count // 2)
    classes = [MapSet("", Noise(n, count // 2, *shape), groups, masked=False) for n in (0, 1)]
    return Sample(classes, Settings(trainer=None))


def timed(work, *arguments, **options):
    start = time.perf_counter()
    return work(*arguments, **options), time.perf_counter() - start


def the_pass():
    sample = noise_sample(208, 4, 200, 200)
    features = features_for(sample, Settings())
    maps = torch.tensor(sample.read(sample.rows)).to(best_device())
    times = [timed(lambda: features(maps).cpu())[1] / len(maps) * 1e3 for _ in range(12)][1:]
    print(f"pass, 4 × 200²: {np.median(times):.2f} ms a map ({min(times):.2f} to {max(times):.2f})")


def whole_fit(count, *shape):
    _, seconds = timed(lambda: climb(noise_sample(count, *shape), Settings(trainer=None)))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"fit, {count} maps of {shape}: {seconds:.1f} s, {peak:.2f} GB", flush=True)


def paper(sample, settings):
    path = fit_filter(sample, settings).round_two
    return path.head.linear(path.features)


def contest(stores, rivals):
    sample = Sample([*map(open_store, stores)], PAPER)
    ladder, seconds = timed(climb, sample, PAPER, cross_validate=False)
    for entry in ladder.findings["orders"]:
        numbers = (key for key in entry if key not in ("adds", "where"))
        print(*(f"{key} {np.round(entry[key], 4)}" for key in numbers), "adds" * entry["adds"])
    print(f"ladder: {seconds:.0f} s", flush=True)
    test, likelihood = sample.test, sample.likelihood
    bootstrap = Bootstrap(sample.labels[test], sample.groups[test], PAPER)
    ours = likelihood.scores(ladder.outputs.iloc[test, -1].to_numpy(), sample.targets[test])
    for name in rivals:
        logits, seconds = timed((METHODS | {"paper": paper})[name], sample, PAPER)
        theirs = likelihood.scores(logits[test], sample.targets[test])
        lead = f"{100 * (ours - theirs).mean():+.1f} ± {100 * bootstrap.margin(ours - theirs):.1f}"
        print(
            f"{name}: {theirs.mean():.1%} in {seconds:.0f} s; the ladder leads by {lead}",
            flush=True,
        )


if __name__ == "__main__":
    print(f"{device_name()}, {torch.get_num_threads()} threads")
    if sys.argv[1:]:
        contest(sys.argv[1:3], sys.argv[3:] or ["two_point", "paper", "cnn"])
    else:
        the_pass()
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:  # each has its own peak memory
            for case in (
                (2000, 2, 64, 64),
                (20000, 2, 64, 64),
                (1000, 13, 256, 256),
                (12, 1, 256, 256, 256),
            ):
                pool.submit(whole_fit, *case).result()
