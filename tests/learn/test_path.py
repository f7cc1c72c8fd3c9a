import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from c3nn.learn.likelihood import TwoClasses, balance
from c3nn.learn.path import Lasso


def lasso_of(values, labels):
    return Lasso(values, labels, balance(labels), TwoClasses())


def problem(seed, features=5, signal=1.0, count=300):
    """Correlated features and unequal classes."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(count, features)) + 3 * rng.normal(size=(count, 1))
    z = (z - z.mean(0)) / z.std(0)
    labels = rng.random(count) < expit(signal * (z @ rng.normal(size=features)) + 0.5)
    return z, labels.astype(int)


def order_of(path):
    return [at.activates for at in path if at.activates is not None]


@given(seed=st.integers(0, 1000), features=st.integers(1, 6), signal=st.sampled_from([0, 2, 1e3]))
def test_every_head_meets_the_optimality_conditions(seed, features, signal):
    z, labels = problem(seed, features, signal)
    weights = 0.5 / np.bincount(labels)[labels]
    for at in lasso_of(z, labels).path(points_a_decade=2):
        head = at.head
        residual = weights * (expit(z @ head.coefficients + head.intercept) - labels)
        slopes, active = residual @ z / at.penalty, head.coefficients != 0
        assert abs(residual.sum()) < 1e-3 * at.penalty
        np.testing.assert_allclose(slopes[active], -np.sign(head.coefficients[active]), atol=1e-3)
        assert (abs(slopes[~active]) < 1 + 1e-3).all()
        if at.activates is not None:
            assert head.coefficients[at.activates] == 0
            assert abs(slopes[at.activates]) == pytest.approx(1, abs=1e-3)


def test_the_solution_is_scikit_learns():
    z, labels = problem(0)
    expected = LogisticRegression(
        alpha=len(z) * 0.03,
        l1_ratio=1,
        solver="saga",
        class_weight="balanced",
        tol=1e-9,
        max_iter=10_000,
        random_state=0,
    ).fit(z, labels)
    head = lasso_of(z, labels).solve(0.03).head
    np.testing.assert_allclose(head.coefficients, expected.coef_[0], atol=1e-5)
    assert (head.coefficients == 0).any()
    assert head.intercept == pytest.approx(expected.intercept_[0], abs=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_activation_does_not_depend_on_the_grid(seed):
    lasso = lasso_of(*problem(seed, signal=3))
    coarse, fine = order_of(lasso.path(1)), order_of(lasso.path(25))
    assert coarse == fine
    assert len(fine) > 2
    assert lasso.activations(2) == fine[:2]


def test_a_constant_or_a_copy_never_activates():
    z, labels = problem(0, features=2, signal=3)
    path = lasso_of(np.column_stack([z, z[:, 0], np.zeros(len(z))]), labels).path()
    assert sorted(order_of(path)) in ([0, 1], [1, 2])


def test_nothing_activates_without_information():
    path = list(lasso_of(np.zeros((10, 3)), np.arange(10) % 2).path())
    assert order_of(path) == []
    assert not path[-1].head.coefficients.any()
