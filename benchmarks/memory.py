"""The peak memory of one epoch on a map store of a given size, apart from the page cache.

python benchmarks/memory.py SKIES    SKIES of 58 maps of 4 x 200 x 200 for each class (Linux)
"""

import argparse
import re
import threading
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from c3nn.learn.round_one import round_one
from c3nn.learn.sample import Sample
from c3nn.learn.settings import Hyperparameters, Settings
from c3nn.maps.store import Block, Origin, open_store, write_index, write_shard


def noise_store(folder, skies):
    maps = np.random.default_rng(len(folder.name)).standard_normal((58, 4, 200, 200), np.float32)
    blocks = (Block(str(sky), np.roll(maps, sky, axis=3)) for sky in range(skies))
    write_shard(folder / "shard.npy", blocks, Origin("noise", None), compact=True)
    shards = [folder / "shard.npy"]
    write_index(folder / "store.json", shards, name=folder.name, statistics=None, provenance={})
    return open_store(folder)


def watch(megabytes):
    while True:
        status = Path("/proc/self/status").read_text()
        megabytes.append(int(re.search(r"RssAnon:\s*(\d+)", status)[1]) / 1024)
        time.sleep(0.01)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("skies", type=int)
    skies = parser.parse_args().skies
    settings = Settings(hyperparameters=Hyperparameters(), epochs=1)
    with TemporaryDirectory() as scratch:
        folder, megabytes = Path(scratch), []
        classes = tuple(noise_store(folder / name, skies) for name in ("first", "second"))
        threading.Thread(target=watch, args=[megabytes], daemon=True).start()
        round_one(Sample(classes, settings), settings)
    print(f"{2 * 58 * skies} maps: peak {max(megabytes):.0f} MB")


if __name__ == "__main__":
    main()
