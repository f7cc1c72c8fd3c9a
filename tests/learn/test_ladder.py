"""What the ladder says, on maps whose truth was planted."""

import numpy as np
import pytest
import torch
from planted import (
    adding,
    field,
    filtered,
    gaussian_case,
    holes,
    ladder_of,
    noise,
    power_law,
    smooth,
    wavenumbers,
)
from scipy.ndimage import gaussian_filter
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from c3nn.learn.climb import climb, features_for
from c3nn.learn.ladder.ridge import STRENGTHS, Extension, Ridge, fold_products
from c3nn.learn.ladder.verdicts import judge
from c3nn.learn.sample import Sample
from c3nn.learn.settings import Settings
from c3nn.learn.splits import TEST_FOLD
from c3nn.maps.mapset import MapSet
from c3nn.report.ladder_sentences import ladder_finding


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def twins(rng, **private):
    """Two nearly identical channels, of which only a faint private part has the `private` law."""
    common = field(rng, power=power_law(-2))
    return np.concatenate([common, common + 0.01 * field(rng, **private)], axis=1)


PLANTED = {
    "nothing": ([], field, field),
    "mean": ([1], field, lambda rng: field(rng) + 0.15),
    "spectrum": ([2], field, lambda rng: field(rng, power=power_law(-1.2))),
    "skewness": ([3], field, lambda rng: field(rng, skewness=0.2)),
    "kurtosis": ([4], field, lambda rng: field(rng, kurtosis=0.5)),
    "two at once": ([2, 3], field, lambda rng: 1.04 * field(rng, skewness=0.2)),
    "private power": ([2], twins, lambda rng: twins(rng, power=power_law(-1.2))),
    "private skewness": ([3], twins, lambda rng: twins(rng, skewness=0.2)),
}
DISGUISES = {
    "plain": lambda maps: maps,
    "offset": lambda maps: maps + 100,
    "units": lambda maps: maps * 1e11,
    "mask": lambda maps: maps * holes(32),
}


@pytest.mark.parametrize("disguise", DISGUISES)
@pytest.mark.parametrize("case", PLANTED)
def test_it_names_exactly_the_true_orders(rng, case, disguise):
    orders, *classes = PLANTED[case]
    assert adding(ladder_of(*(DISGUISES[disguise](draw(rng)) for draw in classes))) == orders


def spectrum_accuracy(first, second):
    """Of a logistic regression on 16 log band powers."""
    maps = np.float32(np.concatenate([first, second])[:, 0])
    power, k = abs(np.fft.rfft2(maps - maps.mean((1, 2), keepdims=True))) ** 2, wavenumbers(48)
    band = np.digitize(k, np.linspace(0.01, 0.72, 17))
    bands = np.log([power[:, band == n].mean(axis=1) for n in range(1, 17)]).T
    labels = np.arange(len(maps)) >= len(first)
    return cross_val_score(
        LogisticRegression(), (bands - bands.mean(0)) / bands.std(0), labels
    ).mean()


GAUSSIAN = {
    "amplitude": (1, smooth(1.5), lambda k: 1.21 * smooth(1.5)(k)),
    "faint amplitude": (0.01, smooth(1.5), lambda k: 1.21 * smooth(1.5)(k)),
    "slope": (1, lambda k: k**-1.5, lambda k: k**-1.6),
    "high k": (1, power_law(-1), lambda k: power_law(-1)(k) * (1 - 0.05 * (k > 0.25))),
    "wiggle": (1, power_law(-1), lambda k: power_law(-1)(k) * (1 + 0.1 * np.sin(60 * k))),
}


@pytest.mark.parametrize("case", GAUSSIAN)
def test_gaussian_classes_differ_at_order_two_as_much_as_their_spectra_tell(rng, case):
    contrast, *powers = GAUSSIAN[case]
    classes = [1 + contrast * field(rng, 400, 48, power) for power in powers]
    fitted = ladder_of(*classes)
    assert adding(fitted) == [2]
    assert fitted.ladder.findings["orders"][1]["interval"][1] > spectrum_accuracy(*classes)


