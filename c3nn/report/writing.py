"""Figures, tables and reports, from result files to files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from c3nn.files import whole
from c3nn.learn.csv_files import read_table, write_table
from c3nn.report import (
    curves,
    distributions,
    images,
    ladder_figures,
    paper,
    posterior_figures,
    summary_tables,
)
from c3nn.report.experiment import Experiment, Summary, read_summary
from c3nn.report.figure8 import figure8_table, plot_figure8
from c3nn.report.pages import overview, section, write_page
from c3nn.report.style import Plot, headed, save_png

_FIGURE9_PANELS = 4


def experiment_report(folder: Path) -> None:
    """Write `folder`/figures/*.png and `folder`/report.html, after `interpret`."""
    experiment = Experiment(folder)
    heading = f"{experiment.summary['title']}. Maps: {experiment.summary['source']}"
    for name, figure in _figures(experiment):
        path = folder / "figures" / f"{name}.png"
        if figure is None:
            path.unlink(missing_ok=True)
        else:
            save_png(headed(figure, heading), path)
    template = "posterior.html" if "parameters" in experiment.summary else "experiment.html"
    write_page(folder / "report.html", template, experiment=section(experiment))


def figure8(folders: Sequence[Path], out: Path) -> None:
    """Write `out`/figure8.{png,pdf,csv}, with a row for each folder's summary.json.

    As in the paper, the two proofs of concept have no row, unless there is nothing else.
    """
    summaries = _rows([read_summary(folder) for folder in folders])
    write_table(out / "figure8.csv", figure8_table(summaries))
    figure = plot_figure8(summaries)
    figure.set_dpi(130)
    save_png(figure, out / "figure8.png")
    with whole(out / "figure8.pdf") as partial:
        figure.savefig(partial, metadata={"CreationDate": None})


def orders(folders: Sequence[Path], out: Path) -> None:
    """Write `out`/orders.{png,csv}, with the ladder of each folder's summary.json."""
    summaries = [read_summary(folder) for folder in folders]
    write_table(out / "orders.csv", ladder_figures.orders_table(summaries))
    sources = "; ".join(dict.fromkeys(summary["source"] for summary in summaries))
    heading = f"What each order adds to all the orders below it. Maps: {sources}"
    save_png(headed(ladder_figures.plot_orders(summaries), heading), out / "orders.png")


def scale_report(folders: Sequence[Path], out: Path, comparisons: Sequence[str] = ()) -> None:
    """Write `out`/report.html, figure9.png and tables/, after all else in this module."""
    experiments = [Experiment(folder) for folder in folders]
    summaries = [experiment.summary for experiment in experiments]
    accuracies = summary_tables.accuracy_table(summaries)
    write_table(out / "tables" / "accuracy.csv", accuracies)
    leading = {e.summary["name"]: summary_tables.leading_configurations(e) for e in experiments}
    write_table(
        out / "tables" / "configurations.csv",
        pd.concat(leading, names=["experiment"]).reset_index(0),
    )
    published = []
    for number, (caption, _) in paper.TABLES.items():
        table = summary_tables.hyperparameter_table(number, summaries)
        write_table(out / "tables" / f"table{number}.csv", table)
        published.append((number, caption, table))

    rows = _rows(summaries)
    panels = [e for e in experiments if e.summary in rows][:_FIGURE9_PANELS]
    sources = "; ".join(dict.fromkeys(e.summary["source"] for e in panels))
    figure = headed(distributions.plot_figure9(panels), f"Decision boundaries. Maps: {sources}")
    save_png(figure, out / "figure9.png")

    sections = [section(experiment) for experiment in experiments]
    best = max(rows, key=lambda summary: summary["ladder"]["accuracy"]["validation"])
    write_page(
        out / "report.html",
        "scale.html",
        overview=overview(summaries),
        best=sections[summaries.index(best)],
        experiments=sections,
        accuracies=accuracies,
        published=published,
        comparisons=[read_table(Path(file)) for file in comparisons],
        out=out,
    )


def _rows(summaries: list[Summary]) -> list[Summary]:
    return [s for s in summaries if s["name"] not in paper.PROOFS_OF_CONCEPT] or summaries


def _figures(experiment: Experiment) -> Iterator[tuple[str, Plot | None]]:
    """Each figure by name, or None where the experiment has nothing to draw in it."""
    summary, sizes = experiment.summary, _sizes(experiment.summary)
    yield "maps", images.plot_maps(experiment.examples, summary["classes"] or [""], *sizes)
    if "orders" in summary:
        adding = [entry["order"] for entry in summary["orders"] if entry["adds"]]
        drawn, weights = [n for n in adding if 2 <= n <= 4], experiment.ladder_weights
        yield from _step_figures(experiment)
        yield "scales", ladder_figures.plot_scales(summary) if set(adding) - {1} else None
        yield (
            "ladder_filters",
            ladder_figures.plot_ladder_filters(weights, drawn, *sizes) if drawn else None,
        )
    if summary["trainer"]:
        yield from _filter_figures(experiment)


def _sizes(summary: Summary) -> tuple[float | None, float | None]:
    return summary["pixel_arcmin"], summary.get("cell_mpc")


def _step_figures(experiment: Experiment) -> Iterator[tuple[str, Plot]]:
    summary = experiment.summary
    if "parameters" in summary:
        yield "contours", posterior_figures.plot_contours(experiment.example, summary)
        yield "widths", posterior_figures.plot_widths(summary)
        yield "recovery", posterior_figures.plot_recovery(experiment.steps, summary)
        yield "coverage", posterior_figures.plot_coverage(experiment.steps, summary)
    else:
        yield "orders", ladder_figures.plot_orders([summary])
    if len(summary["classes"]) > 2:
        yield "confusion", ladder_figures.plot_confusion(summary)


def _filter_figures(experiment: Experiment) -> Iterator[tuple[str, Plot | None]]:
    summary, table, leading = (
        experiment.summary,
        experiment.configurations,
        experiment.leading_filter,
    )
    moments, path, weights = experiment.moments, experiment.path, experiment.weights
    sizes = _sizes(summary)
    has_plane, has_shapes = distributions.has_boundary(summary), (table["filter"] == leading).any()
    yield "filters", images.plot_filters(weights, *sizes)
    yield "path", curves.plot_path(path, summary)
    yield "gains", curves.plot_gains(summary)
    yield "corner", distributions.plot_corner(moments, summary, experiment.theory)
    yield "boundaries", distributions.plot_boundaries(moments, path, summary) if has_plane else None
    yield "pairs", images.plot_pairs(table, leading, *sizes) if has_shapes else None
    yield (
        "configurations",
        images.plot_configurations(table, weights, leading) if has_shapes else None,
    )
    yield "training", curves.plot_training(experiment.training)
    yield "tuning", curves.plot_tuning(experiment.trials) if len(experiment.trials) else None
