"""Round one, which finds the filters, by either trainer."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
import pandas as pd
from safetensors.numpy import load_file, save

from c3nn.core.devices import best_device, device_name
from c3nn.files import read_json, write_bytes, write_json
from c3nn.learn.csv_files import write_table
from c3nn.learn.gauss_newton import GaussNewton
from c3nn.learn.moment_names import columns
from c3nn.learn.paper_trainer import PaperTrainer
from c3nn.learn.results import Run
from c3nn.learn.sample import Sample
from c3nn.learn.settings import Architecture, Settings
from c3nn.learn.trainer import new_model
from c3nn.learn.tuning import TRIAL_COLUMNS, decide, run_trials
from c3nn.learn.workspace import Workspace


@dataclass(frozen=True)
class RoundOne:
    """The trained filters, and how they came about. Each field is one result file."""

    choice: dict[str, Any]  # the model, trainer and hyperparameters, whether tuned, the device
    tensors: dict[str, np.ndarray]  # the network's state, and its filters as "weights"
    trials: pd.DataFrame
    training: pd.DataFrame
    moments: pd.DataFrame

    @property
    def model(self) -> Architecture:
        return Architecture(**self.choice["model"])

    def save(self, folder: Path) -> None:
        write_json(folder / "choice.json", {"format": 1, **self.choice})
        write_bytes(folder / "round_one.safetensors", save(self.tensors, {"format": "1"}))
        for name in ("trials", "training", "moments"):
            write_table(folder / f"{name}.csv", getattr(self, name))

    @classmethod
    def load(cls, folder: Path) -> Self:
        run, choice = Run(folder), read_json(folder / "choice.json", version=1)
        del choice["format"]
        tensors = load_file(folder / "round_one.safetensors")
        return cls(choice, tensors, run.trials, run.training, run.moments)


def round_one(sample: Sample, settings: Settings, workspace: Workspace | None = None) -> RoundOne:
    """Run the trials that `workspace` lacks, take or train the filters, and measure every map."""
    if workspace is None:
        with TemporaryDirectory() as folder:
            return round_one(sample, settings, Workspace(Path(folder)))

    model, hyperparameters = settings.model, settings.hyperparameters
    trials = pd.DataFrame(columns=TRIAL_COLUMNS)
    if settings.tuned:
        run_trials(sample, settings, workspace)
        (model, hyperparameters), trials = decide(sample, settings, workspace)

    network = new_model(sample, model, settings.seed, workspace.basis)
    trainer = (
        PaperTrainer(sample, network, hyperparameters, settings)
        if hyperparameters
        else GaussNewton(sample, network, settings)
    )
    start = workspace.trial_end(model, hyperparameters) if settings.tuned else None
    trainer.run(workspace.checkpoint(model, hyperparameters), start)
    moments = sample.measure(network.moments, sample.rows, "measuring").flatten(1)
    network.norm.calibrate(moments[sample.train].to(best_device()))

    choice = {
        "model": model.model_dump(),
        "trainer": settings.trainer,
        "hyperparameters": hyperparameters and hyperparameters.model_dump(),
        "tuned": settings.tuned,
        "device": device_name(),
    }
    state = network.state_dict() | {"weights": network.filter()}
    tensors = {name: tensor.contiguous().numpy(force=True) for name, tensor in state.items()}
    table = pd.DataFrame(
        {"label": sample.labels, "map": sample.positions}
        | {"group": sample.groups, "split": sample.splits}
        | dict(zip(columns(model.filters, model.order), moments.numpy().T, strict=True))
    )
    return RoundOne(choice, tensors, trials, pd.DataFrame(trainer.history), table)
