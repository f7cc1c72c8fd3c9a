"""The ladder beside kymatio's scattering transform on the same maps, in time and in accuracy.

python benchmarks/scattering.py STORE STORE     # after pip install kymatio
"""

import sys
import time

import torch
from kymatio.scattering2d.frontend.torch_frontend import ScatteringTorch2D

from c3nn.core.devices import best_device
from c3nn.learn.climb import climb, features_for
from c3nn.learn.intervals import Bootstrap
from c3nn.learn.rivals.classical import regress
from c3nn.learn.sample import Sample
from c3nn.learn.settings import Settings
from c3nn.maps.store import open_store

SCALES, ANGLES = 4, 4


def main():
    settings = Settings(trainer=None, split={"validation": 0.17, "test": 0.3})
    sample = Sample([*map(open_store, sys.argv[1:])], settings)
    transform = ScatteringTorch2D(SCALES, sample.window.shape[1:], ANGLES).to(best_device())

    def scattering(maps):
        """The logarithms of each channel's first and second orders, averaged over the map."""
        means = torch.cat([transform(one.contiguous()).mean(dim=(-2, -1)) for one in maps.split(1)])
        return means[..., 1:].log()

    maps = torch.tensor(sample.read(sample.rows[:64])).to(best_device())
    passes = {"ladder": features_for(sample, settings), "scattering": scattering}
    for name, measure in [*passes.items()] * 2:
        began = time.perf_counter()
        measure(maps).cpu()
        print(f"{name}: {(time.perf_counter() - began) / len(maps) * 1e3:.1f} ms a map", flush=True)

    test, ladder = sample.test, climb(sample, settings, cross_validate=False)
    logits = ladder.outputs.iloc[:, -1].to_numpy(), regress(sample, scattering)
    ours, theirs = (sample.likelihood.scores(each[test], sample.targets[test]) for each in logits)
    margin = Bootstrap(sample.labels[test], sample.groups[test], settings).margin(ours - theirs)
    print(f"ladder {ours.mean():.1%}, scattering {theirs.mean():.1%}, paired ± {margin:.1%}")


if __name__ == "__main__":
    main()
