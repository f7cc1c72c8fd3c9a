"""An experiment's model against its rivals, on the same maps and splits."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from c3nn.learn.data import Data
from c3nn.learn.predictor import Predictor
from c3nn.learn.results import Run, columns, read_table, write_table
from c3nn.learn.rivals.cnn import cnn
from c3nn.learn.rivals.statistics import one_point, two_point
from c3nn.learn.round_one import round_one
from c3nn.learn.round_two import RoundTwo
from c3nn.learn.scores import accuracy, hits, margin
from c3nn.learn.settings import Settings
from c3nn.maps.mapset import MapSet


def gauss_newton(data: Data, settings: Settings) -> np.ndarray:
    """Every map's logit from C3NN under the Gauss-Newton trainer, at the end of its path."""
    _, moments = round_one(data, settings.model, None, settings)
    path = RoundTwo(data, moments, settings.model, settings)
    return path.heads[-1].logits(path.features)


METHODS: dict[str, Callable[[Data, Settings], np.ndarray]] = {
    method.__name__: method for method in (gauss_newton, two_point, one_point, cnn)
}


def run_rival(classes: tuple[MapSet, MapSet], settings: Settings, method: str, out: Path) -> None:
    """Write each map's logit to `out`, in the order of the rows of moments.csv."""
    write_table(out, pd.DataFrame({"logit": METHODS[method](Data(classes, settings), settings)}))


def standings(folder: Path, rivals: Mapping[str, Path], resamples: int = 1000) -> pd.DataFrame:
    """Test accuracies, and how far each rival is ahead of the experiment's own model.

    `rivals` are `run_rival`'s files, by method. The differences' intervals are paired: both
    models are judged on each resampling of the test groups.
    """
    run = Run(folder)
    summary, model = run.summary, run.summary["model"]
    moments = run.moments[columns(model["filters"], model["order"])].to_numpy(float)
    methods = {summary["trainer"]: Predictor.load(folder).logits(moments)}
    methods |= {name: read_table(path)["logit"].to_numpy() for name, path in rivals.items()}

    test = run.moments[run.moments["split"] == "test"]
    labels, groups = test["label"].to_numpy(), test["group"].to_numpy(str)
    logits = np.stack([*methods.values()])[:, test.index]
    right, scores = hits(logits, labels).astype(int), accuracy(logits, labels)
    table = pd.DataFrame({"experiment": summary["name"], "method": [*methods]})
    for name, values, each in (
        ("test", scores, right),
        ("difference", scores - scores[0], right - right[0]),
    ):
        width = (
            margin(each, labels, groups, resamples, seed=0) if summary["independent"] else np.nan
        )
        table[name], table[f"{name}_low"], table[f"{name}_high"] = (
            values,
            values - width,
            values + width,
        )
    table.loc[0, ["difference", "difference_low", "difference_high"]] = np.nan
    table[["test_low", "test_high"]] = table[["test_low", "test_high"]].clip(0, 1)
    return table.assign(title=summary["title"], source=summary["source"])
