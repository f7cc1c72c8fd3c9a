import numpy as np
import pytest
from planted import adding, ladder_of
from pydantic import ValidationError
from scipy import fft
from scipy.ndimage import gaussian_filter

from c3nn.maps import stages
from c3nn.maps.nbody.validation import measure_spectra, validation_table
from c3nn.maps.observing import Observation, observe_flat, with_random_phases
from c3nn.maps.redshifts import distributions
from c3nn.maps.settings import Catalog

BOXES = {"kind": "nbody_boxes", "cosmology": "usual", "particles": 16, "side": 16, "box_size": 256}
PATCHES = {"kind": "nbody", "cosmology": "usual"}
LENSES = {"redshift": 0.6, "bias": 1.5, "density": 0.05}


def catalog(source, **dataset):
    return Catalog(
        cosmologies={"usual": {}},
        sources={"it": source},
        datasets={"it": {"source": "it"} | dataset},
    )


def built(folder, source, **dataset):
    own = catalog(source, **dataset)
    store = stages.build(own.recipe("it"), own.observation("it"), folder)
    return store, store.maps[np.arange(len(store.groups))]


def test_random_phases_keep_every_auto_and_cross_spectrum_and_no_skewness():
    rng = np.random.default_rng(0)
    box = rng.exponential(size=(2, 20, 21, 22)).cumsum(axis=0)
    before, after = (fft.rfftn(b, axes=(1, 2, 3)) for b in (box, with_random_phases(box, rng)))
    np.testing.assert_allclose(*(m[:, None] * m.conj() for m in (before, after)), rtol=2e-3)
    assert abs(np.mean((fft.irfftn(after[0], box.shape[1:]) - 1) ** 3)) < 0.1


def test_counts_are_smoothed_but_get_no_shape_noise():
    noisy = Observation(name="", noise={"ellipticity": 0.3, "density": [1, 2]}, smoothing=10)
    seen = observe_flat(np.full((3, 16, 16), 7, "f4"), 6, noisy, 0, 0, counts=1)
    assert (seen[:2].std(axis=(1, 2)) > 1e-3).all()
    np.testing.assert_allclose(seen[2], 7, rtol=1e-6)


def test_a_users_boxes_are_smoothed_in_their_own_units(tmp_path):
    boxes = np.random.default_rng(0).normal(size=(3, 12, 12, 16)).astype("f4")
    np.save(tmp_path / "a.npy", boxes)
    source = {"kind": "box_files", "path": tmp_path / "a.npy", "box_size": 64}
    store, maps = built(tmp_path / "store", source, smoothing=4 * 2.35482)
    assert (store.cell_mpc, store.pixel_arcmin) == (4, None)
    np.testing.assert_allclose(
        maps[:, 0], gaussian_filter(boxes, (0, 1, 1, 1), mode="wrap"), atol=1e-5
    )


@pytest.mark.parametrize(
    ("source", "dataset", "cause"),
    [
        (BOXES, {"noise": "des_y3"}, "only convergence has shape noise"),
        (BOXES, {"channels": "galaxies"}, "has no galaxies"),
        (BOXES | {"particles": 24}, {}, "multiple of side"),
        (PATCHES, {"random_phases": True}, "for boxes only"),
        (PATCHES | {"galaxies": [LENSES | {"width": 0.02}]}, {}, "need a width of"),
        (PATCHES | {"galaxies": [LENSES | {"redshift": 2.9}]}, {}, "before the last source"),
        (PATCHES | {"galaxies": [LENSES | {"redshift": 0.1}]}, {}, "3 times the width"),
    ],
)
def test_what_cannot_be_made_is_refused(source, dataset, cause):
    with pytest.raises(ValidationError, match=cause):
        catalog(source, **dataset)


@pytest.mark.slow
def test_nbody_boxes_have_their_bias_and_differ_from_random_phases_first_at_order_3(tmp_path):
    galaxies = [{"bias": 2, "density": 2e-3}]
    sizes = {"particles": 32, "simulations": 40, "simulations_per_shard": 40, "steps": 5}
    store, maps = built(tmp_path, BOXES | sizes | {"galaxies": galaxies})
    assert store.cell_mpc == 16 and (maps[:, 1] % 1 == 0).all()
    assert maps[:, 1].mean() == pytest.approx(2e-3 * 16**3, rel=0.005)
    matter, counts = (fft.fftn(each, axes=(1, 2, 3)) for each in (maps[:, 0], maps[:, 1] / 8.192))
    long = np.linalg.norm(np.meshgrid(*[fft.fftfreq(16, 16 / 2 / np.pi)] * 3), axis=0) < 0.08
    assert np.vdot(matter * long, counts).real / np.vdot(
        matter * long, matter
    ).real == pytest.approx(2, rel=0.04)

    rng = np.random.default_rng(0)
    orders = adding(ladder_of(maps[:, :1], [with_random_phases(box[:1], rng) for box in maps]))
    assert orders[0] == 3


@pytest.mark.slow
def test_galaxies_and_convergence_have_the_spectra_of_limber():
    sizes = {"particles": 32, "side": 48, "pixel_arcmin": 24, "simulations": 8, "patches": 30}
    sizes |= {"simulations_per_shard": 8, "steps": 5, "galaxies": [LENSES]}
    recipe = catalog(PATCHES | sizes, patches={"side": 48, "pixel_arcmin": 24}).recipe("it")
    prepared = recipe.source.prepare(recipe)
    shard, simulation = recipe.source.open(recipe, prepared, 0), recipe.source.simulation(recipe)
    spectra = measure_spectra([shard], simulation, prepared, *distributions("des_y3"))
    table = validation_table(spectra, prepared["skewness"], None)
    own = table.query(
        "check == 'spectrum' and channels in ['3×g1', '4×g1', 'g1×g1'] and scale > 60"
    )
    assert len(own) >= 9 and (abs(own["ratio"] - 1) < 0.05 + 3 * own["error"]).all()
    assert abs(own["ratio"].mean() - 1) < 0.06
