"""Random streams that depend on what they are for, never on job order or sharding."""

import zlib

import numpy as np


def stream(seed: int, purpose: str, *index: int) -> np.random.Generator:
    """The generator for one draw, such as `stream(0, "noise", sky, channel)`."""
    key = (zlib.crc32(purpose.encode()), *index)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
