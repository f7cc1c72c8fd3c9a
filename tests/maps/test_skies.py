"""Simulated skies, held to calculations that share no code with them."""

import os
import subprocess
import sys

import camb
import healpy as hp
import numpy as np
import pytest
from scipy.stats import skew

from c3nn.errors import InputError
from c3nn.maps import harmonics, kept_skies, stages
from c3nn.maps.cosmology import Cosmology
from c3nn.maps.observing import Noise, Observation
from c3nn.maps.patches import Patches
from c3nn.maps.redshifts import RedshiftTables, distributions
from c3nn.maps.settings import Recipe
from c3nn.maps.spectra import convergence_spectrum
from c3nn.maps.store import load_arrays, open_store
from c3nn.maps.unobserved import Skies
from c3nn.seeds import stream
from c3nn.sources import Lightcone, RandomSky
from c3nn.sources.random_sky import SpectrumTable

# w crosses −1.
COSMOLOGY = Cosmology(w0=-0.9, wa=-0.5, sigma8=0.78, neutrino_mass=0)
LAYOUT = Patches(side=24, pixel_arcmin=50)
SKIES = 8


def lightcone(cosmology=COSMOLOGY, **changes):
    settings = {"nside": 64, "lmax": 128, "skies": SKIES, "skies_per_shard": SKIES} | changes
    source = Lightcone(cosmology="test", **settings)
    return Recipe(source=source, cosmology=cosmology, redshifts="des_y3")


def pixels(sky):
    return hp.alm2map(sky.alm.astype(complex), sky.nside, pol=False).reshape(len(sky.alm), -1)


@pytest.fixture(scope="module")
def cone(tmp_path_factory):
    """A folder with a prepared lightcone and its kept skies."""
    folder = tmp_path_factory.mktemp("cone")
    stages.prepare(lightcone(), folder / "prepared.npz")
    stages.make_skies(lightcone(), folder / "prepared.npz", 0, folder / "skies.npz")
    return folder


@pytest.fixture(scope="module")
def limber():
    """C_ell between source planes' mixtures, from a plain CAMB run with its own distances."""
    settings = {"H0": 67.36, "ombh2": 0.0493 * 0.6736**2, "omch2": 0.2107 * 0.6736**2, "mnu": 0}
    settings |= {"ns": 0.9649, "w": -0.9, "wa": -0.5, "dark_energy_model": "ppf", "WantCls": False}
    trial = camb.get_results(camb.set_params(As=2e-9, redshifts=[0], kmax=2, **settings))
    params = camb.set_params(As=2e-9 * (0.78 / trial.get_sigma8_0()) ** 2, **settings)
    params.set_matter_power(np.linspace(3, 0, 13), kmax=20, nonlinear=True)
    results = camb.get_results(params)
    power = results.get_matter_power_interpolator(hubble_units=False, k_hunit=False)
    z = np.linspace(0.005, 3, 600)
    chi = results.comoving_radial_distance(z)

    def spectra(source_z, fractions, ell):
        source_chi = results.comoving_radial_distance(source_z)
        efficiency = fractions @ (1 - chi / source_chi[:, None]).clip(0)
        kernel = 1.5 * 0.26 * (67.36 / 299792.458) ** 2 * (1 + z) * efficiency
        matter = power.P(z, (ell[:, None] + 0.5) / chi, grid=False)
        return np.trapezoid(kernel[:, None, None] * kernel[:, None] * matter, chi)

    return spectra


def test_lightcone_spectra_are_limbers(cone, limber):
    z, nz = distributions("des_y3")
    ell = np.arange(8, 104)
    expected = limber(z, nz / nz.sum(axis=1, keepdims=True), ell)
    with load_arrays(cone / "prepared.npz") as model:
        np.testing.assert_allclose(model["spectra"][..., ell], expected, rtol=0.01)

    kept = kept_skies.open_kept(cone / "skies.npz")
    alms = [kept.read(sky).alm.astype(complex) for sky in range(SKIES)]
    for j, k in [(0, 0), (1, 1), (2, 2), (3, 3), (0, 3), (1, 2)]:
        ratios = [hp.alm2cl(alm[j], alm[k])[ell] / expected[j, k] for alm in alms]
        bands = np.reshape(ratios, (SKIES, 3, -1)).mean(axis=-1)
        error = bands.std(axis=0, ddof=1) / SKIES**0.5
        assert (np.abs(bands.mean(axis=0) - 1) < 0.02 + 3 * error).all()


def test_the_spectrum_of_a_source_plane_is_limbers(limber):
    ell = np.array([10, 100, 500])
    expected = limber(np.array([1.0334]), np.ones((1, 1)), ell)[0, 0]
    ours = convergence_spectrum(COSMOLOGY, 1.0334, 512)
    np.testing.assert_allclose(ours[ell], expected, rtol=0.005)


