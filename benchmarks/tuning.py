"""What a search costs and finds, beside its first guess in each model that it may choose.

python benchmarks/tuning.py STORE_A STORE_B [--orders 3 8] [--sizes 11 55] [--every 2]

The losses are on validation maps. --every skips orders and sizes in the comparison.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from c3nn.learn import tuning
from c3nn.learn.paper_trainer import PaperTrainer, advance
from c3nn.learn.sample import Sample
from c3nn.learn.settings import Architecture, Hyperparameters, Settings
from c3nn.learn.trainer import new_model
from c3nn.learn.workspace import Workspace
from c3nn.maps.readers import read_maps


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stores", nargs=2)
    parser.add_argument("--orders", type=int, nargs=2, default=(4, 4))
    parser.add_argument("--sizes", type=int, nargs=2, default=(31, 31))
    parser.add_argument("--every", type=int, default=1)
    for name, default in (("trials", 20), ("epochs", 20), ("batch-size", 256), ("seed", 0)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = vars(parser.parse_args())
    stores, orders, sizes, every = map(options.pop, ("stores", "orders", "sizes", "every"))
    search = {"order": orders, "size": sizes}
    settings = Settings(search=search, split={"validation": 0.2, "test": 0.26}, **options)
    sample = Sample([*map(read_maps, stores)], settings)

    with TemporaryDirectory() as folder:
        began, workspace = time.perf_counter(), Workspace(Path(folder))
        tuning.run_trials(sample, settings, workspace)
        print(f"trials: {time.perf_counter() - began:.0f} s")
        _, trials = tuning.decide(sample, settings, workspace)
        print(f"with any final: {time.perf_counter() - began:.0f} s\n{trials.to_string()}")

    for order in range(orders[1], orders[0] - 1, -every):
        models = [
            Architecture(order=order, size=size)
            for size in range(sizes[0], sizes[1] + 1, 4 * every)
        ]
        networks = (new_model(sample, model, settings.seed, None) for model in models)
        cohort = [PaperTrainer(sample, each, Hyperparameters(), settings) for each in networks]
        advance(cohort, settings.epochs * cohort[0].steps_an_epoch)
        for model, score in zip(models, tuning.scores(cohort), strict=True):
            print(
                f"first guess, {order=}, size={model.size}: {score['validation_loss']:.4f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
