"""Maps that share pixels stay in one group."""

import numpy as np
import pytest
from planted import adding, field, holes, ladder_of, smooth

from c3nn.errors import InputError
from c3nn.maps.related import related_groups
from c3nn.report.sentences import repairs


def turned(maps):
    """All eight turns and flips of each map, one map after another."""
    turns = [np.rot90(each, n, (2, 3)) for each in (maps, maps.mT) for n in range(4)]
    return np.stack(turns, axis=1).reshape(-1, *maps.shape[1:])


def tiled(maps, side=32):
    """Tiles that overlap by half."""
    tiles = np.lib.stride_tricks.sliding_window_view(maps, (side, side), (2, 3))
    return np.moveaxis(tiles[:, :, :: side // 2, :: side // 2], 1, 3).reshape(
        -1, maps.shape[1], side, side
    )


def standardised(maps):
    return (maps - maps.mean((2, 3), keepdims=True)) / maps.std((2, 3), keepdims=True)


VALUES = {
    "floats": lambda rng, maps: maps,
    "counts": lambda rng, maps: rng.poisson(np.exp(maps / maps.std() / 2)),
    "sparse counts": lambda rng, maps: rng.poisson(0.1, maps.shape),
    "four bits": lambda rng, maps: np.rint(3 * maps / maps.std()),
}


def groups_of(maps):
    maps = np.float32(maps)
    return np.unique(related_groups(maps, maps.__getitem__), return_inverse=True)[1]


@pytest.mark.parametrize("values", VALUES)
@pytest.mark.parametrize(("spread", "side", "copies"), [(turned, 32, 8), (tiled, 64, 9)])
@pytest.mark.parametrize("after", [lambda maps: maps, standardised])
def test_relatives_are_found_and_strangers_are_not(values, spread, side, copies, after):
    rng = np.random.default_rng(0)
    maps = after(spread(VALUES[values](rng, field(rng, 30, side, smooth(2)))))
    np.testing.assert_array_equal(groups_of(maps), np.arange(30).repeat(copies))


@pytest.mark.parametrize("values", VALUES)
@pytest.mark.parametrize("side", [8, 16, 40])
def test_values_that_agree_by_chance_merge_nothing(values, side):
    rng = np.random.default_rng(0)
    maps = VALUES[values](rng, field(rng, 1000, side, smooth(3)))
    assert groups_of(maps).max() == 999


def test_a_shared_mask_or_template_relates_nothing():
    rng = np.random.default_rng(0)
    maps = field(rng, 50, channels=2) * holes(32)
    maps[:, 0] = maps[0, 0]
    assert groups_of(maps).max() == 49


@pytest.mark.parametrize("seeds", [range(3), pytest.param(range(3, 63), marks=pytest.mark.slow)])
@pytest.mark.parametrize(("spread", "side"), [(turned, 32), (tiled, 64)])
def test_related_maps_give_no_finding(spread, side, seeds):
    findings = 0
    for seed in seeds:
        rng = np.random.default_rng(seed)
        classes = [spread(field(rng, 25, side, smooth(1.5))) for _ in range(2)]
        fitted = ladder_of(*(rng.permutation(maps) if seed % 2 else maps for maps in classes))
        findings += bool(adding(fitted))
        assert fitted.ladder.findings["test_groups"] == (50 if seed % 2 else 25)
    print(f"{findings} findings in {len(seeds)} runs")
    assert findings <= 0.05 * len(seeds)
    assert "maps share pixels with others" in repairs(fitted.summary())[0]


def test_too_few_originals_are_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(InputError, match=r"share pixels.*too few maps or groups"):
        ladder_of(turned(field(rng, 4)), turned(field(rng, 4)))
