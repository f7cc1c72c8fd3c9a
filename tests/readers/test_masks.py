from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from scipy.stats import ks_2samp

import c3nn
from c3nn.errors import InputError
from c3nn.maps.mapset import MapSet
from c3nn.maps.masks import comparable


def shared(*classes):
    return comparable(*classes)[0]


def field(seed, count, channels=1, side=16):
    noise = np.random.default_rng(seed).normal(size=(count, channels, side, side))
    return gaussian_filter(noise, (0, 0, 1, 1), mode="wrap").astype(np.float32)


def mapset(name, maps, **facts):
    return MapSet(name, maps, np.arange(len(maps)).astype(str), origin=f"{name}.npy", **facts)


def values(maps):
    return maps.maps[np.arange(maps.maps.shape[0])]


def with_holes(maps, seed, side, *, each_its_own):
    rng, maps = np.random.default_rng(seed), maps.copy()
    for one in maps if each_its_own else [maps]:
        y, x = rng.integers(0, maps.shape[-1] - side + 1, 2)
        one[..., y : y + side, x : x + side] = np.nan
    return maps


@pytest.mark.parametrize("each_its_own", [False, True])
def test_masks_alone_separate_classes_until_they_are_shared(each_its_own):
    def p_value(*classes):
        weights = torch.ones(1, 1, 3, 3)
        c2 = [c3nn.moments(torch.from_numpy(values(c)), weights, 2)[:, 0, 1] for c in classes]
        return ks_2samp(*c2).pvalue

    a = mapset("a", with_holes(field(0, 1500), 0, 14, each_its_own=each_its_own))
    b = mapset("b", field(1, 1500), masked=False)
    assert p_value(a, b) < 1e-6
    assert p_value(*shared(a, b)) > 0.05


@given(
    sizes=st.tuples(st.integers(1, 9), st.integers(1, 9)),
    own=st.tuples(st.booleans(), st.booleans()),
)
def test_every_mask_ends_up_as_frequent_in_both_classes(sizes, own):
    before = [with_holes(field(i, sizes[i], 2), i, 2, each_its_own=own[i]) for i in (0, 1)]
    after = [values(c) for c in shared(mapset("a", before[0]), mapset("b", before[1]))]
    a, b = (Counter(np.isnan(one).tobytes() for one in maps) for maps in after)
    assert {k: n * sizes[1] for k, n in a.items()} == {k: n * sizes[0] for k, n in b.items()}
    for old, new in zip(before, after, strict=True):
        np.testing.assert_array_equal(new, np.where(np.isnan(new), np.nan, old))


def test_one_mask_a_class_gives_their_union():
    a, b = field(0, 4), field(1, 6)
    a[..., :3], b[..., :2, :] = np.nan, np.nan
    for maps in shared(mapset("a", a), mapset("b", b)):
        assert (np.isnan(values(maps)) == np.isnan(a[0] + b[0])).all()


def test_equal_masks_are_left_alone_even_after_smoothing():
    footprint = with_holes(np.zeros((3, 1, 16, 16), "f4"), 0, 5, each_its_own=True)
    a, b = (
        field(0, 6) + np.tile(footprint, (2, 1, 1, 1)),
        field(1, 9) + np.tile(footprint, (3, 1, 1, 1)),
    )
    first, second = shared(mapset("a", a, mask_dependent=True), mapset("b", b))
    assert first.maps is a
    assert second.maps is b


def test_a_large_unmasked_class_is_hardly_read():
    class Counted:
        shape, reads = (10**6, 1, 16, 16), 0

        def __getitem__(self, indices):
            self.reads += len(indices)
            return field(0, len(indices))

    maps = MapSet("a", Counted(), np.array([]), masked=False)
    comparable(maps, maps)
    assert maps.maps.reads < 20


def test_a_known_pixel_size_is_shared():
    pair = shared(mapset("a", field(0, 4)), mapset("b", field(1, 4), pixel_arcmin=2))
    assert [maps.pixel_arcmin for maps in pair] == [2, 2]


LEFT = np.arange(16) < 8


@pytest.mark.parametrize(
    ("maps", "facts", "cause"),
    [
        (field(1, 9, side=12), {}, "shape: 16×16 against 12×12"),
        (field(1, 9, channels=2), {}, "channels: 1 against 2"),
        (field(1, 9), {"pixel_arcmin": 3}, "pixel size: 2′ against 3′"),
        (field(1, 9), {"mask_dependent": True}, "different masks, within which"),
        (np.where(LEFT, field(1, 9), np.nan), {}, "common mask leaves too little"),
    ],
)
def test_classes_that_cannot_be_compared_are_named(maps, facts, cause):
    a = mapset("a", np.where(LEFT, np.nan, field(0, 9)), pixel_arcmin=2)
    with pytest.raises(InputError, match=cause) as error:
        comparable(a, mapset("b", maps, **facts))
    assert "a.npy" in str(error.value)
    assert "b.npy" in str(error.value)
