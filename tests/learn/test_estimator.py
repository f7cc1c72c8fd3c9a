import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils import get_tags
from toys import blurred

from c3nn import C3NNClassifier
from c3nn.errors import InputError

X = np.concatenate([blurred(2, 90), blurred(0.5, 30, seed=1)])[:, 0]
Y = np.repeat(["smooth", "rough"], [90, 30])
QUICK = C3NNClassifier(size=5, order=3, epochs=3)


@pytest.fixture(scope="module")
def fitted():
    return clone(QUICK).fit(X, Y)


def test_it_labels_new_maps(fitted):
    new = np.concatenate([blurred(2, 20, seed=2), blurred(0.5, 20, seed=3)])
    labels = np.repeat(["smooth", "rough"], 20)
    assert fitted.score(new, labels) > 0.9
    chances = fitted.predict_proba(new)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    np.testing.assert_array_equal(fitted.classes_[chances.argmax(axis=1)], fitted.predict(new))
    assert fitted.transform(new).shape == (40, 3)
    assert fitted.activations_[0]["order"] == 2


@pytest.mark.parametrize("options", [{"filters": 1}, {"trials": 2}])
def test_filters_or_trials_add_the_papers_analysis(fitted, options):
    paper = clone(QUICK).set_params(**options).fit(X, Y)
    assert paper.score(X, Y) > 0.9
    assert paper.weights_.min() >= 0 > fitted.weights_.min()
    assert list(paper.get_feature_names_out()) == list(paper.path_.columns[2:5])
    assert [each["order"] for each in paper.orders_ if each["adds"]] == [2]


def test_it_keeps_scikit_learns_conventions(fitted):
    tags = get_tags(fitted)
    assert tags.input_tags.three_d_array and tags.input_tags.allow_nan
    assert not tags.input_tags.two_d_array
    assert fitted.n_features_in_ == X.shape[1]
    for state in (None, np.random.RandomState(0)):
        assert clone(QUICK).set_params(random_state=state).fit(X, Y).score(X, Y) > 0.9


def test_always_guessing_the_larger_class_scores_one_half(fitted):
    assert fitted.score(np.tile(X[fitted.predict(X) == "smooth"][:1], (120, 1, 1)), Y) == 0.5


def test_it_works_in_pipelines_and_grouped_cross_validation():
    first = make_pipeline(FunctionTransformer(np.negative), clone(QUICK))
    last = make_pipeline(clone(QUICK), StandardScaler(), LogisticRegression())
    for pipeline in (first, last):
        scores = cross_val_score(pipeline, X, Y, groups=np.arange(120) % 10, cv=GroupKFold(2))
        assert scores.min() > 0.8


def test_a_memory_mapped_array_gives_the_same_model(fitted, tmp_path):
    np.save(tmp_path / "maps.npy", np.asfortranarray(X.astype(">f8")))
    other = clone(QUICK).fit(np.load(tmp_path / "maps.npy", mmap_mode="r"), list(Y))
    np.testing.assert_array_equal(other.weights_, fitted.weights_)


def test_it_saves_and_loads(fitted, tmp_path):
    fitted.save(tmp_path)
    loaded = C3NNClassifier.load(tmp_path)
    assert (loaded.get_params(), loaded.orders_) == (fitted.get_params(), fitted.orders_)
    np.testing.assert_array_equal(loaded.predict_proba(X), fitted.predict_proba(X))
    np.testing.assert_array_equal(loaded.predict(X), fitted.predict(X))


@pytest.mark.parametrize(
    ("changes", "maps", "labels", "groups", "message"),
    [
        ({"size": 4}, X, Y, None, "size = 4: a filter's size must be odd"),
        ({}, X[:, 0], Y, None, r"X must be real numbers of shape \(maps, height, width\)"),
        ({}, X, np.zeros(120), None, "two classes or more, not 1"),
        ({}, np.stack([X, X], axis=-1), Y, None, "seems to end in channels"),
        ({}, X, Y[1:], None, "120 maps, but y has 119"),
        ({}, X, Y, np.arange(120) % 2, "too few maps or groups"),
    ],
)
def test_bad_input_is_named(changes, maps, labels, groups, message):
    with pytest.raises(InputError, match=message):
        clone(QUICK).set_params(**changes).fit(maps, labels, groups)


def test_it_predicts_only_after_fitting_and_on_like_maps(fitted):
    with pytest.raises(NotFittedError):
        QUICK.predict(X)
    with pytest.raises(InputError, match=r"\(1, 16, 16\), and these are \(1, 8, 16\)"):
        fitted.predict(X[:, :8])
