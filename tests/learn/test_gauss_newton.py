import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from scipy.optimize import minimize
from toys import blurred, kill_at, learn, pair, quick

from c3nn.core.filter import ring_basis
from c3nn.interpret.interpretation import interpret
from c3nn.learn import gauss_newton
from c3nn.learn.gauss_newton import STIFFNESS, GaussNewton, step_from
from c3nn.learn.objective import Objective
from c3nn.learn.sample import Sample
from c3nn.learn.starts import HALO, cores_in_halos
from c3nn.learn.trainer import new_model
from c3nn.report.experiment import Experiment
from c3nn.report.sentences import filter_finding, remarks

NOISE = np.random.default_rng(0).standard_normal((2, 200, 2, 20, 20), np.float32)
SETTINGS = quick(trainer="gauss_newton", model={"size": 9, "order": 3}, epochs=20)


def planted(step, strength):
    """White noise, and white noise correlated at one `step` (channels, rows, columns)."""
    echo = strength * np.roll(NOISE[1], step, (1, 2, 3))
    return pair(NOISE[0], (NOISE[1] + echo) / np.float32(np.hypot(1, strength)))


CLASSES = planted((0, 0, 3), 0.5)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return learn(CLASSES, SETTINGS, tmp_path_factory.mktemp("run"))


@pytest.fixture(scope="module")
def objective():
    settings = quick(trainer="gauss_newton", model={"size": 5, "order": 3, "filters": 2})
    units = np.array([1, 1e-3])[:, None, None]
    sample = Sample(pair(*(each.maps[:60] * units for each in CLASSES)), settings)
    return Objective(sample, new_model(sample, settings.model, 0, None).double())


THETA = np.random.default_rng(1).uniform(0.2, 1, (2, 2, 3))


def test_the_gradient_is_that_of_the_loss_under_its_best_head(objective):
    def at(theta):
        return objective.at(theta, objective.sample.train)

    steps = 1e-3 * np.eye(THETA.size).reshape(-1, *THETA.shape)
    differences = np.array([at(THETA + s).loss - at(THETA - s).loss for s in steps]) / 2e-3
    np.testing.assert_allclose(at(THETA).gradient, differences, atol=0.01 * abs(differences).max())


def test_shrinking_a_filter_does_not_lower_the_loss_and_concentrating_it_does(objective):
    whole, shrunk = (objective.at(THETA * f, objective.sample.train) for f in (1, 1 / 64))
    assert shrunk.loss == pytest.approx(whole.loss, rel=1e-6)
    assert objective.penalty(THETA * [1, 0.1, 0.1])[0] < objective.penalty(THETA)[0]


def test_a_step_is_the_minimum_of_the_damped_model_within_its_bounds(objective):
    point, theta = objective.at(THETA, objective.sample.train), THETA.ravel()
    damped = point.curvature + 0.01 * np.diag(
        point.curvature.diagonal() + STIFFNESS * point.moment_variance
    )
    held = (THETA.max(axis=(1, 2), keepdims=True) == THETA).ravel()
    bounds = [(0, 0) if h else (-0.9 * t, None) for h, t in zip(held, theta, strict=True)]
    move = minimize(
        lambda m: (point.gradient @ m + m @ damped @ m / 2, point.gradient + damped @ m),
        np.zeros_like(theta),
        jac=True,
        bounds=bounds,
        tol=1e-14,
    ).x
    expected = (theta + move).reshape(THETA.shape)
    expected /= expected.max(axis=(1, 2), keepdims=True)
    np.testing.assert_allclose(step_from(point, 0.01).theta, expected, atol=1e-4)


def test_it_finds_a_planted_separation(run):
    assert run.summary["accuracy"]["test"] > 0.8
    assert (run.summary["trainer"], run.summary["hyperparameters"]) == ("gauss_newton", None)
    interpret(Sample(CLASSES, SETTINGS), run.folder)
    assert "at a separation of 3 pixels" in filter_finding(Experiment(run.folder))


def test_a_start_keeps_each_filters_largest_weights_in_a_faint_halo():
    basis = ring_basis(5).reshape(3, -1)
    two, three = cores_in_halos(THETA, basis, order=4)
    for start, count in ((two, 2), (three, 3)):
        least = np.sort(THETA.reshape(2, -1))[:, -count, None, None]
        np.testing.assert_array_equal(start > 1, least <= THETA)
        halo = np.tensordot(start % 1, basis, 1)
        np.testing.assert_allclose(halo.sum(axis=(1, 2)), HALO)
    assert len(cores_in_halos(THETA, basis, order=1)) == 1


