"""Round one, which finds the filters, by either trainer."""

from pathlib import Path

import numpy as np

from c3nn.core.model import best_device
from c3nn.learn.data import Data
from c3nn.learn.gauss_newton import GaussNewton
from c3nn.learn.journal import trial_end
from c3nn.learn.recipe import PaperRecipe
from c3nn.learn.settings import Architecture, Hyperparameters, Settings
from c3nn.learn.training import Training, new_model


def round_one(
    data: Data,
    architecture: Architecture,
    hyperparameters: Hyperparameters | None,
    settings: Settings,
    *,
    basis: Path | None = None,
    checkpoint: Path | None = None,
    journal: Path | None = None,
) -> tuple[Training, np.ndarray]:
    """The finished training, and every map's moments, (maps, filters × order).

    `hyperparameters` are the paper's recipe's. Gauss-Newton has none. If they come from the study
    in `journal`, training goes on from where their trial ended.
    """
    model = new_model(data, architecture, settings.seed, basis)
    training = (
        PaperRecipe(data, model, hyperparameters, settings)
        if hyperparameters
        else GaussNewton(data, model, settings)
    )
    training.run(checkpoint, journal and trial_end(journal, architecture, hyperparameters))
    moments = data.measure(model.moments, np.arange(len(data.labels)), "measuring").flatten(1)
    model.norm.calibrate(moments[data.train].to(best_device()))
    return training, moments.numpy()
