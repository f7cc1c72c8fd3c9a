"""A new kind of source is one module, and one line that imports it."""

import shutil

import numpy as np

import c3nn
from c3nn.maps.store import open_store
from workflow.projects import REPOSITORY, Project


def test_the_manuals_toy_source_reaches_a_store(tmp_path):
    manual = (REPOSITORY / "docs/architecture.md").read_text(encoding="utf-8")
    module, line = (block.split("```")[0] for block in manual.split("```python\n")[1:])
    sources = shutil.copytree(c3nn.__path__[0], tmp_path / "c3nn") / "sources"
    (sources / "white_noise.py").write_text(module)
    index = (sources / "__init__.py").read_text()
    (sources / "__init__.py").write_text(index.replace("\n_BY_KIND", f"{line}\n_BY_KIND", 1))

    project = Project(
        tmp_path,
        sources={"static": {"kind": "white_noise", "sigma": 3}},
        datasets={"static": {"source": "static"}},
    )
    project.environment["PYTHONPATH"] = str(tmp_path)
    project.run("scratch/smoke/datasets/static/store.json")

    store = open_store(project.scratch / "datasets/static")
    assert (store.maps.shape, store.source) == ((100, 1, 32, 32), "white noise")
    assert abs(store.maps[np.arange(100)].std() - 3) < 0.05
