import io
import re

import numpy as np
import pandas as pd
import pytest
from getdist import loadMCSamples
from planted import field, filtered, noise, power_law
from toys import c3nn

from c3nn.learn.results import Run

NAMES = ["=amplitude", "skew ness"]


def maps_of(rng, amplitude, skewness, count=1, side=24):
    whole = filtered(noise(rng, (count, 80, 80), skewness), power_law(-0.5))
    return np.float32(amplitude * whole[:, :side, :side])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("infer"), np.random.default_rng(0)
    theta = rng.uniform([1, -0.3], [2, 0.3], (80, 2))
    np.save(folder / "maps.npy", np.vstack([maps_of(rng, *each, 5) for each in theta]))
    pd.DataFrame(theta, columns=NAMES).to_csv(folder / "table.csv")
    options = ["--parameters", folder / "table.csv", "--groups", 5, "--out", folder / "out"]
    assert c3nn("infer", folder / "maps.npy", *options) is None
    return folder


@pytest.fixture
def predict(folder, tmp_path, capsys):
    def run(maps, *options):
        np.save(tmp_path / "new.npy", maps)
        capsys.readouterr()
        assert c3nn("predict", folder / "out", tmp_path / "new.npy", *options) is None
        printed = capsys.readouterr()
        return pd.read_csv(io.StringIO(printed.out)), printed.err

    return run


def test_the_report_says_what_each_order_adds(folder):
    summary, page = Run(folder / "out").summary, (folder / "out/report.html").read_text("utf-8")
    assert [entry["order"] for entry in summary["orders"] if entry["adds"]] == [2, 3]
    assert re.search(r"it measures =amplitude to ±0.0\d+\. ", page)
    assert "Order 3 (triangles) tightens skew ness by" in page
    assert summary["ladder"]["combined"]["maps"] == 5
    drawn = {path.stem for path in (folder / "out/figures").iterdir()}
    assert {"contours", "widths", "recovery", "coverage"} < drawn
    assert page.count("<img") == len(drawn)


def test_predict_gives_medians_and_intervals_and_withholds_them_from_a_strange_map(predict):
    maps = maps_of(np.random.default_rng(1), 1.5, 0.1, 3)
    maps[2] *= 100
    table, said = predict(maps)
    ends = [
        f"{name}{end}" for name in ("'=amplitude", "skew ness") for end in ("", "_low", "_high")
    ]
    assert [*table] == ["map", *ends, "p_value", "unlike"]
    assert abs(table[ends[0]][:2] - 1.5).max() < 0.2
    assert (table[ends[1]] < table[ends[0]])[:2].all() and (table[ends[0]] < table[ends[2]])[
        :2
    ].all()
    assert table.loc[2, ends].isna().all() and "1 of 3 maps" in said
    assert predict(maps, "--combine")[0].loc[0, ends].isna().all()


def test_a_large_map_is_cut_into_tiles_that_combine_and_open_in_getdist(predict, tmp_path):
    survey = maps_of(np.random.default_rng(2), 1.5, 0.1, side=76)
    survey[0, :10, :10] = np.nan
    tiles, said = predict(survey)
    assert tiles[["y", "x"]].values.tolist()[:3] == [[2, 26], [2, 50], [26, 2]]
    assert len(tiles) == 8 and "1 tiles have holes" in said

    (whole,) = predict(survey, "--combine", "--samples", tmp_path / "chain.txt")[0].to_dict(
        "records"
    )
    single = (tiles["skew ness_high"] - tiles["skew ness_low"]).median()
    assert whole["skew ness_high"] - whole["skew ness_low"] < 0.6 * single
    chain = loadMCSamples(str(tmp_path / "chain"), no_cache=True)
    assert chain.mean("skew_ness") == pytest.approx(whole["skew ness"], abs=0.01)
    assert chain.mean(0) == pytest.approx(1.5, abs=4 * chain.std(0))


def test_samples_never_replace_a_file_of_the_users(folder, tmp_path):
    np.save(tmp_path / "one.npy", maps_of(np.random.default_rng(3), 1.5, 0))
    (mine := tmp_path / "notes.txt").write_text("mine")
    command = ["predict", folder / "out", tmp_path / "one.npy", "--samples"]
    assert "not one that c3nn wrote" in c3nn(*command, mine) and mine.read_text() == "mine"
    assert [c3nn(*command, tmp_path / "chain") for _ in range(2)] == [None, None]


@pytest.mark.parametrize("paper", [["--filters", 1], ["--trials", 2]])
def test_three_classes(tmp_path, capsys, paper):
    rng = np.random.default_rng(0)
    classes = {"a": field(rng, 60), "b": 1.2 * field(rng, 60), "c": field(rng, 60, skewness=0.4)}
    for name, maps in classes.items():
        np.save(tmp_path / name, maps[:, 0])
    files = sorted(tmp_path.iterdir())
    options = ["--out", tmp_path / "out", "--size", 5, "--order", 3, "--epochs", 3, *paper]
    assert c3nn("fit", *files, *options) is None
    said = capsys.readouterr().out
    assert "“a” and “b” are separated by order 2," in said
    assert "“a” and “c” are separated by order 3," in said
    assert (tmp_path / "out/figures/confusion.png").exists()

    assert c3nn("predict", tmp_path / "out", files[1]) is None
    table = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert (table["class"] == "b").mean() > 0.6
    assert (table["probability"] == table["probability_b"])[table["class"] == "b"].all()
    assert "need `c3nn infer`" in c3nn("predict", tmp_path / "out", files[1], "--combine")


def test_tiles_of_a_larger_map_are_unlike_periodic_training_maps(tmp_path, capsys):
    rng = np.random.default_rng(0)
    for name, maps in (("a", field(rng, 60)), ("b", 1.1 * field(rng, 60))):
        np.save(tmp_path / name, maps)
    np.save(tmp_path / "large", field(rng, 1, 128))
    c3nn("fit", tmp_path / "a.npy", tmp_path / "b.npy", "--out", tmp_path / "out", "--order", 2)
    c3nn("predict", tmp_path / "out", tmp_path / "large.npy")
    assert "16 of 16 tiles are unlike" in capsys.readouterr().err