@pytest.mark.parametrize("cases", [range(16), pytest.param(range(16, 216), marks=pytest.mark.slow)])
def test_empty_orders_are_rarely_named_and_intervals_cover(cases):
    wrong = missed = 0
    for seed in cases:
        classes, draw = gaussian_case(seed)
        fitted, truth = ladder_of(*classes), 0.5
        wrong += bool(set(adding(fitted)) - ({2} if seed % 2 else set()))
        if seed % 2:
            first, second = (
                fitted.predictor.answer(np.float32(maps), "").outputs for maps in draw(500)
            )
            truth = (np.mean(first <= 0) + np.mean(second > 0)) / 2
        low, high = fitted.ladder.findings["orders"][-1]["interval"]
        missed += not low <= truth <= high
    print(f"of {len(cases)}: {wrong} name an empty order, and {missed} intervals miss")
    assert max(wrong, missed) <= 0.05 * len(cases) + 2 * np.sqrt(0.05 * len(cases))


def test_a_variance_that_only_scatters_more_is_not_order_two(rng):
    amplitude = np.sqrt(rng.lognormal(-0.5, 1, (300, 1, 1, 1)))
    assert 2 not in adding(ladder_of(field(rng, 300), amplitude * field(rng, 300)))


@pytest.mark.parametrize("seed", [0, 2, 4])
def test_a_variance_that_scatters_more_leaves_the_gain_of_order_three(seed):
    rng, model = np.random.default_rng(seed), {"size": 7, "order": 3}
    first, second = field(rng, 300, 16), field(rng, 300, 16, skewness=0.4)
    amplitude = np.exp(rng.normal(-0.25, 0.5, (300, 1, 1, 1)))
    *_, two, three = ladder_of(first, amplitude * second, model=model).ladder.findings["orders"]
    assert three["adds"] and not two["adds"]
    assert three["gain"] == pytest.approx(three["accuracy"] - 0.5, abs=0.02)


def test_rounding_is_no_signal(rng):
    first, second = (field(rng, power=smooth(3)) for _ in range(2))
    for coarse in (second.astype(np.float16), np.rint(second / 1e-4) * 1e-4):
        assert adding(ladder_of(first, coarse)) == []


def test_duplicate_and_constant_channels_do_no_harm(rng):
    classes = [field(rng, skewness=skewness) for skewness in (0, 0.2)]
    assert adding(ladder_of(*(np.concatenate([0 * m + 7, m, m], axis=1) for m in classes))) == [3]


def test_one_wild_map_hides_no_order(rng):
    first, second = field(rng), 1.05 * field(rng)
    first[3, 0, 5, 5] = 300
    assert adding(ladder_of(first, second)) == [2]


@pytest.mark.parametrize("channels", [3, 7])
def test_a_planted_band_and_channel_are_named(rng, channels):
    first, second = (field(rng, channels=channels) for _ in range(2))
    second[:, 1:2] = field(rng, skewness=0.2)
    second[:, 2:3] = field(
        rng, power=lambda k: power_law(-1)(k) * (1 + 0.3 * (abs(k - 0.2) < 0.03))
    )
    summary = ladder_of(first, second, pixel_arcmin=2).summary()
    power, skewness = (summary["orders"][n]["where"] for n in (1, 2))
    within = [at["share"] for at in power["scales"] if 4 < np.mean(at["wavelengths"]) < 6.2]
    assert min(sum(within), power["channels"][2], skewness["channels"][1]) > 0.85
    about_pairs, about_triangles = ladder_finding(summary).split("Order 3")
    assert "′) and in channel 3." in about_pairs and "in channel 2." in about_triangles
    assert "order 3 sits at the pixel scale" in about_triangles


def test_a_long_wave_that_modulates_short_ones_makes_squeezed_triangles(rng):
    def draw(coupling):
        long = field(rng, power=lambda k: 30.0 * (k < 0.07))
        return long + (1 + coupling * long) * field(rng, power=lambda k: 1.0 * (k > 0.25))

    assert "squeezed triangles" in ladder_finding(ladder_of(draw(-0.03), draw(0.03)).summary())


def test_the_drawn_filter_is_one_whose_skewness_differs(rng):
    def draw(skewness):
        hidden = filtered(noise(rng, (200, 1, 32, 32), skewness), smooth(0.6))
        loud = 5 * field(rng)
        return np.concatenate([loud, loud + hidden], axis=1)

    weights = ladder_of(draw(0), draw(0.3)).predictor.weights[1]
    assert np.corrcoef(weights[0].ravel(), weights[1].ravel())[0, 1] < -0.95
    np.testing.assert_allclose(weights, weights.mT[:, ::-1], atol=1e-12)


