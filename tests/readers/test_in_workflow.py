"""Each kind of file as a dataset of the real workflow."""

import healpy as hp
import numpy as np
import pandas as pd
import pytest
from astropy.io import fits
from readers.cosmogrid_tree import LAYOUTS, write_projected, write_w0_pair

from c3nn.maps.readers import read_maps
from workflow.projects import Project

pytestmark = pytest.mark.slow


def test_the_cosmogrid_config_plans_nine_rows_and_reaches_figure_8(tmp_path):
    write_w0_pair(tmp_path / "Cosmo Grid", runs=5, nside=32)
    project = Project(tmp_path / "project", cosmogrid_root=str(tmp_path / "Cosmo Grid"))
    project.results = project.folder / "results/cosmogrid/smoke"
    options = {"configfiles": ["config/cosmogrid.yaml"]}
    planned = project.planned("all", **options)
    assert planned["make_skies"] == {"w0_minus", "w0_plus"}
    assert [name[:3] for name in planned["train"]] == ["w0_"] * 9

    # The other rows differ from this one only in steps that know nothing of the source.
    project.config["only"] = ["w0_des_y3"]
    project.run("all", **options)
    summary = project.summary("w0_des_y3")
    assert (summary["source"], summary["independent"]) == ("CosmoGridV1 N-body shells", True)
    assert (project.results / "figure8.png").exists()
    moments = pd.read_csv(project.results / "w0_des_y3/moments.csv")
    assert moments.groupby("group")["split"].nunique().to_dict() == dict.fromkeys(range(5), 1)


def test_every_other_source_reaches_a_result(tmp_path):
    rng, sources = np.random.default_rng(0), {}
    for layout in LAYOUTS:
        for number in range(5):
            kappa = rng.normal(0.02, 0.005, (4, hp.nside2npix(32)))
            file = write_projected(tmp_path / layout / f"perm_{number:04d}", kappa, layout)
        sources[layout] = {"kind": "cosmogrid_projected", "folder": layout, "file": file}

    seen = hp.pix2vec(32, np.arange(hp.nside2npix(32)))[2] > -0.3
    hp.write_map(tmp_path / "mask.fits", seen * 1.0)
    np.save(tmp_path / "skies.npy", rng.normal(size=(5, len(seen))))
    for number in range(5):
        hp.write_map(tmp_path / f"sky{number}.fits", rng.normal(size=len(seen)), nest=True)
    sources["npy"] = {"kind": "healpix", "path": "skies.npy", "mask": "mask.fits"}
    sources["fits"] = {"kind": "healpix", "path": "sky*.fits", "mask": "mask.fits"}

    flat = np.float32(rng.normal(size=(2, 40, 24, 24)))
    flat[0, :, :5] = np.nan
    np.savez_compressed(tmp_path / "flat.npz", flat[0])
    fits.writeto(tmp_path / "cube.fits", flat[1])
    (tmp_path / "groups.csv").write_text("box\n" + "".join(f"{i // 4}\n" for i in range(40)))
    sources["npz"] = {"kind": "flat_files", "path": "flat.npz", "groups": "groups.csv"}
    sources["cube"] = {"kind": "flat_files", "path": "cube.fits", "groups": 4}

    (tmp_path / "cl.csv").write_text("ell,C_ell\n2,1e-8\n500,1e-10\n")
    for kind in ("gaussian", "lognormal"):
        table = {"file": "cl.csv"}
        sources[kind] = {"kind": "random_sky", "distribution": kind, "spectrum": table}

    (tmp_path / "nz.txt").write_text("z a b\n0 0 0\n0.5 2 1\n1 1 2\n1.5 0 0\n")
    write_w0_pair(tmp_path, runs=5, nside=32)
    for sign in "mp":
        folder = f"raw/fiducial/cosmo_delta_w0_{sign}"
        sources[sign] = {"kind": "cosmogrid", "folder": folder, "survey": "mine", "nside": 16}

    names = list(sources)
    pairs = {f"pair_{a}": {"classes": [a, b]} for a, b in zip(names[::2], names[1::2], strict=True)}
    smoothing = {"npy": 120, "fits": 120}
    project = Project(
        tmp_path,
        surveys={"mine": {"redshifts": {"files": ["nz.txt"]}, "density": 5}},
        sources=sources,
        datasets={name: {"source": name, "smoothing": smoothing.get(name, 0)} for name in names},
        experiments=pairs,
        only=list(pairs),
    )
    project.run(*(f"results/smoke/{name}/summary.json" for name in pairs))

    found = {name.removeprefix("pair_"): project.summary(name) for name in pairs}
    assert {name: (s["map_shape"][0], s["independent"]) for name, s in found.items()} == {
        "stage3_forecast": (4, False),
        "v11_early": (4, False),
        "npy": (1, True),
        "npz": (1, True),
        "gaussian": (1, True),
        "m": (2, True),
    }
    assert sum(found["npz"]["groups"].values()) == 10
    np.save(tmp_path / "mask.npy", flat[1, 0] > 0)
    store = read_maps(project.scratch / "datasets/npz", mask=tmp_path / "mask.npy", groups=20)
    expected = np.where(flat[1, 0] > 0, flat[0], np.nan)
    np.testing.assert_array_equal(store.maps[np.arange(40)][:, 0], expected)
    assert set(store.groups) == {"0", "1"}