def test_lightcones_have_no_mean_and_near_bins_are_most_skewed(cone):
    drawn = stages.open_shard(lightcone(), cone / "prepared.npz", 0).read(0)
    assert not drawn.alm[:, 0].any()
    sky = pixels(drawn)
    assert (np.abs(sky.mean(axis=1)) < 1e-4 * sky.std(axis=1)).all()
    skewness = skew(sky, axis=1)
    assert (np.diff(skewness) < 0).all() and skewness[-1] > 0.05


def test_a_kept_lightcone_is_the_sum_of_its_shells_in_fine_pixels(cone):
    with load_arrays(cone / "prepared.npz") as model:
        weights, spectra = model["weights"], model["gaussian"]
    kappa = 0
    for shell, (weight, spectrum) in enumerate(zip(weights.T, spectra, strict=True)):
        alm = harmonics.draw(spectrum, stream(0, "shell", 0, 3, shell)).astype(complex)
        variance = spectrum @ (2 * np.arange(129) + 1) / (4 * np.pi)
        kappa = kappa + weight[:, None] * np.expm1(hp.alm2map(alm, 128) - variance / 2)
    expected = hp.map2alm(kappa - kappa.mean(axis=1, keepdims=True), lmax=128, pol=False, iter=0)
    kept = kept_skies.open_kept(cone / "skies.npz").read(3).alm
    errors = np.linalg.norm(kept - expected, axis=1) / np.linalg.norm(expected, axis=1)
    assert (errors < 0.05).all()


def test_keeping_a_sky_changes_it_little(cone, tmp_path):
    sky = pixels(kept_skies.open_kept(cone / "skies.npz").read(3)).astype(np.float32)
    kept_skies.keep(tmp_path / "sky.npz", Skies({0: "0"}, lambda _: sky, 4, 64, "test"))
    expected = hp.map2alm(sky[0], iter=0)
    kept = kept_skies.open_kept(tmp_path / "sky.npz").read(0).alm[0]
    assert np.linalg.norm(kept - expected) < 3e-4 * np.linalg.norm(expected)


def assert_statistics_describe(stored):
    """ξ along a row and a knight's move, within 4 standard errors over skies."""
    maps = stored.maps[np.arange(len(stored.groups))].astype(float)
    maps = maps.reshape(-1, 58, *maps.shape[1:])
    for down, across in [(0, 0), (0, 1), (1, 2), (0, 5)]:
        a, b = maps[..., down:, across:], maps[..., : 24 - down, : 24 - across]
        measured = np.einsum("spjyx,spkyx->sjk", a, b) / a[0, :, 0].size
        where = np.isclose(stored.statistics.separations, np.hypot(down, across))
        expected = stored.statistics.xi[..., where][..., 0]
        error = measured.std(axis=0, ddof=1) / len(maps) ** 0.5
        assert (np.abs(measured.mean(axis=0) - expected) < 4 * error + 0.015 * expected).all()


@pytest.mark.parametrize("smoothing", [0, 120])
@pytest.mark.parametrize("noise", [None, Noise(ellipticity=0.255, density=(2, 4, 6, 8))])
def test_statistics_describe_the_stored_lightcone(cone, tmp_path, noise, smoothing):
    observation = Observation(name="test", noise=noise, smoothing=smoothing, patches=LAYOUT)
    shard, index = tmp_path / "shard.npy", tmp_path / "store.json"
    stages.observe(lightcone(), observation, cone / "skies.npz", 0, shard)
    stages.index(lightcone(), observation, cone / "prepared.npz", [shard], index, {})
    stored = open_store(tmp_path)
    assert (stored.source, stored.statistics.distribution) == ("lognormal lightcone", "other")
    assert_statistics_describe(stored)


def test_sharding_order_and_threads_change_no_bit(cone, tmp_path):
    observation = Observation(
        name="test", noise=Noise(ellipticity=0.3, density=5), smoothing=100, patches=LAYOUT
    )
    script = f"""
from pathlib import Path
from c3nn.maps.observing import Observation
from c3nn.maps.settings import Recipe
from c3nn.maps.stages import build
recipe = Recipe.model_validate_json({lightcone(skies=3, skies_per_shard=2).model_dump_json()!r})
build(recipe, Observation.model_validate_json({observation.model_dump_json()!r}), Path())
"""
    threads = "1" if os.environ.get("OMP_NUM_THREADS") != "1" else "2"
    environment = os.environ | {"OMP_NUM_THREADS": threads}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)

    alone, folder = lightcone(skies_per_shard=1), tmp_path / "alone"
    shards = [folder / f"{shard}.npy" for shard in range(3)]
    for shard in (2, 0, 1):
        stages.make_skies(alone, cone / "prepared.npz", shard, folder / "skies.npz")
        stages.observe(alone, observation, folder / "skies.npz", shard, shards[shard])
    stages.index(alone, observation, cone / "prepared.npz", shards, folder / "store.json", {})
    first, second, everything = open_store(tmp_path), open_store(folder), np.arange(3 * 58)
    np.testing.assert_array_equal(first.maps[everything], second.maps[everything])
    assert list(first.groups) == list(second.groups) == list(np.repeat(["0", "1", "2"], 58))


