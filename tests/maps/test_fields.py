import gstools
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from c3nn.maps.observing import Observation
from c3nn.maps.settings import Recipe
from c3nn.maps.stages import build
from c3nn.seeds import stream
from c3nn.sources import FlatGaussian


class Impulse:
    """In place of white noise, a single 1: the field that comes out is the sampler's kernel."""

    def __init__(self, index):
        self.index = index

    def standard_normal(self, shape, dtype):
        self.size = np.prod(shape)
        return (np.arange(self.size) == self.index).reshape(shape).astype(dtype)


@given(st.integers(4, 7), st.floats(0.2, 2.5), st.floats(0.01, 100))
def test_covariance_of_every_pair_of_pixels_is_gstools(side, length, variance):
    field = FlatGaussian(side=side, length=length, variance=variance)
    field.draw(probe := Impulse(0))
    kernels = np.array([field.draw(Impulse(i)).ravel() for i in range(probe.size)])
    points = np.indices((side, side)).reshape(2, -1)
    distances = np.hypot(*(points[:, :, None] - points[:, None]))
    expected = gstools.Gaussian(dim=2, var=variance, len_scale=length).covariance(distances)
    np.testing.assert_allclose(kernels.T @ kernels, expected, atol=1e-5 * variance)


@pytest.mark.parametrize("length", [5, 20])
def test_the_papers_fields_have_gstools_covariance_and_do_not_wrap(length, tmp_path):
    recipe = Recipe(source=FlatGaussian(length=length, maps=400))
    stored = build(recipe, Observation(name="field"), tmp_path)
    maps = stored.maps[np.arange(400)][:, 0]
    model = gstools.Gaussian(dim=2, len_scale=length)
    for lag in (0, 3, 10, 30, 119):
        products = (maps[:, lag:] * maps[:, : 120 - lag]).mean(axis=(1, 2))
        assert abs(products.mean() - model.covariance(lag)) < 4 * products.std() / 20
    theory = stored.statistics
    np.testing.assert_allclose(theory.xi[0, 0], model.covariance(theory.separations), atol=1e-12)
    assert theory.separations[0] == 0 and theory.separations[-1] >= 145


def test_another_realisation_or_seed_is_an_independent_draw(tmp_path):
    def draw(realisation, seed):
        source = FlatGaussian(length=1, maps=4, realisation=realisation)
        folder = tmp_path / f"{realisation}{seed}"
        stored = build(Recipe(source=source, seed=seed), Observation(name="field"), folder)
        return stored.maps[np.arange(4)].ravel()

    correlations = np.corrcoef([draw(0, 0), draw(1, 0), draw(0, 1)])
    np.testing.assert_allclose(correlations, np.eye(3), atol=0.03)


def test_pixels_are_gaussian():
    values = FlatGaussian(length=1, side=512).draw(stream(0, "test"))
    assert abs((values**3).mean()) < 0.05
    assert (values**4).mean() == pytest.approx(3, abs=0.1)
