"""Miniature CosmoGridV1 trees, in the layouts of the real release."""

import h5py
import numpy as np

SHELL_INFO = [("shell_name", "U512"), ("shell_id", "i4")] + [
    (name, "f4") for name in ("lower_z", "upper_z", "lower_com", "upper_com", "shell_com")
]
EDGES = np.array([0, 0.1, 0.25, 0.45, 0.7, 1.1, 1.8, 3.1, 3.5])
PARAMS = """\
As: 3e-09
H0: 67.36
O_cdm: 0.209277442262
O_nu: 0.001422557738
Ob: 0.0493
Ol: 0.73992
Om: 0.26
bary_Mc: 66000000000000.0
bary_nu: 0.0
m_nu: 0.02
ns: 0.9649
pkd_seed: {seed}
s8: 0.84
w0: {w0}
wa: 0.0
"""
# The folder of each release's convergence, the sample's name, and the variant in the file's name.
LAYOUTS = {
    "stage3_forecast": ("kg", "stage3_lensing", "nobaryons512"),
    "des_y3": ("kg", "desy3metacal", "baryonified512"),
    "v11_early": ("kg", "metacal", "v11dmo"),
    "v11": ("map/kg", "metacal", "v11dmb"),
}


def shell_table(edges=EDGES):
    table = np.zeros(len(edges) - 1, SHELL_INFO)
    table["shell_id"] = np.arange(len(table))
    table["shell_name"] = [f"CosmoML-shell_z-high={high}.fits" for high in edges[1:]]
    table["lower_z"], table["upper_z"] = edges[:-1], edges[1:]
    return table


def draw_counts(seed, nside=8, mean=40):
    rng = np.random.default_rng(seed)
    return rng.poisson(mean, (len(EDGES) - 1, 12 * nside**2)).astype(np.uint16)


def write_run(folder, counts, *, w0=-1.0, file="compressed_shells.npz", **table):
    """One run's folder. `table` replaces the usual `shell_info=`."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "params.yml").write_text(PARAMS.format(w0=w0, seed=folder.name.split("_")[-1]))
    np.savez_compressed(folder / file, shells=counts, **(table or {"shell_info": shell_table()}))


def write_w0_pair(root, *, runs, nside):
    """The paper's two cosmologies, whose runs of one number share their particles."""
    for name, w0 in (("m", -1.05), ("p", -0.95)):
        for run in range(runs):
            folder = root / f"raw/fiducial/cosmo_delta_w0_{name}/run_{run:04d}"
            write_run(folder, draw_counts(run, nside), w0=w0)


def write_projected(folder, kappa, layout, *, seen=None):
    """One permutation's file, holding only the RING pixels `seen` if given. Returns its name."""
    group, sample, variant = LAYOUTS[layout]
    folder.mkdir(parents=True, exist_ok=True)
    name = f"projected_probes_maps_{variant}.h5"
    with h5py.File(folder / name, "w") as file:
        if seen is not None:
            file["pix_ind"] = seen
        for number, values in enumerate(np.float32(kappa), 1):
            file.create_dataset(f"{group}/{sample}{number}", data=values, compression="gzip")
            file[f"{group.replace('kg', 'ia')}/{sample}{number}"] = -values
        if layout == "v11":
            file[f"cell/kg/{sample}1"] = file[f"nz/{sample}1"] = np.ones(10)
    return name