def test_cosmologies_and_surveys_share_initial_conditions(cone, tmp_path):
    z = np.linspace(0, 1.1, 100)
    np.savetxt(tmp_path / "nz.txt", np.transpose([z, np.exp(-(((z - 0.75) / 0.1) ** 2))]))
    other = lightcone(Cosmology(neutrino_mass=0)).model_copy(
        update={"redshifts": RedshiftTables(files=[tmp_path / "nz.txt"])}
    )
    stages.prepare(other, tmp_path / "prepared.npz")
    theirs = stages.open_shard(other, tmp_path / "prepared.npz", 0)
    ours = stages.open_shard(lightcone(), cone / "prepared.npz", 0)
    assert theirs.groups == ours.groups and theirs.channels == 1
    third_bin = pixels(ours.read(1))[2]
    assert np.corrcoef(third_bin, pixels(theirs.read(1)))[0, 1] > 0.97
    assert abs(np.corrcoef(third_bin, pixels(theirs.read(2)))[0, 1]) < 0.1


def test_sources_beyond_the_lightcone_are_refused(tmp_path):
    np.savetxt(tmp_path / "far.txt", [[1, 0], [2, 1], [12, 1]])
    far = lightcone().model_copy(update={"redshifts": RedshiftTables(files=[tmp_path / "far.txt"])})
    with pytest.raises(InputError, match=r"far\.txt: n\(z\) reaches z = 12"):
        stages.prepare(far, tmp_path / "prepared.npz")


@pytest.fixture
def table(tmp_path):
    """A spectrum of rms 0.02: against the default shift of 0.031, a very skewed field."""
    ell = np.arange(2, 200)
    np.savetxt(tmp_path / "cl.txt", np.transpose([ell, 1.7e-5 / (ell + 20)]))
    return SpectrumTable(file=tmp_path / "cl.txt")


def random_sky(distribution, table, **changes):
    settings = {"nside": 64, "skies": 30, "skies_per_shard": 30} | changes
    return Recipe(source=RandomSky(distribution=distribution, spectrum=table, **settings))


def test_the_pair_differs_in_skewness_and_not_in_its_two_point_function(table, tmp_path):
    observation, maps = Observation(name="test", patches=LAYOUT), {}
    for distribution in ("gaussian", "lognormal"):
        stored = stages.build(random_sky(distribution, table), observation, tmp_path / distribution)
        assert stored.statistics.distribution == distribution
        assert_statistics_describe(stored)
        maps[distribution] = stored.maps[np.arange(30 * 58)].astype(float)
    gaussian, lognormal = maps.values()
    # Neighbours' differences are what power beyond the band limit would change most.
    assert np.diff(lognormal).var() == pytest.approx(np.diff(gaussian).var(), rel=0.006)
    assert lognormal.var() == pytest.approx(gaussian.var(), rel=0.006)

    shift = stored.statistics.shift
    assert shift == pytest.approx(0.0313, abs=1e-4) and lognormal.min() > -1.01 * shift
    logarithm = np.log1p(lognormal / shift)
    assert logarithm.var() == pytest.approx(np.log1p(gaussian.var() / shift**2), rel=0.006)
    assert abs(skew(gaussian, None)) < 0.015 and abs(skew(logarithm, None)) < 0.015
    assert skew(lognormal, None) > 2


@pytest.mark.parametrize("distribution", ["gaussian", "lognormal"])
def test_random_skies_have_the_users_spectrum(distribution, table, tmp_path):
    recipe = random_sky(distribution, table)
    stages.prepare(recipe, tmp_path / "prepared.npz")
    drawn = stages.open_shard(recipe, tmp_path / "prepared.npz", 0)
    measured = np.mean([hp.anafast(drawn.read(sky)[0], lmax=89) for sky in range(10)], axis=0)
    ratio = measured[30:] * (np.arange(30, 90) + 20) / 1.7e-5
    assert ratio.mean() == pytest.approx(1, abs=0.025)


def test_a_shift_too_small_for_the_spectrum_is_refused(table, tmp_path):
    with pytest.raises(InputError, match=r"cl\.txt: no lognormal field of shift 0.001"):
        stages.prepare(random_sky("lognormal", table, shift=0.001), tmp_path / "prepared.npz")
