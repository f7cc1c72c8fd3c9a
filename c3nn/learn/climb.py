"""The ladder of a sample: measure the maps once, fit the steps, judge and locate each order."""

from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from tqdm import tqdm

from c3nn.core.band_powers import Modes
from c3nn.core.devices import device_name
from c3nn.core.threads import side_by_side
from c3nn.files import read_json, write_json
from c3nn.learn.csv_files import named_columns, read_table, write_table
from c3nn.learn.design import Design
from c3nn.learn.ladder.basis import find_basis
from c3nn.learn.ladder.features import Features
from c3nn.learn.ladder.location import Locator
from c3nn.learn.ladder.steps import StepFitter, Steps
from c3nn.learn.ladder.verdicts import confusion, judge
from c3nn.learn.predictor import Predictor
from c3nn.learn.sample import Sample
from c3nn.learn.settings import Settings
from c3nn.learn.splits import TEST_FOLD, assign_folds
from c3nn.learn.typicality import Typicality
from c3nn.learn.widths import infer

FOLDER = "ladder"  # among an experiment's results
WILD_MAPS = 2  # at each end of a feature's range


@dataclass(frozen=True)
class Ladder:
    """A ladder's `findings` for summary.json, each map's held-out `outputs`, and its model.

    For parameters there is also an `example`: each step's draws for one map.
    """

    findings: dict[str, Any]
    outputs: pd.DataFrame
    predictor: Predictor
    example: pd.DataFrame | None = None

    def save(self, results: Path) -> None:
        write_table(results / FOLDER / "steps.csv", self.outputs)
        self.predictor.save(results / FOLDER)
        if self.example is not None:
            write_table(results / FOLDER / "example.csv", self.example)
        write_json(results / FOLDER / "findings.json", {"format": 1, **self.findings})

    @classmethod
    def load(cls, results: Path) -> Self:
        findings = read_json(results / FOLDER / "findings.json", version=1)
        del findings["format"]
        outputs = read_table(results / FOLDER / "steps.csv")
        return cls(findings, outputs, Predictor.load(results / FOLDER))


def climb(sample: Sample, settings: Settings, *, cross_validate: bool = True) -> Ladder:
    """Fit and test every step: by `cross_validate`, or else on the sample's own test maps."""
    features = features_for(sample, settings)
    values = sample.measure(features, sample.rows, "measuring").numpy()
    known = sample.rows if cross_validate else sample.rows[sample.splits != "test"]
    folds = np.full(len(sample.rows), TEST_FOLD)
    folds[known] = assign_folds(sample.labels[known], sample.groups[known], settings.seed)
    _rein_in(values, known)
    groups = len(set(sample.groups[known]))
    typicality = Typicality.of_maps(values[known], features.columns, sample.labels[known], groups)

    fitter = StepFitter(sample, values, features.columns, folds, settings)
    steps = fitter.steps()
    table = {"label": sample.labels, "map": sample.positions, "group": sample.groups, "fold": folds}
    if isinstance(sample, Design):
        orders, findings, columns, example, posterior = infer(sample, steps.test, folds, settings)
        table |= columns
    else:
        orders, example, posterior = judge(sample, steps.test, folds, settings), None, None
        findings = {
            "accuracy": _fitted_accuracy(sample, steps, known) | {"test": orders[-1]["accuracy"]}
        }
        findings["confusion"] = confusion(sample, steps.test[-1], folds)
        if len(sample.classes) > 2:
            findings["pairs"] = _pairs(sample, values, features, folds, settings)
        for order, outputs in enumerate(steps.test, start=1):
            table |= named_columns(f"step_{order}", outputs)
    findings |= {
        "orders": orders,
        "folds": int(folds.max()) + 1 if cross_validate else None,
        "test_groups": len(set(sample.groups if cross_validate else sample.groups[sample.test])),
        "device": device_name(),
    }
    predictor = Predictor(
        classes=[] if posterior else [each.name for each in sample.classes],
        model=settings.model,
        window=sample.window,
        conditioning=sample.conditioning,
        weights=_locate(orders, features, fitter, steps, settings.model.size),
        head=steps.head,
        basis=features.basis,
        typicality=typicality,
        posterior=posterior,
    )
    return Ladder(findings, pd.DataFrame(table), predictor, example)


def features_for(sample: Sample, settings: Settings) -> Features:
    """What the ladder measures on maps like the sample's."""
    conditioning, model = sample.conditioning, settings.model
    modes = Modes(sample.window.shape[1:], conditioning.periodic)
    # On one thread, so that no bit depends on how many there are.
    (basis,) = side_by_side(
        lambda maps: find_basis(maps, sample.rounding, modes, model, conditioning.shortest),
        [torch.from_numpy(sample.read(sample.typical_rows))],
    )
    return Features(basis, modes)


def _fitted_accuracy(sample: Sample, steps: Steps, rows: np.ndarray) -> dict[str, float]:
    return {
        split: float(sample.likelihood.score(outputs[-1, rows], sample.targets[rows]))
        for split, outputs in (("train", steps.fitted), ("validation", steps.validation))
    }


def _pairs(
    sample: Sample, values: np.ndarray, features: Features, folds: np.ndarray, settings: Settings
) -> list[dict[str, Any]]:
    """A ladder for each pair of classes: a fit to all may trade one pair's signal for another's."""
    pairs, found = [*combinations(range(len(sample.classes)), 2)], []
    for classes in tqdm(pairs, "pairs of classes", leave=False, disable=None):
        pair, rows = sample.pair(*classes)
        fitter = StepFitter(pair, values[rows], features.columns, folds[rows], settings)
        orders = judge(pair, fitter.steps().test, folds[rows], settings, len(pairs))
        found.append({"classes": [*classes], "orders": orders})
    return found


def _rein_in(values: np.ndarray, rows: np.ndarray) -> None:
    """Keep the wildest maps in `rows` within the others' span of them, or one could rule a fit."""
    own, wild = values[rows], min(WILD_MAPS, len(rows) // 20)
    own.partition([wild, len(own) - 1 - wild], axis=0)
    low, high = own[wild].copy(), own[-1 - wild].copy()
    del own
    values[rows] = values[rows].clip(2 * low - high, 2 * high - low)


def _locate(
    orders: list[dict[str, Any]], features: Features, fitter: StepFitter, steps: Steps, size: int
) -> np.ndarray:
    """Add `where` to each order that adds, and give the leading filters of orders 2 to 4."""
    known = fitter.folds != TEST_FOLD
    values, targets = fitter.features[known], fitter.targets[known]
    below = [np.zeros(len(values)), *steps.validation[:-1, known]]
    filters = np.zeros(
        (len(orders[1:4]), len(features.basis.channels), *[size] * len(features.sides))
    )
    for entry, lower in zip(orders, below, strict=True):
        locator, order = Locator(features, values, targets, lower), entry["order"]
        if entry["adds"]:
            entry["where"] = locator.where(order)
        if 2 <= order <= 4:
            filters[order - 2] = locator.filter(order, steps.head.scale, size)
    return filters
