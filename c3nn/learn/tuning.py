"""Choosing round one's hyper-parameters with Optuna, in few passes over the maps.

A trial is judged by its filter alone, since round two refits the head: the score is the validation
cross-entropy under the best head, which is far less noisy than an accuracy. Trials are scored at
three rungs, and at the first two only the best quarter go on.
"""

from typing import Any

import numpy as np
import optuna
import pandas as pd
from optuna.trial import FrozenTrial, TrialState
from tqdm import tqdm

from c3nn.errors import InputError
from c3nn.learn.journal import finished_trials, new_study, record_trial
from c3nn.learn.paper_trainer import Diverged, PaperTrainer
from c3nn.learn.path import Lasso
from c3nn.learn.sample import Sample
from c3nn.learn.settings import Architecture, Hyperparameters, Search, Settings
from c3nn.learn.trainer import new_model
from c3nn.learn.workspace import Workspace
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


def run_trials(
    sample: Sample, settings: Settings, workspace: Workspace, worker: int = 0, workers: int = 1
) -> None:
    """Run this `worker`'s share of the trials that the study in `workspace` lacks."""
    journal = workspace.journal(settings)
    for number in tqdm(range(worker, settings.trials, workers), "tuning", disable=None):
        finished = finished_trials(journal)
        if number not in finished:
            trial = _run_trial(sample, settings, workspace, number, [*finished.values()])
            record_trial(journal, trial)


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


def winner(
    sample: Sample, settings: Settings, workspace: Workspace
) -> tuple[Architecture, Hyperparameters]:
    """The settings of the best complete trial.

    One that is behind at the last rung may only be slower than the leader. If it has far more of
    its learning rate left, both are trained to their ends and judged there.
    """
    trials = trial_table(settings, workspace)
    complete = trials[trials["state"] == "complete"].sort_values("validation_loss")
    if complete.empty:
        reasons = "; ".join(trials["reason"].dropna()[:3])
        raise InputError(f"none of the {len(trials)} tuning trials succeeded: {reasons}")
    left = (complete["phi"] ** complete["epochs"]).to_numpy()
    slower = left > SLOWER * np.maximum.accumulate([0, *left[:-1]])
    slower[0] = True
    finalists = [_settings_from(settings, row) for row in complete[slower].to_dict("records")]

    def final_loss(finalist: tuple[Architecture, Hyperparameters]) -> float:
        model = new_model(sample, finalist[0], settings.seed, workspace.basis)
        training = PaperTrainer(sample, model, finalist[1], settings)
        try:
            training.run(workspace.trial_end(*finalist))
        except Diverged:
            return np.inf
        return score(training)["validation_loss"]

    return min(finalists, key=final_loss) if len(finalists) > 1 else finalists[0]


def score(training: PaperTrainer) -> dict[str, float]:
    """The validation loss and accuracy of the filter as it stands, under its best head.

    The head is fitted to the validation maps themselves, and to training maps if those are few.
    Fitting p coefficients to n maps lowers their loss by p / 2n, which is added back.
    """
    sample = training.sample
    lacking = max(FEWEST_SCORED - len(sample.validation), 0)
    further = sample.some_training_rows(lacking, training.settings.seed)
    rows = np.union1d(sample.validation, further)
    moments = sample.measure(training.model.moments, rows).flatten(1).numpy()
    # A mild penalty, so that separable maps do not give an overconfident head.
    head = Lasso.on_rows(sample, moments, rows).solve(0.5 / len(rows)).head
    scores = sample.validate(head(moments[np.isin(rows, sample.validation)]))
    scores["validation_loss"] += moments.shape[1] * (len(sample.classes) - 1) / (2 * len(rows))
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
    sample: Sample,
    settings: Settings,
    workspace: Workspace,
    number: int,
    earlier: list[FrozenTrial],
) -> FrozenTrial:
    # A seed for each trial: a resumed or a second worker then repeats no parameters.
    seed = int(stream(settings.seed, "trial", number).integers(2**32))
    study = new_study(
        sampler=optuna.samplers.TPESampler(seed=seed),
        pruner=optuna.pruners.SuccessiveHalvingPruner(min_resource=RUNGS[0], reduction_factor=4),
    )
    study.add_trials(earlier)
    if number == 0:
        study.enqueue_trial(_first_guess(settings.search))
    trial = study.ask()
    model, hyperparameters = suggest(trial, settings)
    network = new_model(sample, model, settings.seed, workspace.basis)
    training = PaperTrainer(sample, network, hyperparameters, settings)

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
            training.save(workspace.trial_end(model, hyperparameters))
    except Diverged as error:
        state, notes["reason"] = TrialState.FAIL, str(error)
    for name, value in (notes | {"epochs": training.step / training.steps_an_epoch}).items():
        trial.set_user_attr(name, value)
    study.tell(trial, notes["validation_loss"] if state == TrialState.COMPLETE else None, state)
    return study.trials[-1]
