"""Maps on their way to the device, a piece at a time."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, pairwise

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from c3nn.core.devices import best_device
from c3nn.maps.mapset import Maps

PIECE = 2**25  # pixels read at once, unless one map is more

type Measure = Callable[[Tensor], Tensor]
type Piece = tuple[Maps, np.ndarray]


def cut_pieces(maps: Maps, indices: np.ndarray) -> list[Piece]:
    """`indices` in runs that are small enough to read at once."""
    step = max(1, PIECE // int(np.prod(maps.shape[1:])))
    return [(maps, indices[start : start + step]) for start in range(0, len(indices), step)]


@torch.no_grad()
def measure_pieces(measure: Measure, pieces: list[Piece], progress: str | None = None) -> Tensor:
    """`measure` of every piece, joined on the CPU, with a progress bar if it has a title."""
    loaded = tqdm(
        load_ahead(pieces), progress, len(pieces), leave=False, disable=None if progress else True
    )
    return torch.cat([measure(maps).cpu() for maps in loaded])


def load_ahead(pieces: list[Piece]) -> Iterator[Tensor]:
    """Each piece on the device, the next being read while this one is used."""
    device = best_device()

    def load(maps: Maps, indices: np.ndarray) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(maps[indices], np.float32)).to(device)

    with ThreadPoolExecutor(1) as reader:
        reads = chain((reader.submit(load, *piece) for piece in pieces), [None])
        for read, _ in pairwise(reads):
            assert read is not None
            yield read.result()
