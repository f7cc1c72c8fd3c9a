"""Theory against the maps that the workflow simulates, from the statistics in their stores."""

import numpy as np
import pytest

import c3nn
from c3nn.interpret import predict_moments, xi_from_table
from c3nn.maps.settings import Catalog
from c3nn.maps.stages import build

SKY = {"nside": 128, "skies": 12}
SOURCES = {
    "flat": {"kind": "flat_gaussian", "length": 5, "side": 48, "maps": 3000},
    "gaussian": {"kind": "random_sky", "distribution": "gaussian", "cosmology": "any", **SKY},
    "lognormal": {"kind": "random_sky", "distribution": "lognormal", "cosmology": "any", **SKY},
    "lightcone": {"kind": "lightcone", "cosmology": "any", "survey": "any", **SKY},
}


@pytest.mark.slow
@pytest.mark.parametrize("name", SOURCES)
def test_theory_agrees_with_simulated_stores(tmp_path, name):
    patches = {} if name == "flat" else {"patches": {"side": 48, "pixel_arcmin": 24}}
    catalog = Catalog(
        cosmologies={"any": {}},
        surveys={"any": {}},
        sources=SOURCES,
        datasets={name: {"source": name, **patches}},
    )
    made = build(catalog.recipe(name), catalog.observation(name), tmp_path)
    maps, field = made.maps[np.arange(made.maps.shape[0])], made.statistics
    radius = np.hypot(*(np.indices((11, 11)) - 5))
    weights = np.array([[np.exp(-((radius - k) ** 2) / 8) for k in range(maps.shape[1])]])

    theory = predict_moments(
        weights,
        xi_from_table(field.separations, field.xi),
        (48, 48),
        distribution=field.distribution,
        shift=field.shift,
    )
    measured = c3nn.moments(maps, weights, len(theory))[:, 0].numpy()
    error = measured.std(0) / np.sqrt(len(maps))
    # Projection and pixels, which theory leaves out, may add 5% on the sphere.
    allowed = 4 * error + (name != "flat") * 0.05 * theory.predicted
    assert np.all(abs(measured.mean(0) - theory.predicted) < allowed)
    assert error[1] < 0.02 * theory.predicted[1], "the comparison must be able to fail"
