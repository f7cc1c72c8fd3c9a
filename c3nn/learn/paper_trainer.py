"""Round one: filter and head together, by the paper's recipe (Eq. 8).

L = crossentropy(ŷ, y) + γ Σ w,    learning rate × φ after each epoch
"""

from collections.abc import Sequence
from functools import partial
from itertools import zip_longest

import numpy as np
import torch
from torch import Tensor

from c3nn.core.devices import best_device
from c3nn.core.model import C3NN, joint_moments
from c3nn.errors import InputError
from c3nn.learn.sample import Sample
from c3nn.learn.settings import Hyperparameters, Settings
from c3nn.learn.streaming import Measure
from c3nn.learn.trainer import Trainer
from c3nn.seeds import stream

# Training ends when the epochs to come would move the parameters by less than this fraction.
STILL = 0.03


class PaperTrainer(Trainer):
    """Gradient descent on batches, which tuning can also `advance` by steps.

    With `thinning` it is a rehearsal: the same steps, on so many times fewer maps, unvalidated.
    """

    def __init__(
        self,
        sample: Sample,
        model: C3NN,
        hyperparameters: Hyperparameters,
        settings: Settings,
        thinning: int = 1,
    ) -> None:
        super().__init__(sample, model, settings)
        self.hyper, self.thinning = hyperparameters, thinning
        optimizer = getattr(torch.optim, hyperparameters.optimizer)
        self.optimizer = optimizer(model.parameters(), lr=hyperparameters.learning_rate)
        self.steps_an_epoch = -(-len(sample.train) // settings.batch_size)
        self.step = 0
        self._weights = thinning * sample.weights(sample.train)
        self._begin_epoch()

    def _epoch(self) -> None:
        advance([self], self.step + self.steps_an_epoch)
        if self.failure:
            raise InputError(self.failure)

    def _loss(self, moments: Tensor, rows: np.ndarray) -> Tensor:
        logits = self.model.train().logits(moments)
        likelihood, targets = self.sample.likelihood, self.sample.targets[rows]
        weights = self._weights[rows]
        entropy = (logits.new_tensor(weights) * likelihood.torch_losses(logits, targets)).sum()
        self._row["train_loss"] += entropy.item()
        hits = likelihood.scores(logits.numpy(force=True), targets)
        self._row["train_accuracy"] += float((hits * weights).sum())
        return self.steps_an_epoch * entropy + self.hyper.gamma * self.model.filter().sum()

    def _descend(self) -> None:
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.step += 1
        if not (np.isfinite(self._row["train_loss"]) and self._parameters().abs().max() < 1e15):
            self.finished = True
            self.failure = (
                f"training diverged at step {self.step}: the learning rate, "
                f"{self.hyper.learning_rate:.3g}, is too high for {self.hyper.optimizer}"
            )

    @torch.no_grad()
    def _validate(self, moments: Tensor) -> dict[str, float]:
        moments = moments.to(best_device())
        # Running statistics lag behind a filter that is still moving.
        self.model.eval().norm.calibrate(moments)
        return self.sample.validate(self.model.logits(moments).double().numpy(force=True))

    def _begin_epoch(self) -> None:
        epoch = len(self.history)
        rate = self.hyper.learning_rate * self.hyper.phi**epoch
        self.optimizer.param_groups[0]["lr"] = rate
        shuffled = stream(self.settings.seed, "shuffle", epoch).permutation(self.sample.train)
        batches = np.array_split(shuffled, self.steps_an_epoch)
        self._batches = [np.sort(rows[:: self.thinning]) for rows in batches]
        self._start = self._parameters()
        self._row = {"epoch": epoch + 1, "learning_rate": rate}
        self._row |= {"train_loss": 0, "train_accuracy": 0}

    def _end_epoch(self, validation: dict[str, float]) -> None:
        self.history.append(self._row | validation)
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


def advance(cohort: Sequence[PaperTrainer], step: int) -> None:
    """Train until `step` batches have been taken in all, or until each training ends.

    Those that go on must be at one step. They see the same batches, and share their transforms.
    """
    while going := [each for each in cohort if each.step < step and not each.finished]:
        first = going[0]
        done = first.step % first.steps_an_epoch
        batches = first._batches[done : done + step - first.step]
        measured = first.sample.batches(_measure(going), batches)
        for rows, moments in zip(batches, measured, strict=True):
            shares = zip(going, _shares(going, moments), strict=True)
            torch.autograd.backward([each._loss(own, rows) for each, own in shares])
            for each in going:
                each._descend()
            if any(each.failure for each in going):
                break
        going = [each for each in going if not each.failure]
        if going and first.step % first.steps_an_epoch == 0:
            validated = (
                measure_cohort(going, first.sample.validation) if first.thinning == 1 else []
            )
            for each, own in zip_longest(going, validated):
                each._end_epoch({} if own is None else each._validate(own))


def measure_cohort(cohort: Sequence[PaperTrainer], rows: np.ndarray) -> Sequence[Tensor]:
    """Each training's moments of the maps in `rows`, (maps, filters × order)."""
    return _shares(cohort, cohort[0].sample.measure(_measure(cohort), rows))


def _measure(cohort: Sequence[PaperTrainer]) -> Measure:
    return partial(joint_moments, [each.model for each in cohort])


def _shares(cohort: Sequence[PaperTrainer], moments: Tensor) -> Sequence[Tensor]:
    return moments.split([each.model.head.in_features for each in cohort], dim=1)
