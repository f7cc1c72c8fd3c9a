"""What 20 tuning trials cost, in epochs of one model, and what their winner scores.

python benchmarks/tuning.py STORE_A STORE_B [--to-the-end]

--to-the-end also runs 20 trials that are neither pruned nor cut short, on the same split.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import optuna

from c3nn.learn import tuning
from c3nn.learn.paper_trainer import PaperTrainer
from c3nn.learn.round_two import RoundTwo
from c3nn.learn.sample import Sample
from c3nn.learn.settings import Hyperparameters, Settings
from c3nn.learn.trainer import new_model
from c3nn.learn.workspace import Workspace
from c3nn.maps.readers import read_maps


def since(began):
    return time.perf_counter() - began


def start(sample, settings, hyperparameters):
    model = new_model(sample, settings.model, settings.seed, basis=None)
    return PaperTrainer(sample, model, hyperparameters, settings)


def finish(training):
    training.advance(training.settings.epochs * training.steps_an_epoch)
    return training


def seconds_an_epoch(sample, settings):
    training = start(sample, settings, Hyperparameters())
    training.advance(1)  # compiles
    began = time.perf_counter()
    training.advance(1 + 2 * training.steps_an_epoch)
    return since(began) / 2


def pruned(sample, settings):
    with TemporaryDirectory() as state:
        workspace = Workspace(Path(state))
        tuning.run_trials(sample, settings, workspace)
        return tuning.winner(sample, settings, workspace)[1]


def to_the_end(sample, settings):
    def objective(trial):
        training = start(sample, settings, tuning.suggest(trial, settings)[1])
        return tuning.score(finish(training))["validation_loss"]

    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=settings.seed))
    study.optimize(objective, settings.trials)
    return Hyperparameters(**study.best_params)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stores", nargs=2)
    parser.add_argument("--to-the-end", action="store_true")
    parser.add_argument("--batch-size", type=int, default=256)
    parser.add_argument("--epochs", type=int, default=100)
    parser.add_argument(
        "--test", type=float, default=0.25, help="the fraction of skies for testing"
    )
    options = parser.parse_args()
    split = {"validation": 0.17, "test": options.test}
    settings = Settings(batch_size=options.batch_size, epochs=options.epochs, split=split)
    sample = Sample(tuple(map(read_maps, options.stores)), settings)
    epoch = seconds_an_epoch(sample, settings)
    print(f"{len(sample.train)} training maps, {epoch:.2f} s an epoch")

    def report(name, model, seconds):
        moments = sample.measure(model.moments, sample.rows).flatten(1).numpy()
        totals = RoundTwo(sample, moments, settings.model, settings).totals()
        low, high = totals["test_interval"]
        print(
            f"{name}: {seconds:.0f} s = {seconds / epoch:.0f} epochs; "
            f"test {totals['accuracy']['test']:.1%} ({low:.1%} to {high:.1%})",
            flush=True,
        )

    for method in [pruned, to_the_end][: 1 + options.to_the_end]:
        began = time.perf_counter()
        winner = method(sample, settings)
        seconds = since(began)
        model = finish(start(sample, settings, winner)).model
        print(f"{method.__name__} chose {winner}, and with its training took {since(began):.0f} s")
        report(method.__name__, model, seconds)


if __name__ == "__main__":
    main()
