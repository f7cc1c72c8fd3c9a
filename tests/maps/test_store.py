import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from c3nn.errors import InputError
from c3nn.maps import store
from c3nn.maps.store import Block, Origin

ORIGIN = Origin("a test", 6.0, False)


def write(folder, shards, compact=False):
    paths = [folder / f"shard_{i}.npy" for i in range(len(shards))]
    for path, blocks in zip(paths, shards, strict=True):
        store.write_shard(path, blocks, ORIGIN, compact=compact)
    store.write_index(folder / "store.json", paths, name="né", statistics=None, provenance={"a": 1})
    return store.open_store(folder)


@given(
    counts=st.lists(st.lists(st.integers(0, 12), min_size=1, max_size=3), max_size=3),
    exponent=st.integers(-6, 12),
)
def test_maps_come_back_exactly_with_their_groups(tmp_path_factory, counts, exponent):
    rng = np.random.default_rng(0)
    shards = [
        [Block(f"{i}.{j}", rng.random((n, 2, 3, 5), "f4") * 10**exponent) for j, n in enumerate(ns)]
        for i, ns in enumerate([*counts, [1]])
    ]
    shards[-1][0].maps[0, 1, 2, 3] = np.nan
    blocks = [block for shard in shards for block in shard]
    opened = write(tmp_path_factory.mktemp("store"), shards)
    order = rng.permutation(len(opened.groups))
    np.testing.assert_array_equal(
        opened.maps[order], np.concatenate([block.maps for block in blocks])[order]
    )
    assert list(opened.groups) == [block.group for block in blocks for _ in block.maps]
    assert (opened.name, opened.source, opened.pixel_arcmin) == ("né", "a test", 6.0)
    assert not opened.independent


@pytest.mark.parametrize("scale", [0, 1e-6, 1e12])
def test_a_compact_shard_is_within_half_a_step(tmp_path, scale):
    maps = scale * np.random.default_rng(0).standard_normal((3, 1, 50, 50), "f4")
    opened = write(tmp_path, [[Block("0", maps)]], compact=True)
    assert np.load(tmp_path / "shard_0.npy").dtype == np.int16
    assert np.abs(opened.maps[np.arange(3)] - maps).max() <= np.abs(maps).max() / 65000


def test_a_failed_shard_leaves_no_file(tmp_path):
    def blocks():
        yield Block("0", np.ones((1, 1, 4, 4)))
        raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        store.write_shard(tmp_path / "shard.npy", blocks(), ORIGIN, compact=False)
    assert not list(tmp_path.iterdir())


def test_a_damaged_store_is_refused_by_name(tmp_path):
    write(tmp_path, [[Block("0", np.ones((3, 1, 8, 8)))]])
    shard, index = tmp_path / "shard_0.npy", tmp_path / "store.json"
    shard.write_bytes(shard.read_bytes()[:-10])
    with pytest.raises(InputError, match=r"shard_0\.npy: this shard of the store cannot be read"):
        store.open_store(tmp_path)
    np.save(shard, np.ones((2, 1, 8, 8)))
    with pytest.raises(InputError, match=r"shard_0\.npy: holds 2 maps"):
        store.open_store(tmp_path)
    index.write_text(json.dumps({"format": 2}))
    with pytest.raises(InputError, match="has format 2"):
        store.open_store(tmp_path)


def test_a_store_without_maps_is_refused(tmp_path):
    with pytest.raises(InputError, match="min_seen"):
        write(tmp_path, [[Block("0", np.ones((0, 1, 8, 8)))]])
