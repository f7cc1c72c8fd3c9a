"""The tables of a report, as numbers."""

from collections.abc import Sequence

import pandas as pd

from c3nn.report import paper
from c3nn.report.experiment import Experiment, Summary, has_intervals, interval


def hyperparameter_table(number: int, summaries: Sequence[Summary]) -> pd.DataFrame:
    """The paper's Table `number` (1 to 5), with ours beside it for each experiment that was run."""
    ours = {summary["name"]: summary for summary in summaries}
    rows = []
    for name, published in paper.TABLES[number][1].items():
        if summary := ours.get(name):
            settings = summary["model"] | (
                summary["hyperparameters"] or {"optimizer": "Gauss-Newton"}
            )
            whose = "ours, tuned" if summary["tuned"] else "ours, fixed"
            values = [settings.get(setting) for setting in paper.SETTINGS]
            rows.append(
                (name, whose, summary["source"], *values, summary["accuracy"]["validation"])
            )
            rows.append(
                (name, "the paper's", "its own simulations", *published, paper.ACCURACY[name])
            )
    columns = ["experiment", "whose", "source", *paper.SETTINGS, "validation_accuracy"]
    return pd.DataFrame(rows, columns=columns)


def accuracy_table(summaries: Sequence[Summary]) -> pd.DataFrame:
    """A row for each experiment: its accuracies, the paper's, and its first orders to activate."""
    rows = [
        (
            summary["name"],
            summary["classes"][0],
            "; ".join(summary["classes"][1:]),
            summary["source"],
            *(summary["accuracy"][split] for split in ("train", "validation", "test")),
            *interval(summary, summary["test_interval"]),
            paper.ACCURACY.get(summary["name"], float("nan")),
            " ".join(str(activation["order"]) for activation in summary["activations"][:4]),
        )
        for summary in summaries
    ]
    numbers = ["train", "validation", "test", "test_low", "test_high", "paper_validation"]
    columns = ["experiment", "class_0", "class_1", "source", *numbers, "first_orders"]
    return pd.DataFrame(rows, columns=columns)


def activation_table(summary: Summary) -> pd.DataFrame:
    """A row for each activation: its gains, its place in resamples, and its accuracy alone."""
    moments = {(moment["filter"], moment["order"]): moment for moment in summary["moments"]}
    rows = []
    for activation in summary["activations"]:
        moment = moments[activation["filter"], activation["order"]]
        rows.append(
            (
                *(
                    activation[key]
                    for key in ("filter", "order", "lambda", "validation_gain", "test_gain")
                ),
                *interval(summary, activation["test_gain_interval"]),
                *(
                    moment[key] if has_intervals(summary) else float("nan")
                    for key in ("first", "second")
                ),
                moment["test_accuracy_alone"],
            )
        )
    gains = ["validation_gain", "test_gain", "test_gain_low", "test_gain_high"]
    return pd.DataFrame(
        rows, columns=["filter", "order", "lambda", *gains, "first", "second", "test_alone"]
    )


def leading_configurations(experiment: Experiment, count: int = 3) -> pd.DataFrame:
    """Of the leading filter, each order's first `count` by W, per orientation, and by share."""
    table = experiment.configurations
    table = table[table["filter"] == experiment.leading_filter]
    rankings = table[["weight", "weight_per_orientation", "share"]].astype(float)
    places = rankings.groupby(table["order"]).rank(method="first", ascending=False)
    shown = ["order", "rank", "channels", *table.filter(like="sides_"), "orientations"]
    return table.loc[places.min(axis=1) <= count, ["filter", *shown, *rankings, "share_error"]]
