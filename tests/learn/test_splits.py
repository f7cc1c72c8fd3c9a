import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import balanced_accuracy_score

from c3nn.errors import InputError
from c3nn.learn.intervals import Bootstrap
from c3nn.learn.likelihood import TwoClasses
from c3nn.learn.settings import Settings, Split
from c3nn.learn.splits import SPLITS, assign_splits

accuracy = TwoClasses().score
NAMES = ("a.npy", "b.npy")


def skies(first, second, patches=3):
    labels = np.repeat([0, 1], [len(first) * patches, len(second) * patches])
    return labels, np.repeat([*first, *second], patches).astype(str)


@given(
    counts=st.tuples(st.integers(8, 40), st.integers(8, 40)),
    offset=st.integers(0, 50),
    seed=st.integers(0, 100),
)
def test_no_sky_is_on_both_sides(counts, offset, seed):
    labels, groups = skies(range(counts[0]), range(offset, offset + counts[1]))
    splits = assign_splits(labels, groups, NAMES, Split(), seed)
    assert all(len(set(splits[groups == group])) == 1 for group in groups)
    assert all(set(labels[splits == split]) == {0, 1} for split in SPLITS)


@pytest.mark.parametrize("test", [35, 0.26])
def test_the_papers_split(test):
    labels, groups = skies(range(135), range(135), patches=58)
    splits = assign_splits(labels, groups, NAMES, Split(test=test), 0)
    assert [sum(splits[labels == 0] == split) for split in SPLITS] == [5220, 580, 2030]


def test_too_few_groups_names_the_class():
    with pytest.raises(InputError, match=r"b\.npy: too few maps or groups"):
        assign_splits(*skies(range(20), range(4)), NAMES, Split(), 0)


def test_accuracy_is_balanced():
    rng = np.random.default_rng(0)
    labels, logits = (rng.random(200) < 0.9).astype(int), rng.normal(size=200)
    assert accuracy(logits, labels) == pytest.approx(balanced_accuracy_score(labels, logits > 0))
    assert accuracy(np.ones(200), labels) == 0.5


@pytest.mark.parametrize("count", [4, 30])
def test_intervals_cover_the_truth_when_maps_of_a_sky_are_alike(count):
    rng = np.random.default_rng(0)
    labels, groups = skies(range(count), range(count), patches=20)
    rates = rng.uniform(0.3, 0.9, size=(600, count))[:, groups.astype(int)]
    hits = rng.random(rates.shape) < rates
    covered = abs(hits.mean(axis=1) - 0.6) < Bootstrap(labels, groups, Settings()).margin(hits)
    assert 0.92 < covered.mean() < 0.98
