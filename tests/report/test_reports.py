import base64
import copy
import csv
import io
import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from PIL import Image
from report.finished import MARKUP, finish, map_sets, planted

from c3nn import report
from c3nn.interpret.interpretation import interpret
from c3nn.learn.sample import Sample
from c3nn.learn.settings import Settings
from c3nn.maps.mapset import FieldStatistics
from c3nn.report.phrases import narrowest
from c3nn.report.sentences import cautions, remarks
from c3nn.report.writing import experiment_report, figure8, orders, scale_report

NAMES = (MARKUP, "=$5 or $6^")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture(scope="module")
def classes():
    """Oblong, masked maps, whose second class is correlated at 3 pixels."""
    stacks = planted(160, (1, 24, 40), (0, 0, 3), strength=0.8)
    for maps in stacks:
        maps[..., 5:9, 10:20] = np.nan
    return map_sets(stacks, NAMES, pixel_arcmin=6.0, source="test maps")


@pytest.fixture(scope="module")
def folder(tmp_path_factory, classes):
    folder = tmp_path_factory.mktemp("scale") / "w0_fwhm10"
    model = {"size": 9, "order": 3}
    search = {"learning_rate": (0.01, 0.1), "gamma": (1e-3, 1e-2), "optimizer": ["Adam"]}
    finish(folder, classes, MARKUP, model=model, hyperparameters=None, trials=2, search=search)
    experiment_report(folder)
    figure8([folder], folder.parent)
    orders([folder], folder.parent)
    scale_report([folder], folder.parent)
    return folder


def test_the_finding_names_the_order_the_gain_and_the_planted_separation(folder):
    experiment = report.Experiment(folder)
    sentence = report.filter_finding(experiment)
    assert sentence.startswith("Among the moments of the trained filter, that of order 2 (pairs)")
    assert f"{100 * experiment.summary['activations'][0]['test_gain']:.1f} points" in sentence
    assert "measured difference at a separation of 3 pixels (18′)." in sentence
    texts = Page(folder / "report.html").texts
    assert report.finding(experiment) in texts and sentence in " ".join(texts)


@pytest.mark.parametrize("page", ["report.html", "../report.html"])
def test_pages_are_self_contained_and_keep_names_as_text(folder, page):
    page = Page(folder / page)
    assert not page.tags & {"b", "script", "link"}
    assert all(f"Maps of {name}" in page.texts for name in NAMES)
    assert len(page.links) >= 10
    for link in page.links:
        kind, content = link.split(",")
        assert kind == "data:image/png;base64"
        Image.open(io.BytesIO(base64.b64decode(content))).verify()


def test_no_cell_of_a_table_is_a_formula(folder):
    paths = [*folder.parent.glob("tables/*.csv"), folder.parent / "figure8.csv"]
    texts = (path.read_text(encoding="utf-8").splitlines() for path in paths)
    cells = {cell for lines in texts for row in csv.reader(lines) for cell in row}
    assert {MARKUP, f"'{NAMES[1]}"} <= cells
    assert not [cell for cell in cells if cell.startswith("=")]


def test_figures_keep_dollars_as_text(folder):
    experiment = report.Experiment(folder)
    figure = report.plot_corner(experiment.moments, experiment.summary)
    assert figure._repr_png_().startswith(b"\x89PNG")
    (name,) = [text for text in figure.findobj(Text) if text.get_text() == NAMES[1]]
    assert not name.get_parse_math()


@pytest.mark.filterwarnings("error:Glyph")
def test_letters_that_the_font_lacks_are_spelled_out():
    figure = report.plot_maps(np.random.default_rng(0).random((2, 1, 8, 8)), ["暗物质", "é"], None)
    figure._repr_png_()
    assert {"AnWuZhi", "é"} <= {text.get_text() for text in figure.findobj(Text)}


@pytest.mark.parametrize(("count", "contours"), [(32, False), (240, True)])
def test_a_caption_promises_contours_only_where_they_are_drawn(tmp_path, count, contours):
    classes = map_sets(planted(count, (1, 12, 12), (0, 0, 1)))
    experiment_report(finish(tmp_path, classes, model={"size": 3, "order": 2}))
    text = " ".join(Page(tmp_path / "report.html").texts)
    assert ("ontours" in text, "Each point is a map" in text) == (contours, not contours)


def test_a_filters_profile_shows_a_faint_halo():
    weights = np.full((5, 5), 1e-6)
    weights[2, 2] = 1
    profile = report.plot_filters(weights).axes[1]
    heights = (profile.transData - profile.transAxes).transform([(0, 1), (2, 1e-6)])[:, 1]
    assert 1 > heights[0] > heights[1] > 0.02


def test_table_3_sets_ours_beside_the_papers(folder):
    table = pd.read_csv(folder.parent / "tables" / "table3.csv")
    ours = report.Experiment(folder).summary["hyperparameters"]["gamma"]
    assert dict(zip(table.whose, table.gamma, strict=True)) == {
        "ours, tuned": pytest.approx(ours),
        "the paper's": 0.0022,
    }


def test_the_last_boundary_classifies_as_the_model_does(tmp_path, classes):
    experiment = report.Experiment(finish(tmp_path, classes, model={"size": 9, "order": 2}))
    summary, rows = experiment.summary, experiment.moments.query("split == 'train'")
    line = report.plot_boundaries(rows, experiment.path, summary).axes[0].lines[-1]
    x, y = ((c - c.mean()) / c.std(ddof=0) for c in (rows.c1_2, rows.c1_1))
    (x1, y1), (x2, y2) = line.get_xy1(), line.get_xy2()
    side = (x - x1) * (y2 - y1) > (y - y1) * (x2 - x1)
    assert np.mean(side == rows.label) == pytest.approx(summary["accuracy"]["train"])


