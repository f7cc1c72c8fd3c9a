import subprocess
import sys

import pytest
from pydantic import ValidationError

from c3nn.maps.settings import Catalog

CONE = {"kind": "lightcone", "cosmology": "fiducial"}
SKY = {"kind": "random_sky", "distribution": "gaussian", "cosmology": "fiducial"}


def catalog(source=CONE, dataset=None, cosmology=None, survey=None):
    return Catalog(
        cosmologies={"fiducial": cosmology or {}},
        surveys={"des_y3": survey or {}},
        sources={"s": source},
        datasets={"d": {"source": "s", **(dataset or {})}},
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"source": {**CONE, "cosmology": "x"}}, "sources.s.cosmology: 'x' is not among"),
        ({"source": {**CONE, "survey": "x"}}, "sources.s.survey: 'x' is not among"),
        ({"dataset": {"source": "x"}}, "datasets.d.source: 'x' is not among"),
        ({"dataset": {"noise": "x"}}, "datasets.d.noise: 'x' is not among"),
        ({"dataset": {"fwhm": 10}}, "datasets.d.fwhm"),
        ({"source": {**CONE, "nside": 500}}, "nside"),
        ({"source": {**CONE, "nside": 64, "lmax": 200}}, "lmax must be at most"),
        ({"source": {**SKY, "spectrum": {"file": "cl.txt"}}}, "either cosmology or spectrum"),
        ({"source": SKY, "dataset": {"noise": "des_y3"}}, "4 densities do not fit 1 channel"),
        ({"survey": {"density": [1, 2]}, "dataset": {"noise": "des_y3"}}, "do not fit 4 channel"),
        ({"cosmology": {"w0": -0.5, "wa": 1}}, r"w0 \+ wa must be negative"),
        ({"cosmology": {"omega_m": 0.1, "omega_b": 0.1}}, "omega_m must exceed"),
        ({"dataset": {"patches": {"side": 400}}}, "the patches overlap"),
        (
            {"source": {"kind": "flat_gaussian", "length": 5}, "dataset": {"smoothing": 10}},
            "no angular size",
        ),
    ],
)
def test_a_bad_entry_is_named(change, message):
    with pytest.raises(ValidationError, match=message):
        catalog(**change)


def test_skies_depend_on_the_cosmology_and_not_on_how_they_are_observed():
    observed = catalog(dataset={"noise": "des_y3", "smoothing": 20}, survey={"density": 7.5})
    assert observed.recipe("s") == catalog().recipe("s")
    assert observed.observation("d") != catalog().observation("d")
    assert catalog(cosmology={"sigma8": 0.8}).recipe("s") != catalog().recipe("s")


def test_the_plan_lists_shards_and_users_tables(tmp_path):
    survey = {"redshifts": {"files": [tmp_path / "nz.txt"]}}
    recipe = catalog({**CONE, "skies": 11, "skies_per_shard": 5}, survey=survey).recipe("s")
    assert recipe.source.shard_count() == 3
    assert recipe.files() == [tmp_path / "nz.txt"]


def test_planning_imports_nothing_heavy():
    code = "import sys, c3nn.pipeline.config_layers; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"astropy", "camb", "h5py", "healpy", "scipy.fft", "torch"} & set(loaded)
