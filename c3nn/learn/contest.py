"""An experiment's model against its rivals, on the same maps and splits."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from c3nn.learn.csv_files import named_columns, read_columns, read_table, write_table
from c3nn.learn.fit import fit_filter
from c3nn.learn.intervals import Bootstrap
from c3nn.learn.likelihood import likelihood_of_classes
from c3nn.learn.moment_names import columns
from c3nn.learn.predictor import Predictor
from c3nn.learn.results import Run
from c3nn.learn.rivals.classical import one_point, two_point
from c3nn.learn.rivals.cnn import cnn
from c3nn.learn.sample import Sample
from c3nn.learn.settings import Settings


def gauss_newton(sample: Sample, settings: Settings) -> np.ndarray:
    """Every map's logit from C3NN under the Gauss-Newton trainer, at the end of its path."""
    untuned = settings.model_copy(update={"trainer": "gauss_newton", "hyperparameters": None})
    path = fit_filter(sample, untuned).round_two
    return path.head.linear(path.features)


METHODS: dict[str, Callable[[Sample, Settings], np.ndarray]] = {
    method.__name__: method for method in (gauss_newton, two_point, one_point, cnn)
}


def run_rival(sample: Sample, settings: Settings, method: str, out: Path) -> None:
    """Write each map's logit to `out`, in the order of the rows of moments.csv."""
    write_table(out, pd.DataFrame(named_columns("logit", METHODS[method](sample, settings))))


def compare_methods(folder: Path, rivals: Mapping[str, Path], settings: Settings) -> pd.DataFrame:
    """Test accuracies, and how far each rival is ahead of the experiment's own model.

    `rivals` are `run_rival`'s files, by method, and `settings` the experiment's. The differences'
    intervals are paired: both models are judged on each resampling of the test groups.
    """
    run, predictor = Run(folder), Predictor.load(folder)
    summary, model = run.summary, predictor.model
    moments = run.moments[columns(model.filters, model.order)].to_numpy(float)
    methods = {summary["trainer"]: predictor.head(moments)}
    methods["ladder"] = read_columns(run.steps, f"step_{len(summary['orders'])}")
    methods |= {name: read_columns(read_table(path), "logit") for name, path in rivals.items()}

    test = run.moments[run.moments["split"] == "test"]
    labels, logits = test["label"].to_numpy(), np.stack([*methods.values()])[:, test.index]
    bootstrap = Bootstrap(labels, test["group"].to_numpy(str), settings)
    likelihood = likelihood_of_classes(len(predictor.classes))
    scores, by_map = likelihood.score(logits, labels), likelihood.scores(logits, labels)
    table = pd.DataFrame({"experiment": summary["name"], "method": [*methods]})
    for name, means, values, possible in (
        ("test", scores, by_map, (0, 1)),
        ("difference", scores - scores[0], by_map - by_map[0], (-1, 1)),
    ):
        table[name] = means
        table[[f"{name}_low", f"{name}_high"]] = (
            bootstrap.intervals(means, values, possible) if summary["independent"] else np.nan
        )
    table.loc[0, ["difference", "difference_low", "difference_high"]] = np.nan
    return table.assign(title=summary["title"], source=summary["source"], chance=likelihood.chance)
