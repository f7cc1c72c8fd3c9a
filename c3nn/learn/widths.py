"""How well each step measures the parameters, on maps that neither it nor its posterior has seen.

A *width* is the rms distance from the posterior's centre to the truth. That is the posterior's
standard deviation if it is right, and a posterior that is too narrow cannot make it smaller.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from c3nn.core.threads import side_by_side
from c3nn.learn.design import Design
from c3nn.learn.intervals import Bootstrap
from c3nn.learn.ladder.verdicts import CROSS_VALIDATION_INFLATION, FALSE_ALARMS
from c3nn.learn.likelihood import LEAST_ERROR
from c3nn.learn.posterior.emulator import Emulator
from c3nn.learn.posterior.sampling import Posterior
from c3nn.learn.settings import Settings

TEST_DRAWS, EXAMPLE_DRAWS = 256, 4096
LEAST_GAIN = 0.01  # nats, which is 1% of one width: less is within the posterior's approximations
LEVELS = {"68": 0.6827, "95": 0.9545}


class Trial(NamedTuple):
    """What posteriors make of some maps whose parameters are known. Each is (maps, P)."""

    centres: np.ndarray  # the means, in the prior's coordinates
    ranks: np.ndarray  # the share of each posterior that lies below the truth

    def coverage(self, names: list[str]) -> dict[str, dict[str, float]]:
        """How often each parameter's central intervals hold the truth."""
        return {
            name: {key: float(np.mean(abs(2 * own - 1) < level)) for key, level in LEVELS.items()}
            for name, own in zip(names, self.ranks.T, strict=True)
        }


class Inference(NamedTuple):
    """The verdict on all steps, and the top step's posterior."""

    orders: list[dict[str, Any]]
    findings: dict[str, Any]
    columns: dict[str, np.ndarray]  # for steps.csv
    example: pd.DataFrame  # each step's draws for one map
    posterior: Posterior


def fit_posterior(
    sample: Design, summaries: np.ndarray, folds: np.ndarray, seed: int, without: int | None = None
) -> Posterior:
    """From the `summaries` of all `folds`, or `without` one."""
    rows = folds != without
    theta, groups = sample.targets[rows], sample.groups[rows]
    emulator = Emulator.fit(summaries[rows], theta, groups, folds[rows], seed)
    return Posterior([*sample.parameters.names], sample.prior, emulator)


def cross_validate(
    sample: Design, summaries: np.ndarray, folds: np.ndarray, seed: int
) -> tuple[list[Posterior], Trial]:
    """A posterior fitted without each fold, and what they make of their own folds."""
    posteriors = side_by_side(
        lambda fold: fit_posterior(sample, summaries, folds, seed, fold), np.unique(folds)
    )
    return posteriors, _try(posteriors, summaries, sample.targets, folds)


