"""The ladder's steps: for each order, a head on all features up to that order and none above."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import torch
from tqdm import tqdm

from c3nn.core.threads import side_by_side
from c3nn.learn.head import Head
from c3nn.learn.intervals import Bootstrap
from c3nn.learn.ladder.features import Block
from c3nn.learn.ladder.ridge import Ridge, extend, fold_products
from c3nn.learn.likelihood import LEAST_ERROR, balance
from c3nn.learn.sample import Sample
from c3nn.learn.settings import Settings
from c3nn.learn.splits import TEST_FOLD

LEAST_SCATTER = 1e-5  # features are of order 1, so one that varies less is constant
LEAST_EVIDENCE = 3.0  # nats over all held-out maps: odds of 20 to 1


@dataclass(frozen=True)
class Steps:
    """`head` gives every step's output. The others are outputs (steps, maps, …) for every map."""

    head: Head
    fitted: np.ndarray  # from the head
    validation: np.ndarray  # from fits without the map, whose strengths it helped to choose
    test: np.ndarray  # from fits that knew nothing of the map; validation's where there are none


class StepFitter:
    """Fits to the `values` (maps, features) of a `sample`.

    `folds` numbers the maps that may be learned from. If none is `TEST_FOLD`, each fold is the
    test of a ladder that is built on the others, and the head is the mean of those ladders.
    """

    def __init__(
        self,
        sample: Sample,
        values: np.ndarray,
        columns: dict[Block, slice],
        folds: np.ndarray,
        settings: Settings,
    ) -> None:
        self.sample, self.columns, self.folds, self.settings = sample, columns, folds, settings
        known = (folds != TEST_FOLD)[:, None]
        mean, scale = values.mean(0, float, where=known), values.std(0, where=known).astype(float)
        self.blank = Head(mean, scale * (scale > LEAST_SCATTER), np.zeros(0))
        self.targets = sample.likelihood.encode(sample.targets)
        self.design = np.c_[values, np.ones(len(values), "f4"), self.targets.astype("f4")]
        self.features = self.design[:, : len(mean)]
        self.features -= mean
        self.features /= np.where(self.blank.scale, scale, np.inf)
        # The classes weigh alike in each fold, or a fit would learn what its test fold lacks.
        self.weights = np.zeros(len(folds))
        for fold in np.unique(folds):
            self.weights[folds == fold] = balance(sample.labels[folds == fold])

    def steps(self) -> Steps:
        products = fold_products(self.design, self.weights, self.folds)
        tests = [TEST_FOLD] if TEST_FOLD in self.folds else [*range(len(products))]
        total = len(tests) * self.settings.model.order
        with tqdm(desc="fitting", total=total, unit="step", leave=False, disable=None) as bar:

            def ladder(test: int) -> list[np.ndarray]:
                inner = {fold: each for fold, each in enumerate(products) if fold != test}
                steps = []
                for fits in self._fits(inner):
                    steps.append(self._calibrated(dict(zip(inner, fits, strict=True))))
                    bar.update()
                return [np.stack(each) for each in zip(*steps, strict=True)]

            coefficients, validation, outputs = zip(*side_by_side(ladder, tests), strict=True)
        test, mean = validation[0].copy(), np.mean(coefficients, axis=0).swapaxes(0, 1)
        for fold, own in zip(tests, outputs, strict=True):
            test[:, self.folds == fold] = own[:, self.folds == fold]
        head = replace(self.blank, coefficients=mean[:-1], intercept=mean[-1])
        return Steps(
            head,
            np.mean(outputs, axis=0),
            np.sum(validation, axis=0) / max(len(tests) - 1, 1),
            test,
        )

    def _fits(self, products: dict[int, torch.Tensor]) -> Iterator[list[Ridge]]:
        """For each order, a fit without each of these folds."""
        fits = [
            Ridge.constant([p for p in products.values() if p is not own], own, len(self.targets.T))
            for own in products.values()
        ]
        for order in range(1, self.settings.model.order + 1):
            blocks = {block: at for block, at in self.columns.items() if block.order == order}
            if order == 2:
                fits = self._with_powers(fits, blocks, [*products])
            else:
                fits = reduce(extend, blocks.values(), fits)
            yield fits

    def _with_powers(
        self, fits: list[Ridge], blocks: dict[Block, slice], folds: list[int]
    ) -> list[Ridge]:
        """The `fits` with order 2's `blocks`: as logarithms, as they are, or not at all."""
        linear = [at for block, at in blocks.items() if block.linear]
        logarithms = [at for block, at in blocks.items() if not block.linear]
        if not (weak := self._unless_powers_differ(fits, linear, folds)):
            # Where a map's power follows its mean, knowing the mean makes the power tell more.
            return reduce(extend, [*logarithms, self.columns[Block(1, "means")]], fits)
        # Powers that only scatter more have another median. The sign of a slope that is mere noise
        # would then move the accuracy by ten points, and the next order's gain with it.
        only_scatter = (
            self._evidence(fits, weak, folds)
            < LEAST_EVIDENCE
            < self._evidence(weak, reduce(extend, logarithms, fits), folds)
        )
        return fits if only_scatter else weak

    def _unless_powers_differ(
        self, fits: list[Ridge], linear: list[slice], folds: list[int]
    ) -> list[Ridge] | None:
        """The `fits` with the powers as they are, or None if those clearly tell the targets apart.

        Logarithms make the better step. But their mean falls when a power scatters more from map to
        map, which is the work of order 4. So they are allowed only where the powers' means differ.
        """
        rows = np.isin(self.folds, folds)
        bootstrap = Bootstrap(self.sample.labels[rows], self.sample.groups[rows], self.settings)
        before = self._errors(fits, folds)
        for columns in linear:
            fits = extend(fits, columns)
            if bootstrap.is_positive(before - self._errors(fits, folds)):
                return None
        return fits

    def _evidence(self, lower: list[Ridge], higher: list[Ridge], folds: list[int]) -> float:
        """The log likelihood ratio of `higher` to `lower`, for independent Gaussian errors."""
        weights = self.weights[np.isin(self.folds, folds)]
        before, after = (weights @ self._errors(fits, folds) for fits in (lower, higher))
        return len(weights) * len(self.targets.T) / 2 * np.log(before / max(after, LEAST_ERROR))

    def _errors(self, fits: list[Ridge], folds: list[int]) -> np.ndarray:
        """The squared error of each map in these `folds`, under the fit that lacks it."""
        scores = self._held_out(dict(zip(folds, fits, strict=True)))
        return ((scores - self.targets)[np.isin(self.folds, folds)] ** 2).sum(axis=1)

    def _scores(self, rows: np.ndarray, coefficients: torch.Tensor) -> np.ndarray:
        design = torch.from_numpy(self.design)[:, : len(coefficients)]
        return (design @ coefficients.float()).double().numpy()[rows]

    def _held_out(self, fits: dict[int, Ridge]) -> np.ndarray:
        """Each map's least-squares scores from the fit that lacks its fold, or 0."""
        scores = np.zeros(self.targets.shape)
        for fold, fit in fits.items():
            scores[self.folds == fold] = self._scores(self.folds == fold, fit.coefficients())
        return scores

    def _calibrated(self, fits: dict[int, Ridge]) -> tuple[np.ndarray, ...]:
        """The mean fit as the likelihood's outputs: coefficients, held-out and plain outputs."""
        rows, scores = np.isin(self.folds, [*fits]), self._held_out(fits)
        slopes, intercept = self.sample.likelihood.calibrate(
            scores[rows], self.sample.targets[rows]
        )
        mean = torch.stack([fit.coefficients() for fit in fits.values()]).mean(dim=0)
        mean[-1] *= self.sample.likelihood.keeps_intercept
        coefficients, held_out = mean.numpy() @ slopes, scores @ slopes + intercept
        coefficients[-1] += intercept
        held_out[~rows] = 0
        return coefficients, held_out, self._scores(self.sample.rows, mean) @ slopes + intercept