def test_chance_is_called_chance(folder):
    experiment = report.Experiment(folder)
    experiment.summary["test_interval"][0] = 0.49
    assert "not shown to beat chance" in report.filter_finding(experiment)
    assert "order" not in report.filter_finding(experiment)
    assert remarks(experiment) == []


def test_a_first_moment_that_gains_nothing_is_not_credited(folder):
    experiment = report.Experiment(folder)
    experiment.summary["activations"][0]["test_gain_interval"][0] = -0.01
    assert "order 2 (pairs) activates first, but alone it gains only" in report.filter_finding(
        experiment
    )


def test_nothing_is_measured_on_held_out_maps(tmp_path, classes):
    experiment = report.Experiment(finish(tmp_path, classes, model={"size": 5, "order": 3}))
    before = (tmp_path / "configurations.csv").read_bytes()
    stacks = [each.maps.copy() for each in classes]
    for row in experiment.moments.query("split != 'train'").itertuples():
        stacks[row.label][row.map] *= 7
    interpret(Sample(map_sets(stacks, NAMES), Settings()), tmp_path)
    assert (tmp_path / "configurations.csv").read_bytes() == before


def test_dependent_groups_get_no_interval_and_one_pixel_signals_are_named(tmp_path):
    classes = map_sets(planted(80, (3, 16, 16), (1, 0, 0)), independent=False)
    experiment_report(finish(tmp_path, classes, model={"size": 3, "order": 2}))
    text = " ".join(Page(tmp_path / "report.html").texts)
    assert "not independent skies" in text
    assert "comes mainly from different channels at one pixel" in text
    assert not re.search(r"95% interval|Interval from|resamples|±", text)
    summary = report.Experiment(tmp_path).summary
    assert report.figure8_table([summary])[["test_low", "test_high"]].isna().all(axis=None)
    assert not (tmp_path / "figures" / "tuning.png").exists()


def test_theory_csv_agrees_with_the_maps(tmp_path):
    """Channel 2 is channel 1 plus noise, so their covariance at one pixel is the whole of c⁽²⁾."""
    noise = np.random.default_rng(0).standard_normal((400, 2, 12, 12), np.float32)
    stacks = np.split(noise.cumsum(1), 2)
    xi = np.multiply.outer([[1, 1], [1, 2]], [1.0, 0.0])
    statistics = FieldStatistics("gaussian", np.array([0.0, 1.0]), xi)
    finish(tmp_path, map_sets(stacks, ("007", "NA"), statistics=statistics), model={"size": 3})
    theory = report.Experiment(tmp_path).theory
    assert list(theory) == ["class", "filter", "order", "predicted", "measured", "standard_error"]
    assert theory["class"].tolist() == ["007"] * 4 + ["NA"] * 4
    assert np.all(abs(theory.predicted - theory.measured) < 4 * theory.standard_error)
    assert theory.predicted[1] > 20 * theory.standard_error[1]


def test_a_model_without_configurations_is_reported(tmp_path):
    plain, other = planted(60, (1, 8, 8), (0, 0, 0), strength=0)
    experiment_report(finish(tmp_path, map_sets((plain, other + 1)), model={"size": 1, "order": 1}))
    assert "Order 1 (the map's mean) is the first" in " ".join(Page(tmp_path / "report.html").texts)


def test_figure_8_ends_at_the_total_after_a_loss(folder):
    summary = copy.deepcopy(report.Experiment(folder).summary)
    model = summary["activations"][0]
    gains = {2: 0.10, 1: -0.04, 3: 0.06}
    summary["activations"] = [model | {"order": n, "test_gain": g} for n, g in gains.items()]
    summary["accuracy"]["test"] = 0.62
    mine = summary | {"name": "mine", "title": "My own", "source": "my maps"}
    figure = report.plot_figure8([summary, mine])
    left, right = (
        [[path.get_extents().intervalx for path in lane.get_paths()] for lane in axes.collections]
        for axes in figure.axes
    )
    np.testing.assert_allclose(left[0] + left[1], [(50, 60), (60, 66), (62, 66)])
    assert right[1][0][0] == pytest.approx(100)
    labels = [label.get_text() for label in figure.axes[0].get_yticklabels()]
    assert labels == [f"{MARKUP}\n(test maps)", "My own\n(my maps)"]
    totals = report.figure8_table([summary, mine]).query("quantity == 'accuracy'")
    np.testing.assert_equal(totals.paper_validation.tolist(), [0.673, np.nan])


def test_few_groups_are_admitted(folder):
    summary = report.Experiment(folder).summary
    assert "only 3 test groups" in cautions(summary | {"groups": {"test": 3}})[0]
    assert cautions(summary | {"groups": {"test": 30}}) == []


def test_the_narrowest_half_looks_past_negative_shares():
    assert narrowest(pd.Series([0.4, -0.3, 0.3, 0.3, 0.3], [1, 2, 3, 3.5, 9]), 0.5) == (3, 3.5)


def test_the_manuals_example_runs():
    manual = (Path(__file__).parents[2] / "docs" / "interpretation.md").read_text(encoding="utf-8")
    names = {}
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], names)
    assert names["pairs"].separation_pixels.iloc[0] == 3
