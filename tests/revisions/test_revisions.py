"""A stage that writes something else must get a new number in c3nn/revisions.py.

`outputs.json` holds a sketch of what each stage writes for small inputs. After raising a number,
record the new sketches with `C3NN_RECORD=1 pytest tests/revisions`. The basis of export_basis is
held by test_conda.py instead.
"""

import json
import os
import re
import zlib
from pathlib import Path

import numpy as np
import pytest
from planted import field
from safetensors.numpy import load_file
from toys import pair, quick

from c3nn.analysis import write_results
from c3nn.interpret.interpretation import interpret
from c3nn.learn import inference_contest
from c3nn.learn.climb import climb
from c3nn.learn.contest import METHODS, run_rival
from c3nn.learn.design import Design
from c3nn.learn.fit import fit
from c3nn.learn.round_one import round_one
from c3nn.learn.sample import Sample
from c3nn.maps import stages
from c3nn.maps.mapset import MapSet
from c3nn.maps.parameters import ParameterTable
from c3nn.maps.settings import Catalog, Recipe
from c3nn.pipeline import baselines, comparisons, inference, snapshot, validation
from c3nn.report import writing
from c3nn.revisions import REVISIONS

RECORD = Path(__file__).with_name("outputs.json")
NUMBER = re.compile(r"-?\d+\.?\d*(?:e[-+]?\d+)?")
UNSTEADY = re.compile(r'base64,[^"]*|"device": "[^"]*"')
CHAINS = [
    ["prepare", "make_skies", "observe", "index", "validation"],
    ["ladder", "tune", "train", "regularize", "interpret", "report_experiment", "figure8"],
]
CHAINS[1] += ["orders", "report_scale", "comparisons", "rival", "baselines", "snapshot"]
CHAINS += [["infer", "inference_rival", "inference"]]


def sketch(file):
    """A checksum of the words, and two sums of the numbers, which rounding hardly moves."""
    words, arrays = "", []
    if file.suffix in (".npz", ".safetensors"):
        stored = np.load(file) if file.suffix == ".npz" else load_file(file)
        words, arrays = " ".join(sorted(stored)), [stored[name] for name in sorted(stored)]
    elif file.suffix == ".npy":
        arrays = [np.load(file)]
    elif file.suffix not in (".png", ".pdf"):
        text = UNSTEADY.sub("", file.read_text(encoding="utf-8"))
        words, arrays = NUMBER.sub("", text), [np.array(NUMBER.findall(text), float)]
    sizes = [
        np.nan_to_num(abs(each.ravel())).astype(float)
        for each in arrays
        if each.dtype.kind in "iufc"
    ]
    logs = np.concatenate(
        [np.log1p(1e3 * each / (each.max(initial=0) or 1)) for each in sizes] + [[]]
    )
    scale = sum(np.log(float(each.max(initial=0)) or 1) for each in sizes)
    return [zlib.crc32(words.encode()), float(logs @ np.linspace(1, 2, len(logs))), float(scale)]


