import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from toys import blurred, c3nn

from c3nn import analysis
from c3nn.learn.results import Run

QUICK = ["--size", "5", "--order", "2", "--trials", "2", "--epochs", "2"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli")
    np.save(folder / "rough.npy", blurred(0.5)[:, 0])
    np.save(folder / "=smooth é.npy", blurred(2, seed=1)[:, 0])
    assert c3nn("fit", *stacks(folder), "--out", folder / "out", *QUICK) is None
    return folder


def stacks(folder):
    return folder / "rough.npy", folder / "=smooth é.npy"


def test_fit_writes_the_results(folder):
    summary = Run(folder / "out").summary
    assert summary["classes"] == ["rough", "=smooth é"]
    assert summary["accuracy"]["test"] > 0.9
    assert "Order 2" in (folder / "out" / "report.html").read_text(encoding="utf-8")
    assert not list((folder / "out").glob(".*"))


def test_predict_agrees_with_fit(folder, capsys):
    rates = []
    moments = Run(folder / "out").moments
    for label, name in enumerate(["rough", "'=smooth é"]):
        assert c3nn("predict", folder / "out", stacks(folder)[label]) is None
        table = pd.read_csv(io.StringIO(capsys.readouterr().out))
        stored = moments[moments["label"] == label]
        np.testing.assert_allclose(table["c1_2"], stored["c1_2"], rtol=1e-6)
        rates.append((table["class"] == name)[stored["split"].to_numpy() == "test"].mean())
    assert np.mean(rates) == pytest.approx(Run(folder / "out").summary["accuracy"]["test"])


def test_results_are_replaced_only_when_asked_and_when_ready(folder, monkeypatch):
    command = ["fit", *stacks(folder), "--out", folder / "out", *QUICK, "--seed", "1"]
    before = (folder / "out" / "summary.json").read_bytes()
    assert "--overwrite" in c3nn(*command)

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(analysis, "experiment_report", full_disk)
    assert "No space left" in c3nn(*command, "--overwrite")
    assert (folder / "out" / "summary.json").read_bytes() == before
    monkeypatch.setattr(analysis, "experiment_report", lambda _: None)
    assert c3nn(*command, "--overwrite") is None
    assert Run(folder / "out").summary["provenance"]["seeds"] == {"seed": 1}


@pytest.mark.parametrize(
    ("maps", "options", "message"),
    [
        (blurred(1, 3), [], "bad.npy: too few maps or groups"),
        (blurred(1), ["--groups", "30"], "too few maps or groups"),
        (blurred(1, side=12), [], "differ in their maps' shape"),
        (np.ones((60, 16, 16)), [], "bad.npy"),
        (np.array([{}]), [], "bad.npy"),
        (blurred(1), ["--size", "6"], "size = 6: a filter's size must be odd"),
        (blurred(1), ["--min-scale", "9"], "more than half of the maps' side"),
        (blurred(1), ["--order", "99"], "order = 99"),
        (
            blurred(1),
            ["--size", "17", "--padding", "valid", "--filters", "1"],
            "must fit in the maps",
        ),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(folder, tmp_path, maps, options, message):
    np.save(tmp_path / "bad.npy", maps)
    said = c3nn(
        "fit", folder / "rough.npy", tmp_path / "bad.npy", "--out", tmp_path / "o", *options
    )
    assert message in said
    assert "\n" not in said
    assert not (tmp_path / "o").exists()


def test_predict_names_a_folder_without_a_model(folder):
    assert "model.json: cannot be read" in c3nn("predict", folder, folder / "rough.npy")


def test_help_loads_nothing_heavy():
    program = "import sys, c3nn.cli; print({'numpy', 'torch', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--filters", "1"]])
def test_nbody_slabs_differ_from_their_phase_randomised_copies(outside_data, tmp_path, options):
    slabs = np.load(outside_data / "nbody" / "slabs.npz")["sigma"].astype(float)
    slabs /= slabs.std(axis=(1, 2), keepdims=True)
    phases = np.angle(np.fft.rfft2(np.random.default_rng(0).normal(size=slabs.shape)))
    copies = np.fft.irfft2(abs(np.fft.rfft2(slabs)) * np.exp(1j * phases))
    paths = tmp_path / "nbody.npy", tmp_path / "copies.npy"
    for path, maps in zip(paths, (slabs, copies), strict=True):
        np.save(path, maps.reshape(-1, 4, 64, 4, 64).swapaxes(2, 3).reshape(-1, 64, 64))
    assert c3nn("fit", *paths, "--size", "11", "--out", tmp_path / "out", *options) is None
    summary = Run(tmp_path / "out").summary
    assert summary["accuracy"]["test"] >= 0.93
    assert summary["activations"][0]["order"] > 2
    assert next(entry["order"] for entry in summary["orders"] if entry["adds"]) == 3


def test_one_map_gets_the_same_answer_without_numba(folder, tmp_path):
    np.save(tmp_path / "one.npy", np.load(stacks(folder)[0])[0])
    arguments = ["c3nn", "predict", str(folder / "out"), str(tmp_path / "one.npy")]
    program = f"import sys; sys.argv = {arguments}; sys.modules['numba'] = None; import c3nn.cli"
    printed = subprocess.check_output([sys.executable, "-c", program + "; c3nn.cli.main()"])
    found = pd.read_csv(io.BytesIO(printed))["c1_2"]
    np.testing.assert_allclose(found, Run(folder / "out").moments["c1_2"][:1], rtol=1e-4)
