"""Learning, from files to files: tune, choose, train, regularize.

`classes` are the two sets of maps and `folder` receives the results. `state` keeps the study and
the checkpoint, each named by a hash of all that it depends on, so that a run resumes only its own
work. `basis` is a folder of bases from escnn, and `code` any mark of the code's version and the
maps' content.
"""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from safetensors.numpy import load_file, save

from c3nn.files import read_json, write_bytes, write_json
from c3nn.learn.data import Data
from c3nn.learn.results import SUMMARY_FORMAT, columns, read_table, write_table
from c3nn.learn.round_one import round_one
from c3nn.learn.round_two import RoundTwo
from c3nn.learn.settings import Architecture, Hyperparameters, Settings
from c3nn.learn.splits import SPLITS
from c3nn.learn.tuning import TRIAL_COLUMNS, run_trials, trial_table, winner
from c3nn.maps.mapset import MapSet

Classes = tuple[MapSet, MapSet]


def tune(
    classes: Classes,
    settings: Settings,
    state: Path,
    *,
    worker: int = 0,
    workers: int = 1,
    basis: Path | None = None,
    code: str = "",
) -> None:
    """Run one worker's share of the trials that the study in `state` lacks."""
    data = Data(classes, settings)
    journal = _journal(data, settings, state, basis, code)
    run_trials(data, settings, journal, worker=worker, workers=workers, basis=basis)


def choose(
    classes: Classes,
    settings: Settings,
    state: Path,
    folder: Path,
    *,
    basis: Path | None = None,
    code: str = "",
) -> None:
    """Write trials.csv, and choice.json: the best trial's settings, or the fixed ones."""
    trials = pd.DataFrame(columns=TRIAL_COLUMNS)
    model, hyperparameters = settings.model, settings.hyperparameters
    if settings.tuned:
        data = Data(classes, settings)
        journal = _journal(data, settings, state, basis, code)
        trials = trial_table(settings, journal)
        model, hyperparameters = winner(data, settings, journal, basis)
    write_table(folder / "trials.csv", trials)
    choice = {
        "model": model.model_dump(),
        "trainer": settings.trainer,
        "hyperparameters": hyperparameters and hyperparameters.model_dump(),
    }
    write_json(folder / "choice.json", {"format": 1, **choice, "tuned": not trials.empty})


def train(
    classes: Classes,
    settings: Settings,
    state: Path,
    folder: Path,
    *,
    basis: Path | None = None,
    code: str = "",
    tuning_code: str = "",
) -> None:
    """Round one with choice.json. Write round_one.safetensors, training.csv and moments.csv.

    `tuning_code` is the `code` that `tune` had.
    """
    data, choice = Data(classes, settings), read_json(folder / "choice.json", version=1)
    checkpoint = state / f"checkpoint-{_key(data, settings, basis, code, choice)}.safetensors"
    training, moments = round_one(
        data,
        Architecture(**choice["model"]),
        choice["hyperparameters"] and Hyperparameters(**choice["hyperparameters"]),
        settings,
        basis=basis,
        checkpoint=checkpoint,
        journal=_journal(data, settings, state, basis, tuning_code),
    )

    model = training.model
    maps = {"label": data.labels, "map": data.positions, "group": data.groups, "split": data.splits}
    names = columns(len(model.filter.theta), model.order)
    table = pd.DataFrame(maps).join(pd.DataFrame(moments, columns=names))
    tensors = model.state_dict() | {"weights": model.filter()}
    arrays = {name: tensor.contiguous().numpy(force=True) for name, tensor in tensors.items()}
    write_bytes(folder / "round_one.safetensors", save(arrays, {"format": "1"}))
    write_table(folder / "training.csv", pd.DataFrame(training.history))
    write_table(folder / "moments.csv", table)
    checkpoint.unlink(missing_ok=True)  # a winner may have ended within its trial


def regularize(
    classes: Classes,
    settings: Settings,
    folder: Path,
    *,
    name: str,
    title: str,
    provenance: dict[str, Any],
) -> None:
    """Round two on moments.csv. Write path.csv, the model's two files and summary.json."""
    data, choice = Data(classes, settings), read_json(folder / "choice.json", version=1)
    model = Architecture(**choice["model"])
    moments = read_table(folder / "moments.csv")[columns(model.filters, model.order)]
    path = RoundTwo(data, moments.to_numpy(float), model, settings)
    weights = load_file(folder / "round_one.safetensors")["weights"]
    predictor = path.predictor(weights, [each.name for each in classes])
    write_table(folder / "path.csv", path.table())
    predictor.save(folder)

    rows = {split: data.splits == split for split in SPLITS}
    summary = {
        "format": SUMMARY_FORMAT,
        "name": name,
        "title": title,
        "classes": predictor.classes,
        "source": " and ".join(dict.fromkeys(each.source for each in classes)),
        **path.totals(),
        "activations": path.activations(),
        "moments": path.moments(),
        "independent": all(each.independent for each in classes),
        "pixel_arcmin": predictor.pixel_arcmin,
        "map_shape": predictor.map_shape,
        "maps": {split: np.bincount(data.labels[rows[split]]).tolist() for split in SPLITS},
        "groups": {split: len(set(data.groups[rows[split]])) for split in SPLITS},
        **{key: choice[key] for key in ("model", "trainer", "hyperparameters", "tuned")},
        "provenance": provenance,
    }
    write_json(folder / "summary.json", summary)


def _journal(data: Data, settings: Settings, state: Path, basis: Path | None, code: str) -> Path:
    key = _key(data, settings, basis, code, settings.model, settings.search)
    return state / f"study-{key}.journal"


def _key(data: Data, settings: Settings, basis: Path | None, *further: object) -> str:
    # A saved trial holds its basis, so another basis needs another study.
    rings = basis is None or [
        hashlib.sha256(file.read_bytes()).hexdigest() for file in sorted(basis.glob("basis_*.npy"))
    ]
    causes = (data.fingerprint, settings.epochs, settings.batch_size, settings.seed, rings)
    return hashlib.sha256(repr((causes, further)).encode()).hexdigest()[:16]
