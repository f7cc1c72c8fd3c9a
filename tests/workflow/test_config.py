import re

import numpy as np
import pytest
from snakemake.common.configfile import load_configfile

from c3nn.errors import InputError
from c3nn.pipeline.config_layers import load
from workflow.projects import REPOSITORY, Project

FOLDER = REPOSITORY / "config"
W0_ROWS = [
    *(f"w0_fwhm{fwhm}" for fwhm in (40, 30, 20, 10)),
    *(f"w0_tuned_{what}" for what in ("order", "size", "filters")),
    "w0_des_y3",
    "w0_stage4",
]


def nested(key, value):
    for part in reversed(key.split(".")):
        value = {part: value}
    return value


@pytest.mark.parametrize("scale", ["smoke", "demo", "paper"])
def test_every_scale_has_the_eleven_experiments(scale):
    assert load(FOLDER, {"scale": scale}).selected == ["gaussian", "lognormal", *W0_ROWS]


def test_the_paper_scale_has_the_papers_maps_and_2000_more_for_testing():
    config = load(FOLDER, {"scale": "paper"})
    for name, experiment in config.experiments.items():
        source = config.sources[config.datasets[experiment.classes[0]].source]
        groups, each = {
            "flat_gaussian": lambda s: (s.maps, 1),
            "random_sky": lambda s: (s.skies, 58),
            "nbody": lambda s: (s.simulations, s.patches),
        }[source.kind](source)
        test = experiment.split.test
        test = test if test >= 1 else round(test * groups)
        assert test * each >= 2000
        assert 0 <= (groups - test) * each - (5800 if name in W0_ROWS else 5000) < each
        assert experiment.trials == 20


def test_an_entry_beats_the_users_defaults_which_beat_the_scales():
    overrides = {
        "scale": "smoke",
        "seed": 7,
        "defaults": {"experiment": {"trials": 9, "model": {"order": 5}}},
        "experiments": {"lognormal": {"trials": 11, "seed": 8}},
    }
    config = load(FOLDER, overrides)
    gaussian, lognormal = config.experiments["gaussian"], config.experiments["lognormal"]
    assert (gaussian.trials, gaussian.model.order, gaussian.model.size) == (9, 3, 7)
    assert (lognormal.trials, lognormal.model.order) == (11, 5)
    assert (config.seed, gaussian.seed, lognormal.seed) == (7, 7, 8)


def test_a_source_of_another_kind_keeps_nothing_of_the_old_one(tmp_path):
    np.save(tmp_path / "maps.npy", np.zeros((2, 4, 4)))
    source = {"kind": "flat_files", "path": str(tmp_path / "maps.npy")}
    config = load(FOLDER, {"sources": {"w0_plus": source}})
    assert config.recipe("w0_plus").cosmology is None


def test_the_papers_tables_fix_eight_experiments():
    config = load(FOLDER, load_configfile(FOLDER / "paper_hyperparameters.yaml"))
    tuned = [name for name, each in config.experiments.items() if not each.hyperparameters]
    assert tuned == ["w0_tuned_filters", "w0_des_y3", "w0_stage4"]
    table_5 = config.experiments["w0_tuned_size"]
    assert (table_5.model.size, table_5.model.order, table_5.hyperparameters.phi) == (11, 8, 0.93)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("scael", "smoke", "scael: unknown key; did you mean scale?"),
        ("scale", "huge", "scale: 'huge' is not among demo, paper, smoke"),
        ("experiments.gaussian.model.size", 30, "gaussian.model.size: a filter's size must be odd"),
        ("experiments.gaussian.model.order", 99, "gaussian.model.order: Input should be less"),
        ("experiments.gaussian.trails", 3, "gaussian.trails: unknown key; did you mean trials?"),
        ("experiments.gaussian.classes", ["a", "length5"], "gaussian.classes: 'a' is not among"),
        ("experiments.gaussian.classes", ["length5"] * 2, "gaussian.classes: they must differ"),
        ("experiments.gaussian.classes", ["length5"], "experiments.gaussian.classes"),
        ("experiments.gaussian.search.gamma", [1, 0.1], "gaussian.search: gamma must be [lowest"),
        ("experiments.new.title", "New", "experiments.new.classes: is missing"),
        ("experiments.logs.classes", ["length5", "length20"], "experiments.logs: the workflow"),
        ("datasets.my maps.source", "length5", "datasets.my maps: use only letters"),
        ("datasets.length5.source", "length6", "datasets.length5.source: 'length6' is not among"),
        ("sources.design.nside", 100, "sources.design.nside: Input should be 16, 32"),
        ("sources.new.length", 3, "sources.new.kind: is missing"),
        ("sources.length5", {"kind": "flat_files", "path": "no.npy"}, "sources.length5: no.npy"),
        ("defaults.experiment.model.size", 4, "defaults.experiment.model.size: a filter's size"),
        (
            "defaults.random_sky.skys",
            4,
            "defaults.random_sky.skys: unknown key; did you mean skies?",
        ),
        ("defaults.experiments.trials", 4, "defaults.experiments: is not among"),
        ("defaults", None, "defaults: must hold keys"),
        ("cosmologies.w0_plus", None, "cosmologies.w0_plus: Input should be"),
        ("only", "gaussian, w0", "only: 'w0' is not among the experiments"),
        ("seed", -1, "seed: Input should be greater"),
        ("scratch", "/data/{user}", "scratch: must not hold {"),
    ],
)
def test_a_mistake_gets_one_line_that_names_its_key(key, value, message):
    with pytest.raises(InputError, match=re.escape(message)) as caught:
        load(FOLDER, nested(key, value))
    assert "\n" not in str(caught.value)


def test_a_mistake_stops_snakemake_before_any_job(tmp_path):
    project = Project(tmp_path, **nested("experiments.w0_stage4.model.size", 30))
    printed = project.run("all", succeeds=False)
    assert "experiments.w0_stage4.model.size" in printed
    assert "Traceback" not in printed
    assert not project.results.exists() and not project.scratch.exists()


def test_two_examples_pasted_into_one_file_are_refused(tmp_path):
    examples = [FOLDER / f"examples/{name}.yaml" for name in ("sigma8", "w0_wa")]
    (tmp_path / "both.yaml").write_bytes(b"".join(file.read_bytes() for file in examples))
    printed = Project(tmp_path).run("all", configfiles=["both.yaml"], succeeds=False)
    assert re.search(r"both.yaml: .*line \d+ repeats the key cosmologies", printed)


def test_files_saved_on_windows_with_exponents_mean_the_same(tmp_path):
    text = "experiments:\n  gaussian:\n    title: σ8\n    search:\n      gamma: [1e-3, 1E1]\n"
    clean = {"experiments": {"gaussian": {"title": "σ8", "search": {"gamma": [0.001, 10.0]}}}}
    expected = load(FOLDER, clean)
    Project(tmp_path)
    (tmp_path / "mine.yaml").write_text(text, encoding="utf-8")
    for file in [tmp_path / "mine.yaml", *tmp_path.glob("config/**/*.yaml")]:
        file.write_text(file.read_text(encoding="utf-8"), encoding="utf-8-sig", newline="\r\n")
    assert load(tmp_path / "config", load_configfile(tmp_path / "mine.yaml")) == expected
