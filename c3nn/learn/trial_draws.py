"""What each tuning trial tries."""

from typing import Any

import numpy as np
import optuna
from optuna.trial import FrozenTrial
from scipy.stats import qmc

from c3nn.learn.journal import new_study
from c3nn.learn.settings import Architecture, Hyperparameters, Search, Settings
from c3nn.seeds import stream

# Where filters sharpen and then settle. It is 2% of the authors' space, so 20 draws would miss it.
PROMISING = {"gamma": (1e-3, 1e-2), "learning_rate": (0.03, 0.3), "phi": (0.15, 0.7)}
STEPS = {"order": 1, "size": 4, "filters": 1}


def draw(settings: Settings, number: int, earlier: list[FrozenTrial]) -> optuna.Trial:
    """Trial `number`: the first guess, or TPE's choice after `earlier` ones, or a promising one."""
    # A seed for each trial: a resumed or a second worker then repeats no parameters.
    seed = int(stream(settings.seed, "trial", number).integers(2**32))
    study = new_study(sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=1))
    study.add_trials(earlier)
    guess, sizes = _first_guess(settings), settings.search.size
    if number == 0:
        study.enqueue_trial(guess)
    elif number == 1 and sizes and sizes[0] < guess["size"]:
        study.enqueue_trial(guess | {"size": sizes[0]})  # a small filter sharpens soonest
    elif not earlier:
        study.enqueue_trial(_promising(settings, number))
    trial = study.ask()
    for name in PROMISING:
        trial.suggest_float(name, *getattr(settings.search, name), log=True)
    trial.suggest_categorical("optimizer", settings.search.optimizer)
    for name, values in _shapes(settings.search).items():
        trial.suggest_int(name, values[0], values[-1], step=values.step)
    return trial


def chosen(settings: Settings, values: dict[Any, Any]) -> tuple[Architecture, Hyperparameters]:
    """The settings of a trial that drew these `values`."""
    model = {name: values.get(name, fixed) for name, fixed in settings.model}
    hyperparameters = {name: values[name] for name in Hyperparameters.model_fields}
    return Architecture.model_validate(model), Hyperparameters(**hyperparameters)


def _shapes(search: Search) -> dict[str, range]:
    bounds = {name: getattr(search, name) for name in STEPS}
    return {name: range(own[0], own[1] + 1, STEPS[name]) for name, own in bounds.items() if own}


def _first_guess(settings: Settings) -> dict[str, Any]:
    """The default hyper-parameters and the given model, brought within the search."""
    usual, search = Hyperparameters(), settings.search
    optimizer = usual.optimizer if usual.optimizer in search.optimizer else search.optimizer[0]
    guess: dict[str, Any] = {"optimizer": optimizer}
    for name in PROMISING:
        guess[name] = float(np.clip(getattr(usual, name), *getattr(search, name)))
    for name, values in _shapes(search).items():
        guess[name] = values[abs(np.subtract(values, getattr(settings.model, name))).argmin()]
    return guess


def _promising(settings: Settings, number: int) -> dict[str, Any]:
    """A point of a Sobol sequence, which spreads the first trials over every model."""
    search = settings.search
    adaptive = [name for name in search.optimizer if name != "SGD"] or search.optimizer
    options: dict[str, Any] = _shapes(search) | {"optimizer": adaptive}
    sobol = qmc.Sobol(len(options) + len(PROMISING), rng=stream(settings.seed, "first trials"))
    shares = iter(sobol.random_base2(number.bit_length())[number - 1])
    point = {name: values[int(next(shares) * len(values))] for name, values in options.items()}
    for name, (least, most) in PROMISING.items():
        low, high = getattr(search, name)
        if max(low, least) < min(high, most):
            low, high = max(low, least), min(high, most)
        point[name] = float(np.clip(low * (high / low) ** next(shares), low, high))
    return point
