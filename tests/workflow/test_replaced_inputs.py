"""An input that is replaced by an older file is noticed."""

import os
import shutil

import numpy as np
import pytest
from readers.cosmogrid_tree import write_projected, write_w0_pair

from c3nn.pipeline.input_files import identity
from workflow.projects import Project

RUN = "raw/fiducial/cosmo_delta_w0_m"
SOURCES = {
    "flat": {"kind": "flat_files", "path": "flat", "mask": "mask.npy", "groups": "groups.txt"},
    "skies": {"kind": "healpix", "path": "sky.npy"},
    "spectrum": {"kind": "random_sky", "distribution": "gaussian", "spectrum": {"file": "cl.txt"}},
    "cone": {"kind": "lightcone", "cosmology": "plain", "survey": "mine"},
    "shells": {"kind": "cosmogrid", "folder": RUN},
    "projected": {"kind": "cosmogrid_projected", "folder": "projected"},
}
READERS = {
    "flat/maps.npy": "flat",
    "mask.npy": "flat",
    "groups.txt": "flat",
    "sky.npy": "skies",
    "cl.txt": "spectrum",
    "nz.txt": "cone",
    f"{RUN}/run_0001/compressed_shells.npz": "shells",
    f"{RUN}/run_0001/params.yml": "shells",
    "projected/perm_0000/projected_probes_maps_nobaryons512.h5": "projected",
}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """An experiment on each source, which Snakemake takes for finished."""
    folder = tmp_path_factory.mktemp("inputs")
    write_w0_pair(folder, runs=2, nside=8)
    write_projected(folder / "projected/perm_0000", np.ones((4, 768)), "stage3_forecast")
    (folder / "flat").mkdir()
    for name in READERS:
        (folder / name).touch()
    project = Project(
        folder,
        cosmologies={"plain": {}},
        surveys={"mine": {"redshifts": {"files": ["nz.txt"]}}},
        sources=SOURCES,
        datasets={name + side: {"source": name} for name in SOURCES for side in "12"},
        experiments={name: {"classes": [name + "1", name + "2"]} for name in SOURCES},
        only=list(SOURCES),
    )
    project.pretend_finished()
    return project


@pytest.mark.parametrize(
    "names", [list(READERS)[::3], list(READERS)[1::3], list(READERS)[2::3], []]
)
def test_an_older_file_reruns_what_read_it_and_nothing_else(finished, tmp_path, names):
    project = finished.copy(tmp_path / "project")
    shutil.rmtree(project.scratch)  # as the manual allows
    for name in names:
        (project.folder / name).write_text("other")
        os.utime(project.folder / name, (1e9, 1e9))
    planned = project.planned("all")
    for rule in ("prepare", "train", "regularize"):
        assert planned.get(rule, set()) == {READERS[name] for name in names}


@pytest.mark.parametrize("count", [10, 10**5, 10**7])
def test_files_of_one_size_and_time_are_told_apart(tmp_path, count):
    file, identities = tmp_path / "maps.npy", []
    for seed in (0, 1, 0):
        np.save(file, np.random.default_rng(seed).random(count, np.float32))
        os.utime(file, (0, 0))
        identities.append(identity([file]))
    assert identities[0] == identities[2] != identities[1]