def test_a_core_in_a_halo_wins_where_the_signal_is_in_few_pixels(monkeypatch):
    monkeypatch.setattr(gauss_newton, "START_STEPS", 0)
    sample = Sample(planted((1, 0, 0), 0.2), SETTINGS)
    trainer = GaussNewton(sample, new_model(sample, SETTINGS.model, 0, None), SETTINGS)
    start = trainer._best_start().point
    assert start.scores["train_accuracy"] > 0.75
    assert np.sort(start.theta, axis=None)[-3] < 0.01


def test_a_dominant_weight_does_not_leap_beyond_where_the_model_holds():
    sample, theta = Sample(CLASSES, SETTINGS), np.full((1, 2, 5), 1e-3)
    theta[0, :, 0] = 1, 0.3
    objective = Objective(sample, new_model(sample, SETTINGS.model, 0, None).double())
    step = step_from(objective.at(theta, sample.train), damping=0.1)
    fall = step.point.loss - objective.at(step.theta, sample.train).loss
    assert 0.5 < fall / step.promise < 2
    assert 0.15 < step.theta[0, 1, 0] < 0.6


def test_the_report_says_when_the_signal_is_at_one_pixel(tmp_path):
    classes = planted((1, 0, 0), 0.1)
    interpret(Sample(classes, SETTINGS), learn(classes, SETTINGS, tmp_path).folder)
    assert "from different channels at one pixel" in " ".join(remarks(Experiment(tmp_path)))


@pytest.mark.parametrize("units", [(1e-6, 1e-6), (1e12, 1e12), (1e3, 1e-3)])
def test_no_channels_unit_changes_the_result(run, tmp_path, units):
    factors = np.array(units, np.float32)[:, None, None]
    scaled = learn(pair(*(each.maps * factors for each in CLASSES)), SETTINGS, tmp_path)
    assert scaled.summary["accuracy"] == pytest.approx(run.summary["accuracy"], abs=0.005)


def test_nothing_is_chosen_on_test_maps(run, tmp_path):
    maps = CLASSES[0].maps.copy()
    maps[run.moments.query("label == 0 and split == 'test'")["map"]] *= 2
    other = learn(pair(maps, CLASSES[1].maps), SETTINGS, tmp_path)
    np.testing.assert_array_equal(other.weights, run.weights)


def test_it_resumes_at_the_epoch(tmp_path, monkeypatch):
    monkeypatch.setattr(gauss_newton, "START_MAPS", 40)
    unbroken = learn(CLASSES, SETTINGS, tmp_path / "unbroken")
    assert len(unbroken.training) > 3
    kill_at(monkeypatch, GaussNewton, "_epoch", 3)
    with pytest.raises(KeyboardInterrupt):
        learn(CLASSES, SETTINGS, tmp_path)
    kill_at(monkeypatch, GaussNewton, "_best_start", 1)
    resumed = learn(CLASSES, SETTINGS, tmp_path)
    assert resumed.summary == unbroken.summary
    pd.testing.assert_frame_equal(resumed.training, unbroken.training, check_exact=True)


@pytest.mark.parametrize(
    "model",
    [
        {"size": 1, "order": 2},
        {"size": 5, "order": 1},
        {"size": 7, "order": 10, "filters": 3},
        {"size": 21, "order": 3, "padding": "periodic"},
    ],
)
def test_two_draws_of_one_distribution_are_at_chance_for_any_model(tmp_path, model):
    classes = pair(blurred(1, 100), blurred(1, 60, seed=1))
    settings = quick(trainer="gauss_newton", model=model, split={"test": 0.5})
    assert 0.3 < learn(classes, settings, tmp_path).summary["accuracy"]["test"] < 0.7


def test_it_trains_on_masked_maps(tmp_path):
    holes = np.where(np.random.default_rng(0).random((20, 20)) < 0.1, np.nan, 1)
    classes = pair(*(each.maps * holes.astype(np.float32) for each in CLASSES))
    assert learn(classes, SETTINGS, tmp_path).summary["accuracy"]["test"] > 0.7


def test_the_recipes_settings_are_refused():
    with pytest.raises(ValidationError, match="only for trainer: paper"):
        quick(trainer="gauss_newton", search={"order": (3, 8)})
