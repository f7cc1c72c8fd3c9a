import numpy as np
import pytest

from c3nn.learn.csv_files import read_table
from workflow.projects import Project

pytestmark = pytest.mark.slow


def test_each_example_gains_a_row_in_figure_8(unbroken, tmp_path):
    rows = ["w0_des_y3", "sigma8", "w0_wa", "omega_m", "own_maps"]
    project = unbroken.copy(tmp_path / "project", only=rows)
    noise = np.random.default_rng(0).normal(size=(2, 100, 24, 24))
    (project.folder / "maps").mkdir()
    np.save(project.folder / "maps/model_a.npy", noise[0])
    np.save(project.folder / "maps/model_b.npy", (noise[1] + np.roll(noise[1], 1, -1)) / 2**0.5)
    examples = [f"config/examples/{name}.yaml" for name in rows[1:]]
    assert len(examples) + 2 == len(list(project.folder.glob("config/examples/*")))  # see below

    project.run("all", "snapshot", "validation", configfiles=examples)

    checks = read_table(project.results / "validation.csv")
    assert set(checks.query("check == 'response'")["name"]) == {"dense"}

    table = read_table(project.results / "figure8.csv")
    assert list(dict.fromkeys(table["experiment"])) == rows
    assert project.summary("own_maps")["accuracy"]["test"] > 0.9
    assert project.summary("own_maps")["activations"][0]["order"] == 2
    recipe = project.summary("w0_wa")["provenance"]["config"]["datasets"]["evolving"]["recipe"]
    assert recipe["cosmology"]["wa"] == -0.6

    contest = read_table(project.results / "baselines.csv")
    assert set(contest["experiment"]) == {"w0_des_y3"}
    assert list(contest["method"]) == [
        "paper",
        "ladder",
        "gauss_newton",
        "two_point",
        "one_point",
        "cnn",
    ]
    assert contest["test"][0] == pytest.approx(project.summary("w0_des_y3")["accuracy"]["test"])
    assert contest["test"][1] == pytest.approx(
        project.summary("w0_des_y3")["orders"][-1]["accuracy"]
    )
    assert (contest["seconds"] > 0).all()
    adding = read_table(project.results / "orders.csv").query("experiment == 'own_maps' and adds")
    assert list(adding["order"]) == [2]

    kept = [file for file in (project.results / "snapshot").rglob("[!.]*") if file.is_file()]
    inner = {file.relative_to(project.results / "snapshot").as_posix() for file in kept}
    assert {
        "figure8.png",
        "orders.png",
        "figure8.csv",
        "sigma8/summary.json",
        "baselines.png",
    } < inner
    assert all((project.results / path).is_file() for path in inner - {"costs.csv"})
    costs = read_table(project.results / "snapshot/costs.csv").set_index("rule")
    assert (costs["jobs"]["train"], costs["jobs"]["figure8"]) == (len(rows), 1)
    rivals = contest["seconds"][2:].sum()
    assert costs["seconds"]["rival"] == pytest.approx(rivals, abs=1)


def test_the_examples_of_boxes_and_galaxies(tmp_path):
    project = Project(tmp_path, only=["box_gravity", "box_w0", "galaxies"])
    project.run("all", configfiles=["config/examples/boxes.yaml", "config/examples/galaxies.yaml"])
    gravity = project.summary("box_gravity")
    assert (gravity["map_shape"], gravity["cell_mpc"]) == ([1, 16, 16, 16], 8)
    assert not any(entry["adds"] for entry in gravity["orders"][:2])
    assert gravity["orders"][2]["accuracy"] > 0.9

    own, reference = (project.summary(name) for name in ("galaxies", "lensing"))
    assert (own["map_shape"][0], reference["map_shape"][0]) == (6, 4)
    table = read_table(project.results / "comparisons.csv")
    steps = [[entry["accuracy"] for entry in each["orders"]] for each in (own, reference)]
    np.testing.assert_allclose(table["gain"], np.subtract(*steps), atol=1e-6)
    assert table["gain"].between(table["gain_low"], table["gain_high"]).all()
    assert "of its reference" in (project.results / "report.html").read_text()


def test_new_contents_of_a_users_file_reach_the_summary(tmp_path):
    """Even when the store is remade in one run and the summary is asked for in the next."""
    project = Project(tmp_path, only="own_maps", experiments={"own_maps": {"hyperparameters": {}}})
    files = {"configfiles": ["config/examples/own_maps.yaml"]}
    noise = np.random.default_rng(0).normal(size=(3, 60, 16, 16))
    (tmp_path / "maps").mkdir()
    np.save(tmp_path / "maps/model_a.npy", noise[0])
    np.save(tmp_path / "maps/model_b.npy", noise[1])
    project.run("results/smoke/own_maps/summary.json", **files)
    np.save(tmp_path / "maps/model_b.npy", noise[2] + 1)
    project.run("scratch/smoke/datasets/model_b/store.json", **files)
    project.run("results/smoke/own_maps/summary.json", **files)
    assert project.summary("own_maps")["accuracy"]["test"] == 1
