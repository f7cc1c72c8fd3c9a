"""Choosing round one's hyper-parameters with Optuna, in few passes over the maps.

A filter can find nothing for epochs and then lead, so no trial is judged before its end. Trials
are made cheap in two other ways: a cohort of them shares the maps' transforms, and on a large
sample they are rehearsals, with thinner batches. The best rehearsal then meets the first guess in
a final on all the maps.
"""

import logging
from collections.abc import Iterator
from itertools import batched
from typing import Any

import numpy as np
import pandas as pd
from optuna.trial import FrozenTrial, TrialState
from tqdm import tqdm, trange

from c3nn.errors import InputError
from c3nn.learn.journal import finished_trials, record_trial
from c3nn.learn.paper_trainer import PaperTrainer, advance, measure_cohort
from c3nn.learn.path import Lasso
from c3nn.learn.sample import Sample
from c3nn.learn.settings import Architecture, Hyperparameters, Settings
from c3nn.learn.trainer import load_trainers, new_model, save_trainers
from c3nn.learn.trial_draws import chosen, draw
from c3nn.learn.workspace import Workspace

LOG = logging.getLogger("c3nn")
COHORT = 10  # trials that are drawn, and trained, together
REHEARSED_MAPS, THINNEST_BATCH = 800, 16  # the fewest in an epoch, and in a step
FEWEST_SCORED = 512  # maps to which a head is fitted
TRIAL_COLUMNS = [
    *("trial", "state", "validation_loss", "validation_accuracy", "epochs"),
    *("gamma", "learning_rate", "phi", "optimizer", "filters", "size", "order", "reason"),
]
_STATES = {TrialState.COMPLETE: "complete", TrialState.PRUNED: "pruned", TrialState.FAIL: "failed"}

type Choice = tuple[Architecture, Hyperparameters]


def run_trials(
    sample: Sample, settings: Settings, workspace: Workspace, worker: int = 0, workers: int = 1
) -> None:
    """Run this `worker`'s share of the trials that the study in `workspace` lacks."""
    journal, thinning = workspace.journal(settings), _thinning(sample, settings)
    cohorts = [*batched(range(worker, settings.trials, workers), COHORT, strict=False)]
    for numbers in tqdm(cohorts, "tuning", unit="cohort", disable=None):
        finished = finished_trials(journal)
        if finished.keys() >= set(numbers):
            continue
        # The whole cohort runs, so that what is missing of it ends as it would have.
        earlier = [trial for number, trial in finished.items() if number < numbers[0] - worker]
        trials = [draw(settings, number, earlier) for number in numbers]
        choices = [chosen(settings, trial.params) for trial in trials]
        ends = _train_cohort(sample, settings, workspace, choices, thinning)
        for number, trial, choice, (training, notes) in zip(
            numbers, trials, choices, ends, strict=True
        ):
            if number in finished:
                continue
            if thinning == 1 and not training.failure:
                save_trainers([training], workspace.trial_end(*choice))
            for name, value in (notes | {"trial": number}).items():
                trial.set_user_attr(name, value)
            state = TrialState.FAIL if training.failure else TrialState.COMPLETE
            ended: FrozenTrial = trial.study.tell(trial, notes.get("validation_loss"), state)
            record_trial(journal, ended)


def trial_table(settings: Settings, workspace: Workspace) -> pd.DataFrame:
    """A row for each of the first `settings.trials` trials."""
    rows = [
        settings.model.model_dump()
        | trial.params
        | trial.user_attrs
        | {"state": _STATES[trial.state]}
        for number, trial in finished_trials(workspace.journal(settings)).items()
        if number < settings.trials
    ]
    return pd.DataFrame(rows, columns=TRIAL_COLUMNS)


