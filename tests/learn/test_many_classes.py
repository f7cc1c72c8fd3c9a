import numpy as np
import pytest
import torch
from planted import field
from scipy.special import softmax
from toys import blurred, quick

from c3nn import C3NNClassifier
from c3nn.learn.contest import METHODS
from c3nn.learn.likelihood import ManyClasses, balance
from c3nn.learn.objective import Objective
from c3nn.learn.path import Lasso
from c3nn.learn.sample import Sample
from c3nn.learn.trainer import new_model
from c3nn.maps.mapset import MapSet

BLURS = [MapSet(str(n), blurred(w, 50, seed=n), np.arange(50)) for n, w in enumerate((0.5, 1, 2))]


def adding(orders):
    return [entry["order"] for entry in orders if entry["adds"]]


def test_each_pair_is_separated_by_exactly_its_own_orders():
    rng = np.random.default_rng(0)
    classes = [field(rng), 1.05 * field(rng), field(rng, skewness=0.2), field(rng)]
    X, y = np.concatenate(classes), np.repeat(["plain", "loud", "skewed", "twin"], 200)
    fitted = C3NNClassifier().fit(X, y)
    assert adding(fitted.orders_) == [2, 3]
    found = {" ".join(fitted.classes_[p["classes"]]): adding(p["orders"]) for p in fitted.pairs_}
    assert found == {
        "loud plain": [2],
        "loud skewed": [2, 3],
        "loud twin": [2],
        "plain skewed": [3],
        "plain twin": [],
        "skewed twin": [3],
    }
    assert fitted.confusion_.sum(axis=1).tolist() == [200] * 4
    assert np.trace(fitted.confusion_) / 800 == pytest.approx(fitted.orders_[-1]["accuracy"])
    np.testing.assert_allclose(fitted.predict_proba(X[::50]).sum(axis=1), 1)
    assert fitted.transform(X[:3]).shape == (3, len(fitted.get_feature_names_out())) == (3, 16)


@pytest.mark.parametrize("signal", [0, 1, 100])
def test_a_moment_activates_once_for_all_classes(signal):
    rng = np.random.default_rng(signal)
    z = rng.normal(size=(300, 4)) + 3 * rng.normal(size=(300, 1))
    z = (z - z.mean(0)) / z.std(0)
    labels = (signal * z @ rng.normal(size=(4, 3)) + rng.gumbel(size=(300, 3))).argmax(axis=1)
    weights = balance(labels)
    for at in Lasso(z, labels, weights, ManyClasses(3)).path(points_a_decade=2):
        beta = at.head.coefficients
        odds = softmax(z @ beta + at.head.intercept, axis=1)
        residual = weights[:, None] * (odds - np.eye(3)[labels]) / at.penalty
        slopes, sizes = z.T @ residual, np.linalg.norm(beta, axis=1, keepdims=True)
        active = sizes[:, 0] > 0
        assert beta[active].all() and abs(residual.sum(axis=0)).max() < 1e-2
        np.testing.assert_allclose(slopes[active], -beta[active] / sizes[active], atol=1e-2)
        assert (np.linalg.norm(slopes[~active], axis=1) < 1.01).all()


def test_the_curvature_is_that_of_the_loss():
    logits, likelihood = np.array([[0.3, -1, 2]]), ManyClasses(3)
    hessian = torch.autograd.functional.hessian(
        lambda x: likelihood.torch_losses(x[None], np.array([1]))[0], torch.tensor(logits[0])
    )
    (root,) = likelihood.derivatives(logits, np.array([1]))[1]
    np.testing.assert_allclose(root.T @ root, hessian, atol=1e-9)


def test_gauss_newtons_gradient_is_that_of_its_loss():
    settings = quick(trainer="gauss_newton")
    sample = Sample(
        [
            MapSet("", c.maps + BLURS[0].maps[::-1, :, ::-1] * n, c.groups)
            for n, c in enumerate(BLURS)
        ],
        settings,
    )
    objective = Objective(sample, new_model(sample, settings.model, 0, None).double())
    theta, steps = np.array([[[1, 0.6, 0.3]]]), 1e-3 * np.eye(3)
    losses = [
        [objective.at(theta + s * sign, sample.train).loss for s in steps] for sign in (1, -1)
    ]
    differences = np.subtract(*losses) / 2e-3
    gradient = objective.at(theta, sample.train).gradient
    np.testing.assert_allclose(gradient, differences, atol=0.02 * abs(differences).max())


@pytest.mark.parametrize("method", METHODS)
def test_each_rival_tells_three_classes_apart(method):
    sample = Sample(BLURS, quick())
    logits = METHODS[method](sample, quick())
    assert sample.likelihood.score(logits[sample.test], sample.labels[sample.test]) > 0.8
