"""c3nn replaces only what c3nn wrote."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from toys import blurred, c3nn, kill_at

from c3nn import C3NNClassifier, out_folder
from c3nn.errors import InputError
from c3nn.out_folder import check_out, publishing

RELEASED = Path(__file__).parents[1] / "released/f59a630"


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate("AB"):
        Path(name).mkdir()
        np.save(f"{name}/maps.npy", blurred(1 + seed, seed=seed))


def contents(folder="."):
    return {str(file): file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


def write(*names, text="mine"):
    for name in map(Path, names):
        name.parent.mkdir(parents=True, exist_ok=True)
        name.write_text(text)


def publish(*names, text="ours"):
    with publishing(Path("out")) as folder:
        write(*(folder / name for name in names), text=text)
        write(folder / "summary.json", text='{"format": 1, "provenance": {}, "map_shape": []}')


def test_overwriting_leaves_the_users_files():
    write("figures/thesis.png", "notes.txt")
    before = contents()
    assert c3nn("fit", "A", "B", "--out", ".", "--size", 3, "--order", 2, "--overwrite") is None
    assert before.items() < contents().items()
    assert Path("figures/maps.png").exists()


@pytest.mark.parametrize("name", ["summary.json", "report.html", "figures/maps.png", "figures"])
@pytest.mark.parametrize("flags", [[], ["--overwrite"]])
def test_a_users_file_with_a_results_name_is_refused(name, flags):
    write(f"out/{name}", text='{"format": 1}')
    before = contents()
    assert f"out/{name}: is not as c3nn wrote it" in c3nn("fit", "A", "B", "--out", "out", *flags)
    assert contents() == before


@pytest.mark.parametrize("name", ["report.html", "moments.csv"])
def test_so_is_one_that_came_after_the_results(name):
    publish("report.html")
    write(f"out/{name}")
    with pytest.raises(InputError, match=name):
        check_out(Path("out"), (), overwrite=True)


def test_and_one_that_is_saved_during_the_fit():
    with pytest.raises(InputError, match=r"report\.html"), publishing(Path("out")):
        write("out/report.html")
    assert Path("out/report.html").read_text() == "mine"


@pytest.mark.parametrize(
    ("maps", "out"), [("A", "A"), ("A", "A/new/result"), ("A/*.npy", "A"), ("**/*.npy", "result")]
)
def test_results_never_go_where_they_would_be_read_as_maps(maps, out):
    assert "lies among the maps" in c3nn("fit", maps, "B", "--out", out, "--overwrite")


def test_a_glob_that_no_result_matches_is_no_obstacle():
    assert c3nn("fit", "A/m*.npy", "B", "--out", "A/result", "--size", 3, "--order", 2) is None


def test_results_of_the_release_are_replaced_and_none_is_left_over():
    shutil.copytree(RELEASED / "tuned", "out")
    write("out/figures/tuning.png", "out/figures/thesis.png")
    check_out(Path("out"), (), overwrite=True)
    publish("report.html")
    assert set(contents("out")) == {"out/summary.json", "out/report.html", "out/figures/thesis.png"}


@pytest.mark.parametrize("earlier", [False, True])
def test_an_interrupted_move_is_finished_by_the_same_command(monkeypatch, earlier):
    if earlier:
        publish("report.html", "path.csv", text="earlier")
    kill_at(monkeypatch, shutil, "move", 2)
    with pytest.raises(KeyboardInterrupt):
        publish("report.html", "model.json")
    assert not Path("out/summary.json").exists()
    check_out(Path("out"), (), overwrite=False)
    publish("report.html", "model.json")
    assert set(contents("out")) == {"out/summary.json", "out/report.html", "out/model.json"}


def test_a_second_writer_is_refused(monkeypatch):
    monkeypatch.setattr(out_folder, "LEASE_SECONDS", 1)
    with pytest.raises(InputError, match="another c3nn is writing"), publishing(Path("out")):
        publish("report.html")


def test_a_saved_model_replaces_only_a_model_of_ours():
    classifier = C3NNClassifier.load(RELEASED / "estimator")
    classifier.save("ours")
    classifier.save("ours")
    write("theirs/model.json", text='{"format": 1}')
    with pytest.raises(InputError, match="c3nn did not write"):
        classifier.save("theirs")
    assert contents("theirs") == {"theirs/model.json": b'{"format": 1}'}
