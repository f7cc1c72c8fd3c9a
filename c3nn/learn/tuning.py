"""Choosing round one's hyper-parameters with Optuna, in few passes over the maps.

A trial is judged by its filter alone, since round two refits the head: the score is the validation
cross-entropy under the best head, which is far less noisy than an accuracy. Trials are scored at
three rungs, and at the first two only the best quarter go on.
"""

from pathlib import Path
from typing import Any

import numpy as np
import optuna
import pandas as pd
from optuna.trial import FrozenTrial, TrialState
from tqdm import tqdm

from c3nn.core.model import mean_and_scale, standardize
from c3nn.errors import InputError
from c3nn.learn.data import Data
from c3nn.learn.journal import finished_trials, record_trial, trial_end
from c3nn.learn.path import Lasso
from c3nn.learn.recipe import Diverged, PaperRecipe
from c3nn.learn.settings import Architecture, Hyperparameters, Search, Settings
from c3nn.learn.training import new_model, validation_scores
from c3nn.seeds import stream

RUNGS = (6, 24, 96)  # in steps
FEWEST_EPOCHS = 3  # to the last rung, so that φ has had its say
SLOWER = 4  # times as much learning rate left as any trial ahead, to stay in the race
FEWEST_SCORED = 512  # maps to which a head is fitted
TRIAL_COLUMNS = [
    *("trial", "state", "validation_loss", "validation_accuracy", "epochs"),
    *("gamma", "learning_rate", "phi", "optimizer", "filters", "size", "order", "reason"),
]
_RANGES = ("gamma", "learning_rate", "phi")
_STATES = {TrialState.COMPLETE: "complete", TrialState.PRUNED: "pruned", TrialState.FAIL: "failed"}

optuna.logging.set_verbosity(optuna.logging.WARNING)


def run_trials(
    data: Data,
    settings: Settings,
    journal: Path,
    *,
    worker: int = 0,
    workers: int = 1,
    basis: Path | None = None,
) -> None:
    """Run this worker's share of the trials that `journal` lacks."""
    numbers = range(worker, settings.trials, workers)
    for number in tqdm(numbers, "tuning", unit="trial", disable=None):
        finished = finished_trials(journal)
        if number not in finished:
            trial = _run_trial(data, settings, number, [*finished.values()], journal, basis)
            record_trial(journal, trial)


def trial_table(settings: Settings, journal: Path) -> pd.DataFrame:
    """A row for each of the first `settings.trials` trials."""
    rows = [
        settings.model.model_dump()
        | trial.params
        | trial.user_attrs
        | {"state": _STATES[trial.state]}
        for number, trial in finished_trials(journal).items()
        if number < settings.trials
    ]
    return pd.DataFrame(rows, columns=TRIAL_COLUMNS)


def winner(
    data: Data, settings: Settings, journal: Path, basis: Path | None = None
) -> tuple[Architecture, Hyperparameters]:
    """The settings of the best complete trial.

    One that is behind at the last rung may only be slower than the leader. If it has far more of
    its learning rate left, both are trained to their ends and judged there.
    """
    trials = trial_table(settings, journal)
    complete = trials[trials["state"] == "complete"].sort_values("validation_loss")
    if complete.empty:
        reasons = "; ".join(trials["reason"].dropna()[:3])
        raise InputError(f"none of the {len(trials)} tuning trials succeeded: {reasons}")
    left = (complete["phi"] ** complete["epochs"]).to_numpy()
    slower = left > SLOWER * np.maximum.accumulate([0, *left[:-1]])
    slower[0] = True
    finalists = [_settings_from(settings, row) for row in complete[slower].to_dict("records")]

    def final_loss(finalist: tuple[Architecture, Hyperparameters]) -> float:
        model = new_model(data, finalist[0], settings.seed, basis)
        training = PaperRecipe(data, model, finalist[1], settings)
        try:
            training.run(trial_end(journal, *finalist))
        except Diverged:
            return np.inf
        return score(training)["validation_loss"]

    return min(finalists, key=final_loss) if len(finalists) > 1 else finalists[0]


