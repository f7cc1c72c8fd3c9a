"""Where an order's signal lies: in which channels, at which scales, in which triangles.

Whitened planes are nearly independent, and so are the entries of their tensors. The separation
of the classes, in squared standard deviations, is then a sum over entries, and can be shared out.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

from c3nn.core.cumulants import distinct, symmetric
from c3nn.core.pyramid import BLURS, band_kernels, width
from c3nn.learn.ladder.basis import FOURTH_PLANES, TENSOR_CHANNELS
from c3nn.learn.ladder.features import Block, Features

HALF_AMPLITUDE = np.pi * np.sqrt(2 / np.log(2))  # the wavelength that a Gaussian halves, in its σ
CLEAR = 2.5  # standard errors by which a share must stand out of the noise


class Terms(NamedTuple):
    """Some features of one order: their separations, shortest scales and channels."""

    separations: np.ndarray  # (features,)
    scales: np.ndarray  # (features, 2) a range of wavelengths, in pixels
    channels: np.ndarray  # (features, K) shares


class Locator:
    """For the standardised `values` of some maps, their `targets`, and a `lower` step's outputs.

    What that step already tells is first taken out of the features and the targets alike.
    """

    def __init__(
        self, features: Features, values: np.ndarray, targets: np.ndarray, lower: np.ndarray
    ) -> None:
        self.features, self.values, self.basis = features, values, features.basis
        self.known = np.c_[np.ones(len(lower)), lower]
        directions, spread, _ = np.linalg.svd(self._unexplained(targets), full_matrices=False)
        self.targets = directions[:, spread > 1e-6 * spread[0]]
        self.noise = self.targets.shape[1] / len(values)  # the separation of a feature with none

    def where(self, order: int) -> dict[str, Any]:
        """Shares by `channels` and, above order 1, by `scales`; for order 3, by `triangles`."""
        separations, scales, channels = map(np.concatenate, zip(*self._terms(order), strict=True))
        found: dict[str, Any] = {"channels": self._shares(separations, channels)}
        if order > 1:
            ranges, member = np.unique(scales, axis=0, return_inverse=True)
            shares = self._shares(separations, np.eye(len(ranges))[member])
            found["scales"] = [
                {"wavelengths": each, "share": share}
                for each, share in zip(ranges.tolist(), shares, strict=True)
            ]
        if order == 3:
            found["triangles"] = self._triangles()
        return found

    def filter(self, order: int, scale: np.ndarray, size: int) -> np.ndarray:
        """The filter (K, size, …) whose cumulant of order 2, 3 or 4 differs most, of unit variance.

        It leads the tensor of differences, at the level that separates best. `scale` undoes the
        standardisation.
        """
        blocks = [Block(order, "tensor", level) for level in range(len(self.basis.levels))]
        block = max(blocks, key=lambda block: self._separations(block).sum())
        columns, planes = self.features.columns[block], self._planes(block)
        differences = self.targets.T @ self._unexplained(self.values[:, columns]) * scale[columns]
        unfolded = symmetric(torch.tensor(differences), planes, order).numpy().reshape(-1, planes)
        theta = np.linalg.svd(unfolded, full_matrices=False).Vh[0]
        depth, leading = self.basis.depths[block.level], self.basis.levels[block.level].leading
        weights = (theta @ leading[:planes].numpy()).reshape(
            depth, -1
        ) @ self.basis.channels.numpy()
        kernels = band_kernels(block.level, depth, size, len(self.features.sides))
        kernel = np.tensordot(weights.T, kernels, 1)
        return kernel * np.sign(kernel.flat[abs(kernel).argmax()])

    def _unexplained(self, values: np.ndarray) -> np.ndarray:
        return values - self.known @ np.linalg.lstsq(self.known, values, rcond=1e-9)[0]

    def _separations(self, block: Block) -> np.ndarray:
        """r² / (1 − r²) of each feature with the targets, less what noise gives."""
        values = self._unexplained(self.values[:, self.features.columns[block]])
        total, explained = (values**2).sum(axis=0), ((self.targets.T @ values) ** 2).sum(axis=0)
        return explained / np.maximum(total - explained, 1e-9) - self.noise * (total > 0)

    def _shares(self, separations: np.ndarray, parts: np.ndarray) -> list[float]:
        """The share of each column of `parts` (features, parts), or 0 where it is not clear."""
        sums, errors = separations @ parts, self.noise * np.sqrt(2 * (parts**2).sum(axis=0))
        sums = sums * (sums > CLEAR * errors)
        return (sums / (sums.sum() or 1)).tolist()

    def _planes(self, block: Block) -> int:
        planes = len(self.basis.levels[block.level].leading)
        return min(planes, FOURTH_PLANES) if block.order == 4 else planes

    def _terms(self, order: int) -> Iterator[Terms]:
        basis, channels = self.basis, np.eye(len(self.basis.channels))
        if order == 1:
            yield Terms(self._separations(Block(1, "means")), channels[:, :0], channels)
        elif order == 2:
            ends = basis.band_modes.cumsum(0).numpy()
            waves = 1 / self.features.modes.wavenumbers
            scales = np.c_[waves[ends - 1], waves[np.r_[0, ends[:-1]]]]
            pairs = (basis.spectral.numpy() ** 2)[distinct(len(basis.spectral), 2)].mean(axis=1)
            separations = self._separations(Block(2, "spectrum"))
            yield Terms(separations, scales.repeat(len(pairs), 0), np.tile(pairs, (len(ends), 1)))
        else:
            ends = np.cumsum([len(level.single) for level in basis.levels])
            singles = np.split(self._separations(Block(order, "single")), ends)
            for level, depth in enumerate(basis.depths):
                if order <= 4 and len(channels) <= TENSOR_CHANNELS:
                    block = Block(order, "tensor", level)
                    separations, legs = (
                        self._separations(block),
                        distinct(self._planes(block), order),
                    )
                else:
                    legs = distinct(depth * len(channels), 1)
                    separations = singles[level][: len(legs)]
                bands, channel = np.divmod(legs.numpy(), len(channels))
                own = ~self._resolved_deeper(level, bands)
                scales = self._wavelengths(level)[bands[own, 0]]
                yield Terms(separations[own], scales, channels[channel[own]].mean(axis=1))

    def _resolved_deeper(self, level: int, bands: np.ndarray) -> np.ndarray:
        return (bands[:, 0] == len(BLURS) - 1) & (level + 1 < len(self.basis.levels))

    def _wavelengths(self, level: int) -> np.ndarray:
        """The range of each of a level's bands, (depth, 2)."""
        depth, last = self.basis.depths[level], level + 1 == len(self.basis.levels)
        edges = [max(HALF_AMPLITUDE * width(level, smoothing), 2) for smoothing in range(depth)]
        edges.append(
            max(*self.features.sides, *edges) if last else HALF_AMPLITUDE * width(level, 2)
        )
        return np.c_[edges[:-1], edges[1:]]

    def _triangles(self) -> dict[str, float]:
        """By their three waves: one by far the longest, one by far the shortest, or all alike."""
        separations, shapes = [], []
        for level, depth in enumerate(self.basis.depths):
            block = Block(3, "tensor", level)
            bands = distinct(self._planes(block), 3).numpy() // (self._planes(block) // depth)
            own, broad = bands[:, 0] < max(depth - 1, 0), bands == depth - 1
            squeezed = broad[:, 2] & ~broad[:, 1]
            folded = ~squeezed & (bands[:, 0] < bands[:, 1])
            shapes.append(np.c_[squeezed, folded, ~squeezed & ~folded][own])
            separations.append(self._separations(block)[own])
        shares = self._shares(np.concatenate(separations), np.concatenate(shapes))
        return dict(zip(("squeezed", "folded", "equilateral"), shares, strict=True))
