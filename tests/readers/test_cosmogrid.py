import tracemalloc

import h5py
import healpy as hp
import numpy as np
import pytest
from astropy.cosmology import Flatw0waCDM
from readers.cosmogrid_tree import (
    EDGES,
    LAYOUTS,
    draw_counts,
    shell_table,
    write_projected,
    write_run,
    write_w0_pair,
)

from c3nn.errors import InputError
from c3nn.maps.readers.cosmogrid import expansion, open_shells
from c3nn.maps.readers.shell_files import open_shell_file
from c3nn.sources import CosmoGridProjected, CosmoGridShells
from c3nn.sources.source import Ingredients

Z = np.linspace(0, 3, 3001)


def galaxies(z):
    return z**2 * np.exp(-((z / 0.6) ** 1.5))


REDSHIFTS = Z, np.array([galaxies(Z), galaxies(2 * Z)])


def open_runs(source):
    return open_shells(source.sky_files(), source.nside, *REDSHIFTS)


def open_permutations(**settings):
    return CosmoGridProjected(**settings).open_all(Ingredients())


def project(folder, counts, *, nside=None, **run):
    write_run(folder / "run_0000", counts, **run)
    return open_runs(CosmoGridShells(folder=folder, nside=nside)).read(0)


@pytest.mark.parametrize("w0", [-1.05, -0.95])
def test_weights_are_ufalcons(tmp_path, w0):
    from UFalcon.probe_weights import Continuous_lensing

    # Shell b has δ = +1 at pixel 2b and −1 at the next, so κ there is its weight.
    counts = np.ones_like(draw_counts(0))
    shells = np.arange(len(counts))
    counts[shells, 2 * shells], counts[shells, 2 * shells + 1] = 2, 0
    weights = project(tmp_path, counts, w0=w0)[0, 2 * shells]

    universe = Flatw0waCDM(H0=67.36, Om0=0.26, w0=w0, Tcmb0=2.7255)
    lensing = Continuous_lensing(galaxies, z_lim_up=3)
    for shell in (0, 3, 5):
        low, high = EDGES[shell : shell + 2]
        near, middle, far = (
            universe.comoving_distance([low, (low + high) / 2, high]) / universe.hubble_distance
        ).value
        # UFalcon weighs counts, of which a thin shell of mean density has D²·ΔD.
        expected = 1.5 * 0.26 * lensing(low, high, universe) * middle**2 * (far - near)
        assert weights[shell] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("key", ["shell_info", "shell_infos"])
def test_shuffled_rows_give_the_same_sky(tmp_path, key):
    counts, order = draw_counts(0), np.random.default_rng(0).permutation(len(EDGES) - 1)
    table = shell_table()[order]
    shuffled = project(
        tmp_path / "b", counts[order], **{key: table[None] if "infos" in key else table}
    )
    np.testing.assert_allclose(shuffled, project(tmp_path / "a", counts), atol=1e-8)


def test_counts_that_overflow_uint16_when_summed_degrade_correctly(tmp_path):
    counts = draw_counts(0, nside=16, mean=5000)
    summed = hp.ud_grade(counts.astype(float), 4, power=-2)
    assert summed.min() > np.iinfo(np.uint16).max
    np.testing.assert_allclose(
        project(tmp_path / "a", counts, nside=4), project(tmp_path / "b", summed), atol=1e-8
    )


@pytest.mark.parametrize("dtype", [">u2", "i8", "f4"])
def test_the_counts_type_and_the_particle_number_do_not_matter(tmp_path, dtype):
    counts = draw_counts(0)
    sky = project(tmp_path / "a", counts)
    np.testing.assert_allclose(project(tmp_path / "b", (8 * counts).astype(dtype)), sky, atol=1e-8)
    assert abs(sky.mean()) < 1e-6 * sky.std()


