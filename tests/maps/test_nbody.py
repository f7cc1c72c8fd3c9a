from itertools import pairwise

import jax
import numpy as np
import pytest
from planted import filtered
from pmpp.cosmology import growth
from pmpp.initial_conditions import lpt
from pmpp.nbody import nbody_init, nbody_step
from scipy.ndimage import map_coordinates

from c3nn.maps import stages
from c3nn.maps.cosmology import Cosmology
from c3nn.maps.nbody import particle_mesh
from c3nn.maps.nbody.lens_planes import add_plane, distance, lay_out
from c3nn.maps.nbody.skewness import perturbative_skewness
from c3nn.maps.nbody.validation import measure_spectra, validation_table
from c3nn.maps.observing import Observation, observe_flat
from c3nn.maps.patch_correlation import flat_correlation
from c3nn.maps.patches import ARCMIN
from c3nn.maps.redshifts import distributions
from c3nn.maps.settings import Catalog

TINY = {"particles": 16, "side": 16, "pixel_arcmin": 72, "simulations": 2, "patches": 3}


def catalog(**settings):
    layout = {key: settings[key] for key in ("side", "pixel_arcmin") if "pixel_arcmin" in settings}
    source = {"kind": "nbody", "calibrations": 2} | settings
    return Catalog(
        cosmologies={"minus": {"w0": -1.05}, "plus": {"w0": -0.95}},
        sources={name: source | {"cosmology": name} for name in ("minus", "plus")},
        datasets={"plain": {"source": "minus", "patches": layout}},
    )


def test_planes_fill_the_line_of_sight_and_snapshots_are_of_their_age():
    boxes, other = lay_out((128, 256, 512), np.radians(20), steps=10), Cosmology(omega_m=0.4)
    near, far = (
        np.concatenate([b.distances + s * b.thickness for b in boxes]) for s in (-0.5, 0.5)
    )
    np.testing.assert_array_equal(near, [0, *far[:-1]])
    for box in boxes:
        times = box.times(other)
        assert (np.diff([0.1, *times]) > 0).all() and times[-1] < 1
        seen = distance(other, 1 / times[-len(box.snapshot_distances) :] - 1)
        np.testing.assert_allclose(seen, box.snapshot_distances, rtol=1e-3)
        assert abs(seen[box.snapshots] - box.distances)[box.distances < 2000].max() < 300


def test_a_patch_is_a_turned_and_shifted_slab():
    slabs, kappa = np.random.default_rng(0).random((3, 10, 10), "f4"), np.zeros((1, 2, 7, 7), "f4")
    add_plane(kappa, np.float32([1, -2]), slabs, 2.3, np.array([[0.5, 0.4, 0.12, 0.95]]))
    y, x = np.indices((7, 7))
    places = 1.2 + 9.5j + 2.3 * (y + 1j * x) * np.exp(-0.8j * np.pi)
    expected = map_coordinates(slabs[1], [places.real, places.imag], order=1, mode="grid-wrap")
    np.testing.assert_allclose(kappa[0], [expected, -2 * expected], atol=1e-5)


def test_a_faint_wave_grows_as_linear_theory_says():
    wave = 0.02 * np.cos(2 * np.pi * np.arange(16) / 16)[:, None, None] * np.ones((16, 16, 16))
    universe, times = Cosmology(omega_m=1), np.linspace(0.2, 0.8, 4)  # in which δ grows as a

    def amplitude(positions):
        return 2 * np.cos(2 * np.pi * np.asarray(positions, float)[:, 0]).mean()

    found = particle_mesh.evolve(universe, np.fft.rfftn(wave), 32, times, 2, amplitude)
    np.testing.assert_allclose(found, 0.02 * times[-2:], rtol=0.1)


def test_the_correlation_of_flat_fields_is_that_of_their_observed_pixels():
    observation = Observation(
        name="a", smoothing=10, noise={"ellipticity": 0.2, "density": 5}, patches={"side": 64}
    )
    spectrum = 1e-8 * np.exp(-np.arange(1800) / 400)
    rng, pixel = np.random.default_rng(0), 6 * ARCMIN
    fields = filtered(
        rng.normal(size=(60, 1, 96, 96)),
        lambda k: np.interp(2 * np.pi * k / pixel, range(1800), spectrum, right=0) / pixel**2,
    )
    seen = np.array([observe_flat(f, 6, observation, 0, n) for n, f in enumerate(fields)])[
        ..., 8:-8, 8:-8
    ]
    expected = flat_correlation(spectrum[None, None], observation)[0, 0, :2]
    np.testing.assert_allclose(
        [np.mean(seen**2), np.mean(seen[..., 1:] * seen[..., :-1])], expected, rtol=0.02
    )


