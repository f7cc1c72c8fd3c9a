"""How Gauss-Newton's test accuracy varies with its seed, on one split: that of the paper scale.

python benchmarks/seeds.py STORE_A STORE_B [--seeds 0 1 2 3 4]
"""

import argparse
import time

from c3nn.learn.contest import gauss_newton
from c3nn.learn.sample import Sample
from c3nn.learn.settings import Settings
from c3nn.maps.readers import read_maps


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stores", nargs=2)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    options = parser.parse_args()
    settings = Settings(trainer="gauss_newton", epochs=20, split={"test": 0.26})
    sample = Sample(tuple(map(read_maps, options.stores)), settings)
    for seed in options.seeds:
        began = time.perf_counter()
        logits = gauss_newton(sample, settings.model_copy(update={"seed": seed}))
        score = sample.likelihood.score(logits[sample.test], sample.targets[sample.test])
        print(f"seed {seed}: test {score:.2%} in {time.perf_counter() - began:.0f} s", flush=True)


if __name__ == "__main__":
    main()