def decide(sample: Sample, settings: Settings, workspace: Workspace) -> tuple[Choice, pd.DataFrame]:
    """The winner, whose whole training is left at its `trial_end`, and the table of trials.

    After a final, its two trials have their scores from it, and the rehearsals count as pruned.
    """
    trials = trial_table(settings, workspace)
    if _thinning(sample, settings) > 1 and (ranked := _ranked(trials)):
        challenger = [row for row in ranked if row][:1]
        finalists = [0] * (0 in ranked) + challenger
        choices = [chosen(settings, trials.loc[row].to_dict()) for row in finalists]
        trials.loc[ranked, "state"], trials["reason"] = "pruned", trials["reason"].astype(object)
        ends = _train_cohort(sample, settings, workspace, choices, thinning=1)
        for row, choice, (training, notes) in zip(finalists, choices, ends, strict=True):
            save_trainers([training], workspace.trial_end(*choice))
            trials.loc[row, ["state", *notes]] = [
                "failed" if training.failure else "complete",
                *notes.values(),
            ]
    if not (ranked := _ranked(trials)):
        reasons = "; ".join(trials["reason"].dropna()[:3])
        raise InputError(f"none of the {len(trials)} tuning trials succeeded: {reasons}")
    return chosen(settings, trials.loc[ranked[0]].to_dict()), trials


def scores(cohort: list[PaperTrainer]) -> Iterator[dict[str, float]]:
    """The validation loss and accuracy of each filter, under its best head as in round two.

    The head is fitted to the validation maps themselves, and to training maps if those are few.
    Fitting p coefficients to n maps lowers their loss by p / 2n, which is added back.
    """
    sample, seed = cohort[0].sample, cohort[0].settings.seed
    further = sample.some_training_rows(max(FEWEST_SCORED - len(sample.validation), 0), seed)
    rows = np.union1d(sample.validation, further)
    for moments in (each.numpy() for each in measure_cohort(cohort, rows)):
        # A mild penalty, so that separable maps do not give an overconfident head.
        head = Lasso.on_rows(sample, moments, rows).solve(0.5 / len(rows)).head
        own = sample.validate(head(moments[np.isin(rows, sample.validation)]))
        own["validation_loss"] += moments.shape[1] * (len(sample.classes) - 1) / (2 * len(rows))
        yield own


def _thinning(sample: Sample, settings: Settings) -> int:
    return max(min(len(sample.train) // REHEARSED_MAPS, settings.batch_size // THINNEST_BATCH), 1)


def _ranked(trials: pd.DataFrame) -> list[int]:
    complete = trials[trials["state"] == "complete"]
    return complete.sort_values("validation_loss", kind="stable").index.tolist()


def _train_cohort(
    sample: Sample, settings: Settings, workspace: Workspace, choices: list[Choice], thinning: int
) -> list[tuple[PaperTrainer, dict[str, Any]]]:
    """Each choice's training, resumed and taken to its end, with notes on how it did."""
    cohort = [
        PaperTrainer(
            sample,
            new_model(sample, model, settings.seed, workspace.basis),
            own,
            settings,
            thinning,
        )
        for model, own in choices
    ]
    checkpoint = workspace.cohort(choices, thinning)
    if checkpoint.exists():
        load_trainers(cohort, checkpoint)
    steps = cohort[0].steps_an_epoch
    for epoch in trange(settings.epochs, desc="epochs", leave=False, disable=None):
        if any(each.step < (epoch + 1) * steps and not each.finished for each in cohort):
            advance(cohort, (epoch + 1) * steps)
            save_trainers(cohort, checkpoint)
            going = sum(not each.finished for each in cohort)
            LOG.info("epoch %d: %d of %d trials go on", epoch + 1, going, len(cohort))
    scored = scores([each for each in cohort if not each.failure])
    verdicts = ({"reason": each.failure} if each.failure else next(scored) for each in cohort)
    return [
        (each, verdict | {"epochs": len(each.history)})
        for each, verdict in zip(cohort, verdicts, strict=True)
    ]