def infer(sample: Design, steps: np.ndarray, folds: np.ndarray, settings: Settings) -> Inference:
    """Fit and test a posterior for each of the `steps`' held-out summaries, (steps, maps, P)."""
    names, prior, truth = [*sample.parameters.names], sample.prior, sample.targets
    # The map nearest the middle of the design, chosen before any posterior is seen.
    shown = int(((truth - truth.mean(axis=0)) ** 2).sum(axis=1).argmin())
    trials, examples, before = [], [], None
    for summaries in tqdm([0 * steps[0], *steps], "posteriors", leave=False, disable=None):
        if before is None or not np.array_equal(summaries, before):
            posteriors, trial = cross_validate(sample, summaries, folds, settings.seed)
            example = posteriors[folds[shown]].draw(summaries[[shown]], EXAMPLE_DRAWS).coordinates
        trials.append(trial)
        examples.append(pd.DataFrame(prior.values(example[0]), columns=names))
        before = summaries

    findings: dict[str, Any] = {
        "example": {"map": shown, "truth": sample.parameters.values[shown].tolist()}
    }
    # Maps that share their group and their parameters stand for a survey's patches.
    surveys = pd.DataFrame(np.c_[steps[-1], truth, folds]).groupby(
        [sample.groups, sample.parameters.points()]
    )
    if (sizes := surveys.size().to_numpy()).min() > 1:
        summaries, centres, fold = np.split(surveys.mean().to_numpy(), [len(names), -1], axis=1)
        combined = _try(posteriors, summaries, centres, fold[:, 0].round(), sizes)
        errors = prior.values(combined.centres) - prior.values(centres)
        findings["combined"] = {
            "maps": float(np.median(sizes)),
            "width": dict(zip(names, np.sqrt((errors**2).mean(axis=0)).tolist(), strict=True)),
            "coverage": combined.coverage(names),
        }

    columns = dict(zip((f"true_{n}" for n in names), sample.parameters.values.T, strict=True))
    for order, trial in enumerate(trials[1:], start=1):
        for kind, values in (("step", prior.values(trial.centres)), ("rank", trial.ranks)):
            columns |= dict(zip((f"{kind}_{order}_{n}" for n in names), values.T, strict=True))
    (posterior,) = side_by_side(
        lambda top: fit_posterior(sample, top, folds, settings.seed), steps[-1:]
    )
    example = pd.concat(dict(enumerate(examples))).rename_axis(["order", None]).reset_index(0)
    return Inference(_judge(sample, trials, settings), findings, columns, example, posterior)


def widths(errors: np.ndarray, bootstrap: Bootstrap) -> dict[str, np.ndarray]:
    """From `errors` (models, …, maps): their widths, and how far below the first model's."""
    variances = (errors**2).mean(axis=-1) + np.finfo(float).tiny
    shares = errors**2 / variances[..., None]

    def interval(value: np.ndarray, influence: np.ndarray) -> np.ndarray:
        return value[..., None] * np.exp(bootstrap.margin(influence)[..., None] * [-0.5, 0.5])

    ratios = np.sqrt(variances / variances[0])
    return {
        "width": np.sqrt(variances),
        "width_interval": interval(np.sqrt(variances), shares),
        "tightening": 1 - ratios,
        "tightening_interval": 1 - interval(ratios, shares - shares[0])[..., ::-1],
    }


def _try(
    posteriors: list[Posterior],
    summaries: np.ndarray,
    truth: np.ndarray,
    folds: np.ndarray,
    maps: np.ndarray | None = None,
) -> Trial:
    """Each fold's posterior on its `summaries`, which are each of so many `maps`."""
    whole = Trial(np.zeros(truth.shape), np.zeros(truth.shape))
    for fold, posterior in enumerate(posteriors):
        rows = folds == fold
        draws, _ = posterior.draw(summaries[rows], TEST_DRAWS, None if maps is None else maps[rows])
        whole.centres[rows] = draws.mean(axis=1)
        whole.ranks[rows] = (draws < truth[rows, None]).mean(axis=1)
    return whole


def _judge(sample: Design, trials: list[Trial], settings: Settings) -> list[dict[str, Any]]:
    """summary.json's `orders`. An order adds if it shrinks the volume of the errors."""
    names, truth = [*sample.parameters.names], sample.targets
    bootstrap = Bootstrap(sample.labels, sample.groups, settings, CROSS_VALIDATION_INFLATION)
    centres = np.array([trial.centres for trial in trials])
    saved = -np.diff(sample.likelihood.losses(centres, truth), axis=0)
    nats = saved.mean(axis=1)
    adds = bootstrap.is_positive(saved, FALSE_ALARMS / len(saved)) & (nats > LEAST_GAIN)
    intervals = bootstrap.intervals(nats, saved, (np.log(LEAST_ERROR), np.inf))
    errors = (sample.prior.values(centres) - sample.parameters.values).mT
    return [
        {"order": n + 1}
        | {
            key: dict(zip(names, values[1].tolist(), strict=True))
            for key, values in widths(errors[n : n + 2], bootstrap).items()
        }
        | {"coverage": trials[n + 1].coverage(names)}
        | {"nats": nats[n], "nats_interval": intervals[n].tolist(), "adds": bool(adds[n])}
        for n in range(len(saved))
    ]