def score(training: PaperRecipe) -> dict[str, float]:
    """The validation loss and accuracy of the filter as it stands, under its best head.

    The head is fitted to the validation maps themselves, and to training maps if those are few.
    Fitting p coefficients to n maps lowers their loss by p / 2n, which is added back.
    """
    data = training.data
    further = data.sample(max(FEWEST_SCORED - len(data.validation), 0), training.settings.seed)
    rows = np.union1d(data.validation, further)
    moments = data.measure(training.model.moments, rows).flatten(1)
    features = standardize(moments, *mean_and_scale(moments)).numpy()
    # A mild penalty, so that separable maps do not give an overconfident head.
    head = Lasso(features, data.labels[rows]).solve(0.5 / len(rows), list(range(features.shape[1])))
    scores = validation_scores(data, head.logits(features[np.isin(rows, data.validation)]))
    scores["validation_loss"] += features.shape[1] / (2 * len(rows))
    return scores


def suggest(trial: optuna.Trial, settings: Settings) -> tuple[Architecture, Hyperparameters]:
    """A point of the search space."""
    search = settings.search
    for name in _RANGES:
        trial.suggest_float(name, *getattr(search, name), log=True)
    trial.suggest_categorical("optimizer", search.optimizer)
    for name, step in (("order", 1), ("size", 4), ("filters", 1)):
        if bounds := getattr(search, name):
            low, high = bounds
            trial.suggest_int(name, low, high - (high - low) % step, step=step)
    return _settings_from(settings, trial.params)


def _first_guess(search: Search) -> dict[str, Any]:
    """The default hyper-parameters, brought within the search.

    Most of the authors' space hardly trains, and 20 draws can miss the part that does.
    """
    usual = Hyperparameters()
    optimizer = usual.optimizer if usual.optimizer in search.optimizer else search.optimizer[0]
    return {"optimizer": optimizer} | {
        name: float(np.clip(getattr(usual, name), *getattr(search, name))) for name in _RANGES
    }


def _settings_from(
    settings: Settings, chosen: dict[Any, Any]
) -> tuple[Architecture, Hyperparameters]:
    model = {name: chosen.get(name, fixed) for name, fixed in settings.model}
    hyperparameters = {name: chosen[name] for name in Hyperparameters.model_fields}
    return Architecture.model_validate(model), Hyperparameters(**hyperparameters)


def _run_trial(
    data: Data,
    settings: Settings,
    number: int,
    earlier: list[FrozenTrial],
    journal: Path,
    basis: Path | None,
) -> FrozenTrial:
    # A seed for each trial: a resumed or a second worker then repeats no parameters.
    seed = int(stream(settings.seed, "trial", number).integers(2**32))
    study = optuna.create_study(
        sampler=optuna.samplers.TPESampler(seed=seed),
        pruner=optuna.pruners.SuccessiveHalvingPruner(min_resource=RUNGS[0], reduction_factor=4),
    )
    study.add_trials(earlier)
    if number == 0:
        study.enqueue_trial(_first_guess(settings.search))
    trial = study.ask()
    model, hyperparameters = suggest(trial, settings)
    training = PaperRecipe(
        data, new_model(data, model, settings.seed, basis), hyperparameters, settings
    )

    notes: dict[str, Any] = {"trial": number}
    state = TrialState.COMPLETE
    # The last rung is at the end of an epoch, where a training can be saved.
    epochs = max(round(RUNGS[-1] / training.steps_an_epoch), FEWEST_EPOCHS)
    try:
        for rung in RUNGS:
            if not training.finished:
                training.advance(rung if rung != RUNGS[-1] else epochs * training.steps_an_epoch)
                notes |= score(training)
            trial.report(notes["validation_loss"], rung)
            if rung != RUNGS[-1] and trial.should_prune():
                state = TrialState.PRUNED
                break
        else:
            training.save(trial_end(journal, model, hyperparameters))
    except Diverged as error:
        state, notes["reason"] = TrialState.FAIL, str(error)
    for name, value in (notes | {"epochs": training.step / training.steps_an_epoch}).items():
        trial.set_user_attr(name, value)
    study.tell(trial, notes["validation_loss"] if state == TrialState.COMPLETE else None, state)
    return study.trials[-1]