def run_stages(folder):
    """Yield each stage's name after running it."""
    source = {"kind": "lightcone", "cosmology": "plain", "nside": 16, "skies": 1}
    dataset = {"source": "cone", "noise": "des_y3", "smoothing": 300}
    dataset["patches"] = {"side": 8, "pixel_arcmin": 150}
    catalog = Catalog(cosmologies={"plain": {}}, sources={"cone": source}, datasets={"a": dataset})
    recipe, observation = catalog.recipe("cone"), catalog.observation("a")
    stages.prepare(recipe, prepared := folder / "prepared.npz")
    tiny = {"particles": 16, "side": 16, "pixel_arcmin": 72, "simulations": 2, "patches": 3}
    boxes = Recipe(**dict(recipe) | {"source": {"kind": "nbody", "cosmology": "plain", **tiny}})
    stages.prepare(boxes, folder / "boxes/prepared.npz")
    cubes = {
        "kind": "nbody_boxes",
        "cosmology": "plain",
        "particles": 16,
        "side": 8,
        "simulations": 1,
    }
    cubes = Recipe(**dict(recipe) | {"source": cubes | {"galaxies": [{"bias": 2, "density": 0.1}]}})
    stages.prepare(cubes, folder / "cubes/prepared.npz")
    yield "prepare"
    stages.make_skies(cubes, folder / "cubes/prepared.npz", 0, folder / "cubes/skies_0.npz")
    stages.make_skies(boxes, folder / "boxes/prepared.npz", 0, folder / "boxes/skies_0.npz")
    stages.make_skies(recipe, prepared, 0, folder / "skies.npz")
    yield "make_skies"
    stages.observe(recipe, observation, folder / "skies.npz", 0, shard := folder / "shard.npy")
    yield "observe"
    stages.index(recipe, observation, prepared, [shard], folder / "store.json", {})
    yield "index"
    validation.write({"boxes": {"recipe": boxes.model_dump()}}, folder, folder)
    yield "validation"

    rng, settings, run = np.random.default_rng(0), quick(trials=2), folder / "toy"
    classes = pair(
        np.float32(field(rng, 40, 16)), np.float32(1.2 * field(rng, 40, 16, skewness=0.4))
    )
    sample = Sample(classes, settings)
    (ladder := climb(sample, settings, cross_validate=False)).save(run)
    yield "ladder"
    (trained := round_one(sample, settings)).trials.to_csv(run / "tuned.csv")
    yield "tune"
    trained.save(run)
    yield "train"
    fit(sample, settings, ladder=ladder, trained=trained).save(
        run, name="toy", title="Toy", provenance={}
    )
    yield "regularize"
    interpret(sample, run)
    yield "interpret"
    writing.experiment_report(run)
    yield "report_experiment"
    for stage, write in (
        ("figure8", writing.figure8),
        ("orders", writing.orders),
        ("report_scale", writing.scale_report),
    ):
        write([run], folder)
        yield stage
    comparisons.write(folder, {"toy": "toy"}, {"toy": settings.model_dump()})
    yield "comparisons"
    rivals = [
        method for method in METHODS if method.endswith("point")
    ]  # the others amplify rounding
    for method in rivals:
        run_rival(sample, settings, method, run / "rivals" / f"{method}.csv")
    yield "rival"
    (folder / "benchmarks").mkdir()
    (timing := folder / "benchmarks/job.tsv").write_text("s\tmax_rss\n1\t1\n")
    timings = {"toy": {method: [timing] for method in ("paper", "ladder", *rivals)}}
    baselines.write(folder, timings, {"toy": settings.model_dump()})
    yield "baselines"
    snapshot.write(folder, [folder / "figure8.csv"], folder / "snapshot")
    yield "snapshot"

    amplitudes, run = rng.uniform(1, 2, (60, 1)), folder / "inferences/toy"
    maps = MapSet("", np.float32(amplitudes[..., None, None] * field(rng, 60, 12)), np.arange(60))
    settings = quick(trainer=None, model={"size": 5, "order": 2})
    design = Design(maps, ParameterTable(["amplitude"], amplitudes), settings)
    write_results(design, settings, run / "result", name="toy", title="Toy", provenance={})
    yield "infer"
    inference_contest.run_rival(
        design, settings, "power_spectrum", run / "rivals/power_spectrum.csv"
    )
    yield "inference_rival"
    inference.write(folder, {"toy": settings.model_dump()}, ["power_spectrum"])
    yield "inference"


def test_no_stage_changes_under_its_number(tmp_path):
    recorded, found, seen = json.loads(RECORD.read_text()), {}, set()
    for stage in run_stages(tmp_path):
        new = sorted({file for file in tmp_path.rglob("*") if file.is_file()} - seen)
        seen.update(new)
        chain = next(chain for chain in CHAINS if stage in chain)
        found[stage] = {
            "revisions": [REVISIONS[each] for each in chain[: chain.index(stage) + 1]],
            "files": {file.relative_to(tmp_path).as_posix(): sketch(file) for file in new},
        }
    assert found.keys() == REVISIONS.keys() - {"export_basis"}

    for stage, now in found.items():
        if (before := recorded.get(stage, {})).get("revisions") != now["revisions"]:
            assert os.environ.get("C3NN_RECORD"), f"{stage} has a new number: record its outputs"
            recorded[stage] = now
            continue
        advice = f"{stage} writes something else: raise its number in c3nn/revisions.py"
        assert now["files"].keys() == before["files"].keys(), advice
        for name, (words, *numbers) in now["files"].items():
            assert words == before["files"][name][0], f"{name}: {advice}"
            assert numbers == pytest.approx(before["files"][name][1:], 2e-3, 2e-3), (
                f"{name}: {advice}"
            )
    if os.environ.get("C3NN_RECORD"):
        lines = (f"{json.dumps(stage)}: {json.dumps(recorded[stage])}" for stage in found)
        RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
