import numpy as np
import pytest
from astropy.cosmology import Flatw0waCDM
from scipy.integrate import quad

from c3nn.maps import born
from c3nn.maps.cosmology import Cosmology
from c3nn.maps.redshifts import RedshiftTables, distributions

UNIVERSE = born.background(Cosmology(w0=-0.9, wa=-0.4))


def test_distances_are_astropys():
    z = np.array([0.01, 0.5, 3.5])
    expected = UNIVERSE.comoving_distance(z) / UNIVERSE.hubble_distance
    np.testing.assert_allclose(born.distance(UNIVERSE, z), expected, rtol=1e-5)


def test_weights_of_a_thin_source_plane_in_einstein_de_sitter():
    """There D = 2(1 − 1/√(1 + z)), so 1 + z = (1 − D/2)⁻²."""
    universe = Flatw0waCDM(H0=70, Om0=1)
    lower, upper = np.array([0.5, 0.0, 1.2, 0.9]), np.array([0.9, 0.5, 2.0, 1.2])
    weights = born.shell_weights(
        universe, lower, upper, np.array([0.999, 1, 1.001]), np.array([[0, 7, 0]])
    )
    near, far, source = (2 - 2 / np.sqrt(1 + np.minimum(z, 1)) for z in (lower, upper, 1))
    expected = [
        quad(lambda d: 1.5 * d * (1 - d / source) / (1 - d / 2) ** 2, *ends)[0]
        for ends in zip(near, far, strict=True)
    ]
    np.testing.assert_allclose(weights[0], expected, rtol=1e-4)


def test_projection_is_the_weighted_sum_less_its_mean():
    rng = np.random.default_rng(0)
    weights, shells = rng.random((3, 5)), 2 + rng.standard_normal((5, 70_001))
    expected = weights @ (shells - shells.mean(axis=1, keepdims=True))
    np.testing.assert_allclose(born.project(weights, iter(shells)), expected, atol=1e-5)


def test_built_in_des_y3_lenses_like_the_released_tables(outside_data):
    files = sorted((outside_data / "nz").glob("desy3_nz_metacal_bin?.txt"))
    edges = np.linspace(0, 3, 151)
    fit, tables = (distributions(choice) for choice in ("des_y3", RedshiftTables(files=files)))
    ours, theirs = (born.shell_weights(UNIVERSE, edges[:-1], edges[1:], *n) for n in (fit, tables))
    assert (np.abs(ours - theirs).max(axis=1) < 0.012 * theirs.max(axis=1)).all()
    z, nz = fit
    assert np.trapezoid(z * nz, z) == pytest.approx([0.336, 0.521, 0.741, 0.936], abs=0.003)
