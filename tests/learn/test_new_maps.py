"""A model answers only for maps like those that it was trained on."""

import io

import numpy as np
import pandas as pd
import pytest
from planted import field, holes, power_law
from toys import c3nn

from c3nn import C3NNClassifier
from c3nn.errors import InputError

RNG = np.random.default_rng(0)


def draw(count, slope=-2):
    """Skewed maps whose second channel is twice as strong."""
    return np.exp(0.2 * field(RNG, count, power=power_law(slope), channels=2)) * [[[1]], [[2]]]


X, Y = np.concatenate([draw(100), draw(100, -2.2)]), np.repeat(["shallow", "steep"], 100)
NEW = draw(10)
UNLIKE = {
    "power spectrum": RNG.normal(
        NEW.mean((0, 2, 3), keepdims=True), NEW.std((0, 2, 3), keepdims=True), NEW.shape
    ),
    "variance": 10 * NEW,
    "mean": NEW + 3,
    "mean, variance": NEW[:, ::-1],
    "repeated values": np.nan_to_num(NEW * holes(32)),
}


@pytest.fixture(scope="module", params=[0, 1], ids=["ladder", "filter"])
def model(request):
    return C3NNClassifier(size=7, filters=request.param, epochs=2).fit(X, Y)


@pytest.mark.parametrize("off", UNLIKE)
def test_a_map_unlike_all_others_gets_no_answer(model, off):
    maps = np.concatenate([NEW[:1], UNLIKE[off]])
    with pytest.warns(UserWarning, match=f"10 of 11 maps are unlike.*map 1 in its [^;]*{off}"):
        labels, chances = model.predict(maps), model.predict_proba(maps)
    assert labels.mask.tolist() == np.isnan(chances[:, 0]).tolist() == [False] + [True] * 10
    assert model.p_value(maps)[1:].max() < 1e-3


def test_ordinary_maps_are_answered_and_their_p_values_are_uniform(model):
    answers = model.predictor_.answer(np.float32(np.concatenate([draw(500), draw(500, -2.2)])), "")
    assert answers.unlike.mean() <= 0.01
    assert abs(np.quantile(answers.p_values, [0.1, 0.5, 0.9]) - [0.1, 0.5, 0.9]).max() < 0.15


def test_predict_leaves_the_answer_empty_unless_asked_to_extrapolate(model, tmp_path, capsys):
    model.save(tmp_path)
    np.save(tmp_path / "new.npy", [NEW[0], NEW[1] + 3])
    for flags, answered in (([], [True, False]), (["--extrapolate"], [True, True])):
        assert c3nn("predict", tmp_path, tmp_path / "new.npy", *flags) is None
        printed, remarked = capsys.readouterr()
        table = pd.read_csv(io.StringIO(printed))
        for column in ("class", "probability", "logit"):
            assert table[column].notna().tolist() == answered
        assert table["p_value"][0] > 1e-3 > table["p_value"][1]
        assert "map 1 in its mean" in remarked
    assert np.isfinite(
        C3NNClassifier.load(tmp_path).set_params(extrapolate=True).decision_function(NEW + 3)
    ).all()


@pytest.mark.parametrize("filters", [0, 1])
def test_new_maps_get_the_models_window_or_are_refused(filters, tmp_path):
    C3NNClassifier(size=7, filters=filters, epochs=2).fit(X * holes(32), Y).save(tmp_path)
    model = C3NNClassifier.load(tmp_path)
    expected = model.decision_function(NEW * holes(32))
    for maps in (NEW, np.nan_to_num(NEW * holes(32))):
        np.testing.assert_array_equal(model.decision_function(maps), expected)
    with pytest.raises(InputError, match=r"map 0 is masked where .* fit again with"):
        model.predict(NEW * holes(32, seed=1))
