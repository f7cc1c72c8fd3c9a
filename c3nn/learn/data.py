"""Two classes of maps as one labelled, split data set that streams from wherever they are."""

import hashlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import chain, pairwise

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from c3nn.core.model import best_device
from c3nn.learn.settings import Settings
from c3nn.learn.splits import assign_splits
from c3nn.limits import check_fit
from c3nn.maps.mapset import Maps, MapSet
from c3nn.maps.masks import comparable
from c3nn.seeds import stream

PIECE = 2**25  # pixels read at once, unless 16 maps are more

Measure = Callable[[Tensor], Tensor]
Piece = tuple[Maps, np.ndarray]


class Data:
    """The maps of class 0, then those of class 1. A *row* is an index into both together."""

    def __init__(self, classes: tuple[MapSet, MapSet], settings: Settings, test: bool = True):
        self.classes = first, second = comparable(*classes)
        self.map_shape = first.maps.shape[1:]
        size = settings.model.size
        if settings.search.size and settings.tuned:
            size = settings.search.size[1]
        check_fit(size, self.map_shape[1:], settings.model.padding)
        self.labels = np.repeat([0, 1], [len(first.groups), len(second.groups)])
        self.positions = np.concatenate([np.arange(len(each.groups)) for each in self.classes])
        self.groups = np.concatenate([first.groups, second.groups]).astype(str)
        names = (first.origin or first.name, second.origin or second.name)
        self.splits = assign_splits(
            self.labels, self.groups, names, settings.split, settings.seed, test=test
        )
        self.train = np.flatnonzero(self.splits == "train")
        self.validation = np.flatnonzero(self.splits == "validation")

    def measure(self, measure: Measure, rows: np.ndarray, progress: str | None = None) -> Tensor:
        """`measure` of the maps in `rows`, which must rise."""
        return measure_pieces(measure, self._pieces(rows), progress)

    def batches(self, measure: Measure, batches: list[np.ndarray]) -> Iterator[Tensor]:
        """`measure` of each batch of rising rows, taken only when the batch is asked for."""
        pieces = [self._pieces(rows) for rows in batches]
        loaded = _load_ahead(list(chain(*pieces)))
        for batch in pieces:
            yield torch.cat([measure(next(loaded)) for _ in batch])

    def sample(self, count: int, seed: int) -> np.ndarray:
        """Rising rows of at most `count` training maps, half from each class."""
        shuffled = stream(seed, "sample").permutation(self.train)
        halves = [shuffled[self.labels[shuffled] == label][: count // 2] for label in (0, 1)]
        return np.sort(np.concatenate(halves))

    def sample_covariance(self) -> Tensor:
        """The mean of S_j S_k over a few training maps, (K, K), with masked pixels as 0."""

        def products(maps: Tensor) -> Tensor:
            pixels = maps.nan_to_num().flatten(2).double()
            return pixels @ pixels.mT / pixels.shape[2]

        return self.measure(products, self.sample(64, seed=0)).mean(dim=0)

    def _pieces(self, rows: np.ndarray) -> list[Piece]:
        return [
            piece
            for label, each in enumerate(self.classes)
            for piece in cut_pieces(each.maps, self.positions[rows[self.labels[rows] == label]])
        ]

    @cached_property
    def fingerprint(self) -> str:
        """Differs between data sets: a hash of the groups, splits and 32 maps of each class."""
        digest = hashlib.sha256(self.groups.tobytes() + self.splits.tobytes())
        for each in self.classes:
            for index in np.unique(np.linspace(0, len(each.groups) - 1, 32, dtype=int)):
                digest.update(np.ascontiguousarray(each.maps[index[None]], np.float32).data)
        return digest.hexdigest()


def cut_pieces(maps: Maps, indices: np.ndarray) -> list[Piece]:
    """`indices` in runs that are small enough to read at once."""
    step = max(16, PIECE // int(np.prod(maps.shape[1:])))
    return [(maps, indices[start : start + step]) for start in range(0, len(indices), step)]


@torch.no_grad()
def measure_pieces(measure: Measure, pieces: list[Piece], progress: str | None = None) -> Tensor:
    """`measure` of every piece, joined on the CPU, with a progress bar if it has a title."""
    loaded = tqdm(
        _load_ahead(pieces), progress, len(pieces), leave=False, disable=None if progress else True
    )
    return torch.cat([measure(maps).cpu() for maps in loaded])


def _load_ahead(pieces: list[Piece]) -> Iterator[Tensor]:
    """Each piece on the device, the next being read while this one is used."""
    device = best_device()

    def load(maps: Maps, indices: np.ndarray) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(maps[indices], np.float32)).to(device)

    with ThreadPoolExecutor(1) as reader:
        reads = chain((reader.submit(load, *piece) for piece in pieces), [None])
        for read, _ in pairwise(reads):
            assert read is not None
            yield read.result()
