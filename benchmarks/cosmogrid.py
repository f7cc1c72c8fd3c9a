"""Peak memory and time to project one CosmoGridV1 run of full size, written here as a mock.

Usage: OMP_NUM_THREADS=1 python benchmarks/cosmogrid.py
"""

import resource
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np

from c3nn.maps import stages
from c3nn.maps.settings import Recipe
from c3nn.sources import CosmoGridShells

SHELLS, PIXELS = 69, 12 * 2048**2


def write_run(folder: Path) -> None:
    """The counts repeat, so the file is smaller and unpacks faster than a real one."""
    folder.mkdir()
    (folder / "params.yml").write_text("H0: 67.36\nOm: 0.26\nw0: -1.05\n")
    edges = np.geomspace(1, 4.5, SHELLS + 1) - 1
    table = np.rec.fromarrays([edges[:-1], edges[1:]], names="lower_z,upper_z")
    counts = np.tile(np.random.default_rng(0).poisson(40, 1024).astype("<u2"), PIXELS // 1024)
    path = folder / "compressed_shells.npz"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open("shell_info.npy", "w") as stream:
            np.save(stream, table)
        with archive.open("shells.npy", "w", force_zip64=True) as stream:
            header = {"descr": "<u2", "fortran_order": False, "shape": (SHELLS, PIXELS)}
            np.lib.format.write_array_header_1_0(stream, header)
            for shell in range(SHELLS):
                stream.write(np.roll(counts, shell))


with tempfile.TemporaryDirectory() as name:
    root = Path(name)
    write_run(root / "run_0000")
    recipe = Recipe(source=CosmoGridShells(folder=root), redshifts="des_y3")
    start = time.process_time()
    stages.prepare(recipe, root / "prepared.npz")
    stages.make_skies(recipe, root / "prepared.npz", 0, root / "skies.npz")
    print(f"CPU time     {time.process_time() - start:.0f} s")
    print(f"peak memory  {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB")
    print(f"kept sky     {(root / 'skies.npz').stat().st_size / 1e6:.0f} MB")
