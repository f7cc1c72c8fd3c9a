"""What round one's trainers share: epochs, validation, history and checkpoints."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import prod
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor
from tqdm import tqdm

from c3nn.core.devices import best_device
from c3nn.core.model import C3NN
from c3nn.files import write_bytes
from c3nn.learn.sample import Sample
from c3nn.learn.settings import Architecture, Settings
from c3nn.seeds import stream


def new_model(sample: Sample, model: Architecture, seed: int, basis: Path | None) -> C3NN:
    """A model at its seeded random start. `basis` is a folder of bases exported from escnn."""
    generator = torch.Generator().manual_seed(int(stream(seed, "start").integers(2**62)))
    shape = model.model_dump()
    shape["dimensions"] = sample.window.dimensions
    flat = shape["dimensions"] == 2  # boxes always take the closed form
    rings = np.load(basis / f"basis_{model.size}.npy") if basis and flat else None
    shape["outputs"] = prod(sample.likelihood.shape)
    network = C3NN(sample.window.shape[0], **shape, basis=rings, generator=generator)
    return network.to(best_device())


class Trainer(ABC):
    """One training of `model`, which can be saved between epochs."""

    def __init__(self, sample: Sample, model: C3NN, settings: Settings) -> None:
        self.sample, self.model, self.settings = sample, model, settings
        self.finished = False
        self.failure: str | None = None  # why it diverged
        self.history: list[dict[str, float]] = []

    def run(self, checkpoint: Path | None = None, start: Path | None = None) -> None:
        """Train to the end, saving to `checkpoint`, and resuming from it or else from `start`."""
        if saved := [path for path in (checkpoint, start) if path and path.exists()]:
            load_trainers([self], saved[0])
        with tqdm(desc="training", unit="epoch", initial=len(self.history), disable=None) as bar:
            while not self.finished:
                self._epoch()
                if checkpoint:
                    save_trainers([self], checkpoint)
                bar.set_postfix(validation=f"{self.history[-1]['validation_accuracy']:.1%}")
                bar.update()

    @abstractmethod
    def _epoch(self) -> None:
        """Pass over the training maps, validate, add a row to `history`, and set `finished`."""

    @abstractmethod
    def _state(self) -> dict[str, Tensor]:
        """What resuming needs, besides the model and the history."""

    @abstractmethod
    def _restore(self, state: dict[str, Tensor]) -> None:
        """Take up `_state`."""


def save_trainers(trainers: Sequence[Trainer], checkpoint: Path) -> None:
    """Write all that they need to go on from the end of this epoch."""
    progress = json.dumps([(each.history, each.finished, each.failure) for each in trainers])
    tensors = {
        f"{number}/{name}": tensor
        for number, each in enumerate(trainers)
        for name, tensor in (each.model.state_dict() | each._state()).items()
    }
    write_bytes(checkpoint, save(tensors, {"progress": progress}))


def load_trainers(trainers: Sequence[Trainer], checkpoint: Path) -> None:
    """Take up what `save_trainers` wrote."""
    with safe_open(checkpoint, "pt") as file:
        progress, tensors = json.loads(file.metadata()["progress"]), file.get_tensors()
    for number, each in enumerate(trainers):
        own = {key.split("/")[1]: tensors[key] for key in tensors if key.startswith(f"{number}/")}
        each.model.load_state_dict({name: own.pop(name) for name in each.model.state_dict()})
        each.history, each.finished, each.failure = progress[number]
        each._restore(own)