def test_perturbation_theory_of_a_power_law():
    k = np.geomspace(1e-5, 1e2, 20_000)
    np.testing.assert_allclose(perturbative_skewness(k, k**-1.5), 34 / 7 - 1.5, atol=0.01)


def test_no_sharding_changes_the_maps_and_cosmologies_share_their_noise(tmp_path):
    whole, parts = (catalog(**TINY, simulations_per_shard=count) for count in (2, 1))
    built = stages.build(parts.recipe("minus"), parts.observation("plain"), tmp_path / "store")
    assert built.groups.tolist() == [*"000111"] and "particle-mesh N-body (16³" in built.source

    def maps(recipe):
        shard = recipe.source.open(recipe, recipe.source.prepare(recipe), 0)
        return np.array([shard.read(number) for number in shard.groups])

    minus, plus = maps(whole.recipe("minus")), maps(whole.recipe("plus"))
    np.testing.assert_allclose(
        built.maps[np.arange(6)], minus[..., 1:-1, 1:-1], atol=abs(minus).max() / 30_000
    )
    assert (
        np.corrcoef(minus.ravel(), plus.ravel())[0, 1]
        > 0.99
        > np.corrcoef(minus[0].ravel(), minus[3].ravel())[0, 1]
    )
    assert 0.9 < plus.std() / minus.std() < 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"boxes": [256, 128]}, "must rise"),
        ({"boxes": [100]}, "add one of at least 209 Mpc/h"),
        ({"boxes": [1000]}, "box of 1000 Mpc/h needs 477 a side"),
        ({"particles": 256}, "would need .* GB"),
        ({"side": 150, "patches": 3}, "give both the same side"),
    ],
)
def test_boxes_that_cannot_serve_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        catalog(**settings)


def test_a_survey_from_before_the_runs_start_is_refused(tmp_path):
    (tmp_path / "nz.txt").write_text("z n\n1 1\n5 1\n12 1\n")
    with pytest.raises(ValueError, match="reaches z = 12"):
        Catalog(
            cosmologies={"plain": {}},
            surveys={"deep": {"redshifts": {"files": [tmp_path / "nz.txt"]}}},
            sources={"box": {"kind": "nbody", "cosmology": "plain", "survey": "deep"}},
        )


@pytest.mark.slow
def test_spectra_response_and_skewness_follow_theory():
    made = catalog(particles=64, side=100, pixel_arcmin=12, simulations=5, patches=80)
    base = None
    for recipe in map(made.recipe, made.sources):
        source, prepared = recipe.source, recipe.source.prepare(recipe)
        shards = [source.open(recipe, prepared, 0)]
        spectra = measure_spectra(
            shards, source.simulation(recipe), prepared, *distributions("des_y3")
        )
        table, base = validation_table(spectra, prepared["skewness"], base), spectra
    for check, tolerance in (("spectrum", 0.05), ("response", 0.01), ("skewness", 0.15)):
        rows = table[table["check"] == check]
        assert (
            len(rows) and (abs(rows["ratio"] - 1) < tolerance + 2 * rows["error"].fillna(0)).all()
        )


@pytest.mark.parametrize("side", [16, 32, 48])
def test_the_cpus_steps_are_pmpps_own(side):
    cosmology, times = Cosmology(), [0.3, 0.6, 0.8]
    modes = np.fft.rfftn(3 * np.random.default_rng(0).normal(size=(16,) * 3))
    (ours,) = particle_mesh.evolve(cosmology, modes, side, np.array(times), 1, lambda x: x)
    with jax.enable_x64(True):
        conf, universe = particle_mesh._universe(cosmology, 16, side)
        start = jax.numpy.asarray(modes / growth(1.0, universe, conf), "complex64")
        particles = nbody_init(0.1, lpt(start, universe, conf), universe, conf)
        for before, after in pairwise([0.1, *times]):
            particles = nbody_step(before, after, particles, universe, conf)
        assert np.std(particles.disp) > 0.3
        apart = (16 * ours - np.asarray(particles.pos()) + 8) % 16 - 8
    assert abs(apart).max() < 1e-3
