"""Round one: filter and head together, by the paper's recipe (Eq. 8).

L = crossentropy(ŷ, y) + γ Σ w,    learning rate × φ after each epoch
"""

import numpy as np
import torch
from torch import Tensor

from c3nn.core.devices import best_device
from c3nn.core.model import C3NN
from c3nn.errors import InputError
from c3nn.learn.sample import Sample
from c3nn.learn.settings import Hyperparameters, Settings
from c3nn.learn.trainer import Trainer
from c3nn.seeds import stream

# Training ends when the epochs to come would move the parameters by less than this fraction.
STILL = 0.03


class Diverged(InputError):
    """The learning rate drove the parameters out of the finite numbers."""


class PaperTrainer(Trainer):
    """Gradient descent on batches, which tuning can also advance by steps."""

    def __init__(
        self, sample: Sample, model: C3NN, hyperparameters: Hyperparameters, settings: Settings
    ) -> None:
        super().__init__(sample, model, settings)
        self.hyper = hyperparameters
        optimizer = getattr(torch.optim, hyperparameters.optimizer)
        self.optimizer = optimizer(model.parameters(), lr=hyperparameters.learning_rate)
        self.steps_an_epoch = -(-len(sample.train) // settings.batch_size)
        self.step = 0
        self._weights = sample.weights(sample.train)
        self._begin_epoch()

    def advance(self, step: int) -> None:
        """Train until `step` batches have been taken in all, or until training ends."""
        while self.step < step and not self.finished:
            self.model.train()
            done = self.step % self.steps_an_epoch
            batches = self._batches[done : done + step - self.step]
            moments = self.sample.batches(self.model.moments, batches)
            for rows, batch in zip(batches, moments, strict=True):
                self._descend(self.model.logits(batch), rows)
            if self.step % self.steps_an_epoch == 0:
                self._end_epoch()

    def _epoch(self) -> None:
        self.advance(self.step + self.steps_an_epoch)

    def _validate(self) -> dict[str, float]:
        moments = self.sample.measure(self.model.moments, self.sample.validation).to(best_device())
        with torch.no_grad():
            # Running statistics lag behind a filter that is still moving.
            self.model.eval().norm.calibrate(moments.flatten(1))
            logits = self.model.logits(moments).double().numpy(force=True)
        return self.sample.validate(logits)

    def _descend(self, logits: Tensor, rows: np.ndarray) -> None:
        likelihood, targets = self.sample.likelihood, self.sample.targets[rows]
        weights = self._weights[rows]
        entropy = (logits.new_tensor(weights) * likelihood.torch_losses(logits, targets)).sum()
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
        hits = likelihood.scores(logits.numpy(force=True), targets)
        self._row["train_accuracy"] += float((hits * weights).sum())

    def _begin_epoch(self) -> None:
        epoch = len(self.history)
        rate = self.hyper.learning_rate * self.hyper.phi**epoch
        self.optimizer.param_groups[0]["lr"] = rate
        shuffled = stream(self.settings.seed, "shuffle", epoch).permutation(self.sample.train)
        self._batches = [np.sort(rows) for rows in np.array_split(shuffled, self.steps_an_epoch)]
        self._start = self._parameters()
        self._row = {"epoch": epoch + 1, "learning_rate": rate}
        self._row |= {"train_loss": 0, "train_accuracy": 0}

    def _end_epoch(self) -> None:
        self.history.append(self._row | self._validate())
        theta = self.model.filter.theta.numel()
        now = self._parameters()
        parts = (slice(theta), slice(theta, None))  # the filter can be far smaller than the head
        moved = max(float((now - self._start)[part].norm() / now[part].norm()) for part in parts)
        epochs_left = self.settings.epochs - len(self.history)
        to_come = (self.hyper.phi ** np.arange(1, epochs_left + 1)).sum()
        self.finished = not moved * to_come > STILL
        self._begin_epoch()

    def _parameters(self) -> Tensor:
        return torch.nn.utils.parameters_to_vector(self.model.parameters()).detach().double()

    def _state(self) -> dict[str, Tensor]:
        return {
            f"optimizer.{index}.{name}": value
            for index, state in self.optimizer.state_dict()["state"].items()
            for name, value in state.items()
        }

    def _restore(self, state: dict[str, Tensor]) -> None:
        optimizer = self.optimizer.state_dict()
        for key, value in state.items():
            _, index, name = key.split(".")
            optimizer["state"].setdefault(int(index), {})[name] = value
        self.optimizer.load_state_dict(optimizer)
        self.step = len(self.history) * self.steps_an_epoch
        self._begin_epoch()
