import re

import numpy as np
import pytest

from c3nn.core.filter import ring_basis
from c3nn.learn.results import Run
from c3nn.limits import MAX_SIZE
from workflow.projects import Project, require


@pytest.mark.slow
def test_a_branch_runs_in_conda_on_the_basis_of_real_escnn(tmp_path):
    require("conda")
    project = Project(tmp_path, only="gaussian", basis="escnn")
    assert "add --sdm conda" in project.run("all", succeeds=False)
    (tmp_path / "condarc").write_text("channels: [conda-forge]\nchannel_priority: strict\n")
    project.environment["CONDARC"] = str(tmp_path / "condarc")

    printed = project.run("all", "--sdm", "conda")

    assert len(set(re.findall(r"Activating conda environment: (.*)", printed))) == 2
    for size in range(1, MAX_SIZE + 1, 2):
        exported = np.load(tmp_path / f"scratch/escnn_basis/basis_{size}.npy")
        np.testing.assert_allclose(exported, ring_basis(size), atol=1e-6)
    assert project.summary("gaussian")["provenance"]["config"]["basis"] == "escnn"

    # Training reads the exported basis: with every ring on the centre, so is the filter.
    spoiled = np.zeros((4, 7, 7), np.float32)
    spoiled[:, 3, 3] = 1
    np.save(tmp_path / "scratch/escnn_basis/basis_7.npy", spoiled)
    project.run("results/smoke/gaussian/summary.json", "--sdm", "conda", "--forcerun", "tune")
    assert np.count_nonzero(Run(project.results / "gaussian").weights) == 1