def test_shells_are_held_one_at_a_time(tmp_path):
    edges = np.linspace(0, 3, 70)
    counts = np.tile(draw_counts(0, nside=128)[0], (69, 1))
    counts[:, 1000:] = 40
    write_run(tmp_path / "run_0", counts, shell_info=shell_table(edges))
    skies = open_runs(CosmoGridShells(folder=tmp_path))
    tracemalloc.start()
    skies.read(0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < counts.nbytes / 4


def test_runs_are_grouped_by_number_in_both_classes(tmp_path):
    write_w0_pair(tmp_path, runs=3, nside=2)
    (tmp_path / "raw/fiducial/cosmo_delta_w0_p/run_0001/compressed_shells.npz").unlink()
    minus, plus = (
        open_runs(CosmoGridShells(root=tmp_path, folder=f"raw/fiducial/{name}"))
        for name in ("cosmo_delta_w0_m", "cosmo_delta_w0_p")
    )
    assert (minus.groups, plus.groups) == ({0: "0", 1: "1", 2: "2"}, {0: "0", 1: "2"})
    assert minus.independent
    assert np.corrcoef(minus.read(2)[0], plus.read(1)[0])[0, 1] > 0.99


def test_unpadded_runs_and_the_nside_512_files(tmp_path):
    for run in (10, 2, 1):
        write_run(tmp_path / f"run_{run}", draw_counts(run), file="shells_nside=512.npz")
    (tmp_path / "run_2/params.yml").rename(tmp_path / "params.yml")
    source = CosmoGridShells(folder=tmp_path, file="shells_nside=512.npz", skies=2)
    assert open_runs(source).groups == {0: "1", 1: "2"}
    assert tmp_path / "params.yml" in source.files()


def test_params_as_windows_saves_them(tmp_path):
    write_run(tmp_path, draw_counts(0))
    path = tmp_path / "params.yml"
    path.write_text("H0: 6736e-2\r\nOm: '0.26'\r\nw0: -1\r\nwa: 1e-3\r\n", encoding="utf-8-sig")
    universe = expansion(open_shell_file(tmp_path / "compressed_shells.npz", False))
    assert (universe.H0.value, universe.Om0, universe.w0, universe.wa) == (67.36, 0.26, -1, 0.001)


def truncate(path):
    path.write_bytes(path.read_bytes()[:-300])


def corrupt(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 3] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("file", "spoil", "message"),
    [
        ("compressed_shells.npz", truncate, "shells.npz: is truncated"),
        ("compressed_shells.npz", corrupt, "shells.npz: is truncated or damaged"),
        ("compressed_shells.npz", lambda p: p.write_bytes(b""), "shells.npz: the file is empty"),
        ("compressed_shells.npz", lambda p: p.unlink(), r"holds no run_\*/compressed_shells"),
        ("compressed_shells.npz", lambda p: np.savez(p, shells=draw_counts(0)), "no shell_info"),
        ("compressed_shells.npz", lambda p: write_run(p.parent, draw_counts(0)[1:]), "7 shells"),
        ("compressed_shells.npz", lambda p: write_run(p.parent, 0 * draw_counts(0)), "count of 0"),
        ("params.yml", lambda p: p.unlink(), "run_0000: has no params.yml"),
        ("params.yml", lambda p: p.write_text("H0: 67\nOm: 0.3"), "params.yml: w0: Field required"),
    ],
)
def test_a_bad_run_is_named(tmp_path, file, spoil, message):
    write_run(tmp_path / "run_0000", draw_counts(0))
    spoil(tmp_path / "run_0000" / file)
    with pytest.raises(InputError, match=message):
        open_runs(CosmoGridShells(folder=tmp_path)).read(0)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_projected_maps_lose_the_mean_that_gives_the_class_away(tmp_path, layout):
    signal = np.random.default_rng(0).normal(0, 0.005, (4, 768))
    signal -= signal.mean(axis=1, keepdims=True)
    for permutation in (0, 3):
        kappa = signal + np.c_[[0.0110, 0.0209, 0.0363, 0.0561]]
        file = write_projected(tmp_path / f"perm_{permutation:04d}", kappa, layout)
    skies = open_permutations(folder=tmp_path, file=file)
    assert (skies.groups, skies.channels, skies.nside) == ({0: "0", 1: "3"}, 4, 8)
    assert not skies.independent
    np.testing.assert_allclose(skies.read(1), signal, atol=1e-8)


def test_projected_maps_of_part_of_the_sky(tmp_path):
    seen = np.array([70, 5, 2_000_000])
    file = write_projected(tmp_path / "perm_0000", [[1, 2, 6]], "des_y3", seen=seen)
    [sky] = open_permutations(folder=tmp_path, file=file).read(0)
    assert sky[seen].tolist() == [-2, -1, 3]
    assert np.isnan(sky).sum() == hp.nside2npix(512) - 3


def test_one_of_several_samples_must_be_named(tmp_path):
    file = write_projected(tmp_path / "perm_0000", np.eye(4, 48), "v11")
    with h5py.File(tmp_path / "perm_0000" / file, "a") as maps:
        maps["map/kg/maglim1"] = np.arange(48.0)
    with pytest.raises(InputError, match=r"v11dmb.h5: is ambiguous.*maglim, metacal"):
        open_permutations(folder=tmp_path, file=file)
    assert open_permutations(folder=tmp_path, file=file, sample="maglim").channels == 1
