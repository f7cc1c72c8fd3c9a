"""Round one: filter and head together, by the paper's recipe (Eq. 8).

L = crossentropy(ŷ, y) + γ Σ w,    learning rate × φ after each epoch
"""

import json
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save
from torch.nn.functional import binary_cross_entropy_with_logits
from tqdm import tqdm

from c3nn.core.model import C3NN, best_device
from c3nn.errors import InputError
from c3nn.files import write_bytes
from c3nn.learn.data import Data
from c3nn.learn.scores import accuracy, balance, cross_entropy, hits
from c3nn.learn.settings import Architecture, Hyperparameters, Settings
from c3nn.seeds import stream

# Training ends when the epochs to come would move the parameters by less than this fraction.
STILL = 1e-3


class Diverged(InputError):
    """The learning rate drove the parameters out of the finite numbers."""


def new_model(data: Data, model: Architecture, seed: int, basis: Path | None) -> C3NN:
    """A model at its seeded random start. `basis` is a folder of bases exported from escnn."""
    generator = torch.Generator().manual_seed(int(stream(seed, "start").integers(2**62)))
    rings = None if basis is None else np.load(basis / f"basis_{model.size}.npy")
    network = C3NN(data.map_shape[0], **model.model_dump(), basis=rings, generator=generator)
    return network.to(best_device())


class RoundOne:
    """One training, which can be advanced by steps and saved between epochs."""

    def __init__(
        self, data: Data, model: C3NN, hyperparameters: Hyperparameters, settings: Settings
    ) -> None:
        self.data, self.model, self.hyper, self.settings = data, model, hyperparameters, settings
        optimizer = getattr(torch.optim, hyperparameters.optimizer)
        self.optimizer = optimizer(model.parameters(), lr=hyperparameters.learning_rate)
        self.steps_an_epoch = -(-len(data.train) // settings.batch_size)
        self.step = 0
        self.finished = False
        self.history: list[dict[str, float]] = []
        self._weights = np.zeros(len(data.labels))
        self._weights[data.train] = balance(data.labels[data.train])
        self._begin_epoch()

    def run(self, checkpoint: Path | None = None) -> None:
        """Train to the end, validating each epoch, and resuming from `checkpoint` if it exists."""
        if checkpoint and checkpoint.exists():
            self._load(checkpoint)
        with tqdm(desc="training", unit="epoch", initial=len(self.history), disable=None) as bar:
            while not self.finished:
                self.advance(self.step + self.steps_an_epoch)
                self.history[-1] |= self._validate()
                if checkpoint:
                    self._save(checkpoint)
                bar.set_postfix(validation=f"{self.history[-1]['validation_accuracy']:.1%}")
                bar.update()

    def advance(self, step: int) -> None:
        """Train until `step` batches have been taken in all, or until training ends."""
        self.model.train()
        while self.step < step and not self.finished:
            done = self.step % self.steps_an_epoch
            batches = self._batches[done : done + step - self.step]
            moments = self.data.batches(self.model.moments, batches)
            for rows, batch in zip(batches, moments, strict=True):
                self._descend(self.model.logits(batch), rows)
            if self.step % self.steps_an_epoch == 0:
                self._end_epoch()

    def measure_sample(self) -> tuple[np.ndarray, torch.Tensor, torch.Tensor]:
        """A fixed sample of training rows, their moments, and those of the validation maps."""
        data = self.data
        count = max(len(data.validation), 512) // 2
        shuffled = stream(self.settings.seed, "sample").permutation(data.train)
        rows = np.sort(
            np.concatenate([shuffled[data.labels[shuffled] == y][:count] for y in (0, 1)])
        )
        moments = (data.measure(self.model.moments, each) for each in (rows, data.validation))
        return rows, next(moments), next(moments)

    def _descend(self, logits: torch.Tensor, rows: np.ndarray) -> None:
        labels, weights = self.data.labels[rows], self._weights[rows]
        entropy = binary_cross_entropy_with_logits(
            logits, logits.new_tensor(labels), logits.new_tensor(weights), reduction="sum"
        )
        self.optimizer.zero_grad()
        (self.steps_an_epoch * entropy + self.hyper.gamma * self.model.filter().sum()).backward()
        self.optimizer.step()
        self.step += 1
        if not (entropy.isfinite() and self._parameters().abs().max() < 1e15):
            raise Diverged(
                f"training diverged at step {self.step}: the learning rate, "
                f"{self.hyper.learning_rate:.3g}, is too high for {self.hyper.optimizer}"
            )
        self._row["train_loss"] += entropy.item()
        self._row["train_accuracy"] += float(
            (hits(logits.numpy(force=True), labels) * weights).sum()
        )

    def _begin_epoch(self) -> None:
        epoch = len(self.history)
        rate = self.hyper.learning_rate * self.hyper.phi**epoch
        self.optimizer.param_groups[0]["lr"] = rate
        shuffled = stream(self.settings.seed, "shuffle", epoch).permutation(self.data.train)
        self._batches = [np.sort(rows) for rows in np.array_split(shuffled, self.steps_an_epoch)]
        self._start = self._parameters()
        self._row = {
            "epoch": epoch + 1,
            "learning_rate": rate,
            "train_loss": 0,
            "train_accuracy": 0,
        }

    def _end_epoch(self) -> None:
        self.history.append(self._row)
        theta = self.model.filter.theta.numel()
        now = self._parameters()
        parts = (slice(theta), slice(theta, None))  # the filter can be far smaller than the head
        moved = max(float((now - self._start)[part].norm() / now[part].norm()) for part in parts)
        to_come = (
            self.hyper.phi ** np.arange(1, self.settings.epochs - len(self.history) + 1)
        ).sum()
        self.finished = not moved * to_come > STILL
        self._begin_epoch()

    def _parameters(self) -> torch.Tensor:
        return torch.nn.utils.parameters_to_vector(self.model.parameters()).detach().double()

    @torch.no_grad()
    def _validate(self) -> dict[str, float]:
        _, sample, validation = self.measure_sample()
        # Running statistics lag behind a filter that is still moving.
        self.model.eval().norm.calibrate(sample.flatten(1).to(best_device()))
        logits = self.model.logits(validation.to(best_device())).double().numpy(force=True)
        labels = self.data.labels[self.data.validation]
        return {
            "validation_loss": cross_entropy(logits, labels, balance(labels)),
            "validation_accuracy": float(accuracy(logits, labels)),
        }

    def _save(self, checkpoint: Path) -> None:
        tensors = self.model.state_dict()
        for index, state in self.optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer.{index}.{name}": value for name, value in state.items()}
        progress = json.dumps({"history": self.history, "finished": self.finished})
        write_bytes(checkpoint, save(tensors, {"progress": progress}))

    def _load(self, checkpoint: Path) -> None:
        with safe_open(checkpoint, "pt") as file:
            progress, tensors = json.loads(file.metadata()["progress"]), file.get_tensors()
        self.model.load_state_dict({name: tensors.pop(name) for name in self.model.state_dict()})
        optimizer = self.optimizer.state_dict()
        for key, value in tensors.items():
            _, index, name = key.split(".")
            optimizer["state"].setdefault(int(index), {})[name] = value
        self.optimizer.load_state_dict(optimizer)
        self.history, self.finished = progress["history"], progress["finished"]
        self.step = len(self.history) * self.steps_an_epoch
        self._begin_epoch()