@pytest.mark.parametrize("crop", [0, 8])
def test_a_minimum_scale_removes_what_smoothing_only_hides(rng, crop):
    def classes(step):
        powers = power_law(-1), lambda k: power_law(-1)(k) * (1 + 0.4 * step(k))
        return [field(rng, power=power, crop=crop) for power in powers]

    fine, coarse = classes(lambda k: k > 0.25), classes(lambda k: k < 0.13)
    assert adding(ladder_of(*(gaussian_filter(maps, (0, 0, 1, 1)) for maps in fine))) == [2]
    assert adding(ladder_of(*fine, min_scale=18, pixel_arcmin=3)) == []
    assert adding(ladder_of(*coarse, min_scale=6)) == [2]


def test_ten_simulations_are_enough_for_a_clear_signal_and_too_few_for_a_faint_one(rng):
    def draw(amplitude):
        return amplitude * np.repeat(rng.lognormal(0, 0.04, (10, 1, 1, 1)), 15, 0) * field(rng, 150)

    clear, faint = (ladder_finding(ladder_of(draw(1), draw(a), 15).summary()) for a in (1.15, 1.01))
    assert clear.startswith("Order 2")
    assert "too few groups" in faint


def test_a_clear_gain_in_accuracy_counts_though_one_group_is_badly_misjudged(rng):
    classes = [MapSet("", np.float32(field(rng, 120, 8)), np.arange(120) // 20) for _ in range(2)]
    sample = Sample(classes, Settings())
    right = (2 * sample.labels - 1) * np.where(np.arange(240) % 5, 1.0, -1.0)
    logits = right * np.where(sample.groups == "0", 7, 1.4)
    (entry,) = judge(sample, logits[None], np.full(240, TEST_FOLD), Settings())
    assert entry["nats_interval"][0] < 0 < entry["gain_interval"][0] and entry["adds"]


def test_a_step_never_sees_its_test_maps(rng):
    classes = [np.float32(field(rng, 60, 16, skewness=skewness)) for skewness in (0, 0.4)]

    def on_its_split():
        sample = Sample([MapSet("", maps, np.arange(60)) for maps in classes], Settings())
        return sample, climb(sample, Settings(), cross_validate=False)

    sample, before = on_its_split()
    classes[0][sample.test[sample.test < 60]] **= 2
    _, after = on_its_split()
    np.testing.assert_array_equal(
        before.predictor.head.coefficients, after.predictor.head.coefficients
    )
    assert before.findings["accuracy"]["test"] > after.findings["accuracy"]["test"] + 0.2


def test_no_bit_depends_on_the_number_of_threads(rng):
    classes, threads, found = (
        [field(rng, 80, channels=2), 1.05 * field(rng, 80, channels=2)],
        torch.get_num_threads(),
        [],
    )
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            found.append(ladder_of(*classes).summary())
    finally:
        torch.set_num_threads(threads)
    assert found[0] == found[1]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("mask", [1, holes(48)])
def test_a_gpu_measures_what_a_cpu_does(rng, mask):
    maps = np.float32(field(rng, 40, 48, channels=5, skewness=0.3) * mask)
    settings = Settings(model={"order": 6})
    classes = [MapSet("", half, np.arange(20)) for half in np.split(maps, 2)]
    features, maps = features_for(Sample(classes, settings), settings), torch.tensor(maps)
    with torch.autocast("cuda"):
        torch.testing.assert_close(
            features(maps.cuda()).cpu(), features(maps), rtol=1e-3, atol=1e-3
        )


def test_growing_a_ridge_is_solving_it_whole(rng):
    x, y = rng.normal(size=(90, 7)) + 1, rng.normal(size=(90, 2))
    design, folds = np.c_[x, np.ones(90), y], np.arange(90) % 3
    *training, held_out = fold_products(design, np.full(90, 1 / 30), folds)
    first = Extension(Ridge.constant(training, held_out, 2), slice(0, 3)).at(STRENGTHS[5])
    second, z = Extension(first, slice(4, 7)), design[folds < 2][:, [0, 1, 2, 4, 5, 6, 7]]
    ridges = np.diag([STRENGTHS[5]] * 3 + [STRENGTHS[8]] * 3 + [0])
    expected = np.insert(np.linalg.solve(z.T @ z / 60 + ridges, z.T @ y[folds < 2] / 60), 3, 0, 0)
    np.testing.assert_allclose(second.at(STRENGTHS[8]).coefficients(), expected, atol=1e-7)
    error = ((design[folds == 2, :8] @ expected - y[folds == 2]) ** 2).sum() / 30
    assert float(second.errors()[9].trace()) == pytest.approx(error)
