"""Self-contained HTML pages. The templates escape every value, so users' text stays text."""

import base64
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from c3nn.files import whole
from c3nn.interpret.configurations import SHAPES
from c3nn.learn.ladder.verdicts import LEAST_GAIN
from c3nn.report import summary_tables
from c3nn.report.clouds import FEWEST_FOR_CONTOURS
from c3nn.report.experiment import Experiment, Summary, has_intervals
from c3nn.report.ladder_figures import orders_table
from c3nn.report.ladder_sentences import pair_findings
from c3nn.report.posterior_figures import widths_table
from c3nn.report.sentences import cautions, filter_finding, finding, remarks


def _listed(numbers: Any) -> str:
    return ", ".join(f"{float(number):.3g}" for number in str(numbers).split())


def _points(gain: float) -> str:
    return f"{100 * gain:+.1f}"


_PERCENT = "{:.1%}".format
# A column's heading, and how its numbers are written if not to three figures.
_COLUMNS: dict[str, tuple[str, Any]] = {
    **{name: (name.capitalize(), _PERCENT) for name in ("train", "validation", "test")},
    "accuracy": ("Test accuracy", _PERCENT),
    "accuracy_low": ("Interval from", _PERCENT),
    "accuracy_high": ("to", _PERCENT),
    "gain": ("Gain [points]", _points),
    "gain_low": ("Interval from", _points),
    "gain_high": ("to", _points),
    "nats": ("Fall in the loss [nats]", "{:+.3f}".format),
    "adds": ("Adds", lambda adds: "yes" if adds else "no"),
    "width": ("Rms error", None),
    "width_low": ("Interval from", None),
    "width_high": ("to", None),
    "tightening": ("Below the step before by", _PERCENT),
    "tightening_low": ("Interval from", _PERCENT),
    "tightening_high": ("to", _PERCENT),
    "within_68": ("Truth in the 68% interval", _PERCENT),
    "within_95": ("in the 95%", _PERCENT),
    "test_low": ("Interval from", _PERCENT),
    "test_high": ("to", _PERCENT),
    "paper_validation": ("The paper's validation", _PERCENT),
    "validation_accuracy": ("Validation accuracy", _PERCENT),
    "validation_gain": ("Validation gain [points]", _points),
    "test_gain": ("Test gain [points]", _points),
    "test_gain_low": ("Interval from", _points),
    "test_gain_high": ("to", _points),
    "first": ("First in resamples", "{:.0%}".format),
    "second": ("Second in resamples", "{:.0%}".format),
    "test_alone": ("Test accuracy alone", _PERCENT),
    "share": ("Measured share", lambda share: f"{100 * share:.3g}%"),
    "share_error": ("±", lambda share: f"{100 * share:.3g}%"),
    "lambda": ("λ", None),
    "gamma": ("γ", None),
    "phi": ("φ", None),
    "weight": ("W", None),
    "weight_per_orientation": ("W per orientation", None),
    "rank": ("Rank by W", None),
    "channels": ("Channels", _listed),
    "sides_pixels": ("Sides [pixels]", _listed),
    "sides_arcmin": ("Sides [arcmin]", _listed),
    "sides_mpc": ("Sides [Mpc/h]", _listed),
    "first_orders": ("First orders", _listed),
    "predicted": ("Predicted", "{:.4g}".format),
    "measured": ("Measured", "{:.4g}".format),
    "deviation": ("Difference [standard errors]", "{:+.1f}".format),
}


def write_page(path: Path, template: str, **values: Any) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("c3nn.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(fewest_for_contours=FEWEST_FOR_CONTOURS, least_gain=LEAST_GAIN)
    environment.filters.update(cells=_cells, embedded=_embedded)
    with whole(path) as partial:
        page = environment.get_template(template).render(shapes=SHAPES, **values)
        partial.write_text(page, encoding="utf-8")


def section(experiment: Experiment) -> dict[str, Any]:
    """What the templates show of one experiment."""
    summary = experiment.summary
    shown = {
        "summary": summary,
        "finding": finding(experiment),
        "cautions": cautions(summary),
        "has_intervals": has_intervals(summary),
        "figures": {path.stem: path for path in (experiment.folder / "figures").glob("*.png")},
    }
    if "parameters" in summary:
        shown["widths"] = widths_table(summary)
    elif "orders" in summary:
        shown["orders"] = orders_table([summary]).drop(columns=["experiment", "title", "source"])
        shown["pairs"] = pair_findings(summary)
    return shown | _filter_section(experiment) if summary["trainer"] else shown


def _filter_section(experiment: Experiment) -> dict[str, Any]:
    summary, theory = experiment.summary, experiment.theory
    error = theory["standard_error"].where(theory["standard_error"] > 0)
    return {
        "remarks": [filter_finding(experiment), *remarks(experiment)],
        "activations": summary_tables.activation_table(summary),
        "theory": theory.assign(deviation=(theory["measured"] - theory["predicted"]) / error),
        "configurations": summary_tables.leading_configurations(experiment),
        "filter": experiment.leading_filter,
        "interpretation": experiment.interpretation,
    }


def overview(summaries: Sequence[Summary]) -> str:
    """One sentence on all the experiments of a scale."""
    judged = [summary["orders"] for summary in summaries if summary["independent"]]
    counts = Counter(entry["order"] for orders in judged for entry in orders if entry["adds"])
    parts = [f"order {order} adds in {count}" for order, count in sorted(counts.items())]
    if none := sum(not any(entry["adds"] for entry in orders) for orders in judged):
        parts.append(f"no order is shown to add in {none}")
    if unknown := len(summaries) - len(judged):
        parts.append(f"there are no independent groups to judge by in {unknown}")
    return f"Of {len(summaries)} experiment{'s' * (len(summaries) > 1)}, {'; '.join(parts)}."


def _cells(table: pd.DataFrame) -> tuple[list[str], list[tuple[str, ...]]]:
    """A table's headings and rows as text, without the columns that are empty."""
    headings, columns = [], []
    for name, values in table.items():
        heading, write = _COLUMNS.get(name, (name.replace("_", " ").capitalize(), None))
        write = write or ("{:.3g}".format if values.dtype.kind == "f" else str)
        texts = ["" if pd.isna(value) else write(value) for value in values]
        if any(texts):
            headings.append(heading)
            columns.append(texts)
    return headings, list(zip(*columns, strict=True))


def _embedded(path: Path) -> str:
    return "data:image/png;base64," + base64.b64encode(path.read_bytes()).decode()
