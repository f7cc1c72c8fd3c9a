"""The filters through which the ladder sees maps, whitened on a few maps of all classes together.

Whitening finds the combinations of channels and scales in which cosmic variance cancels. It would
also amplify rounding, so noise of that size goes through the same filters, and whatever does not
stand far above it is left out.
"""

from dataclasses import dataclass
from itertools import count, starmap
from math import comb, prod

import numpy as np
import torch
from torch import Tensor

from c3nn.core.band_powers import Modes, band_powers
from c3nn.core.pyramid import BLURS, pixel_weights, pyramid, smoothings, usable, width
from c3nn.learn.settings import Architecture

# Rounding that differs between classes then moves a power by less than 10⁴ modes can measure.
ABOVE_ROUNDING = 1e3
# The entries of a tensor of order n grow as planesⁿ. More channels enter by principal components.
SPECTRUM_CHANNELS, TENSOR_CHANNELS, FOURTH_PLANES = 16, 4, 8
MOST_BAND_POWERS = 1200
# A band ends at 1.25 times its first wavenumber, or sooner, to resolve acoustic wiggles.
BAND_GROWTH, WIDEST_BAND = 0.25, 1 / 48
LEAST_USED, FEWEST_PIXELS = 0.3, 32  # of a level's pixels, for its bands to be worth measuring


@dataclass(frozen=True)
class Level:
    """Filters in the span of a level's planes, each a row of depth × K weights.

    `leading` are whitened, and all their products are measured. `single` are measured one by one:
    every whitened plane, then plain smoothings, which find a weak signal under noise.
    """

    leading: Tensor
    single: Tensor


@dataclass(frozen=True)
class Basis:
    """All that `Features` needs besides the maps. Filters act on whitened channels."""

    order: Tensor  # (1,) the highest that is measured
    units: Tensor  # (K,) each channel's rms about a map's mean
    centre: Tensor  # (K,) the maps' usual mean
    mean_weights: Tensor  # (K,) 1 over the scatter of maps' means, or 0 if that is only rounding
    channels: Tensor  # (K, K) whitens the channels
    levels: list[Level]
    spectral: Tensor  # (S, K) the combinations of channels whose band powers are measured
    ring_weights: Tensor  # (rings,) flattens the spectrum, so that a band's modes count alike
    band_modes: Tensor  # (bands,) how many modes each has
    bands: Tensor  # (bands, S, S) whitens each band

    @property
    def depths(self) -> list[int]:
        return [level.single.shape[1] // len(self.channels) for level in self.levels]

    def arrays(self) -> dict[str, np.ndarray]:
        """For a file."""
        tensors = {name: value for name, value in vars(self).items() if name != "levels"}
        for number, level in enumerate(self.levels):
            tensors |= {f"{name}_{number}": value for name, value in vars(level).items()}
        return {name: tensor.contiguous().numpy() for name, tensor in tensors.items()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Basis:
        tensors = {name: torch.tensor(array) for name, array in arrays.items()}
        numbers = range(sum(name.startswith("single_") for name in arrays))
        levels = [Level(tensors.pop(f"leading_{n}"), tensors.pop(f"single_{n}")) for n in numbers]
        return cls(levels=levels, **tensors)


def centred(maps: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """`maps` less their own means and 0 in their holes, the pixels seen, and those means (D, K).

    A pixel is seen if it is in every channel.
    """
    axes = tuple(range(2, maps.ndim))
    means = maps.mean(dim=axes, keepdim=True)
    if not means.isnan().any():
        return maps - means, torch.ones_like(maps[:1, :1]), means.flatten(1)
    seen = ~maps.isnan().any(dim=1, keepdim=True)
    means = maps.where(seen, torch.nan).nanmean(dim=axes, keepdim=True)
    return (maps - means).where(seen, 0), seen.to(maps), means.flatten(1)


def mixed(weights: Tensor, maps: Tensor) -> Tensor:
    """Combinations `weights` (A, K) of the channels of `maps` (D, K, …)."""
    weights = weights.to(maps).expand(len(maps), -1, -1)
    return weights.bmm(maps.flatten(2)).unflatten(2, maps.shape[2:])


def rings(modes: Modes) -> Tensor:
    """Each mode's wavenumber, in whole multiples of the lowest."""
    return torch.tensor(modes.wavenumbers / modes.wavenumbers[:1]).round().long()


def find_basis(
    maps: Tensor, rounding: np.ndarray, modes: Modes, model: Architecture, shortest: float | None
) -> Basis:
    """The basis for maps like these, (D, K, *sides), whose channels have `rounding` variance.

    The widest smoothing fits in the `model`'s size. No band has waves below `shortest` pixels.
    """
    maps, seen, means = centred(maps.double())
    pixels, generator = prod(maps.shape[2:]), torch.Generator().manual_seed(0)
    noise = torch.randn(maps.shape, generator=generator).double() * seen
    noise = mixed(torch.tensor(rounding).sqrt().diag(), noise)

    centre, channel_power = means.nanmean(dim=0), _covariance(maps)
    scatter = (means - centre).square().nanmean(dim=0).sqrt()
    rms = (channel_power.diagonal() + centre**2).sqrt()
    floor = torch.tensor(ABOVE_ROUNDING * rounding / pixels).sqrt() + 1e-6 * rms
    channels = whitening(channel_power, _covariance(noise))
    maps, noise = mixed(channels, maps), mixed(channels, noise)

    # In terms of the whitened channels: each channel as it came, and the principal components.
    units = channel_power.diagonal().sqrt()
    units = units.where(units > 0, 1)
    plain = (channel_power @ channels.T) / units[:, None]
    components = torch.linalg.eigh(plain.T @ plain).eigenvectors.T.flip(0)

    depths = _depths(seen, model.size)
    weights = pixel_weights(seen, depths)
    # One pyramid at a time, since each is several times its maps.
    covariances = [[*starmap(_covariance, pyramid(x, weights, depths))] for x in (maps, noise)]
    levels = [
        _level(own, rounded, plain, components) for own, rounded in zip(*covariances, strict=True)
    ]

    spectral = _at_most(SPECTRUM_CHANNELS, components)
    amplitudes = [modes.amplitudes(mixed(spectral, each)) for each in (maps, noise)]
    ring = rings(modes)
    signal, rounded = (each.square().mean(dim=(0, 1, 3)) for each in amplitudes)
    power = ring.bincount(signal + ABOVE_ROUNDING * rounded) / ring.bincount().clamp(min=1)
    ring_weights = power.where(power > 0, torch.inf).rsqrt()
    counts = _band_modes(modes.wavenumbers, len(spectral), shortest)
    signal, rounded = (
        band_powers(each * ring_weights[ring, None], counts).mean(dim=0) for each in amplitudes
    )
    return Basis(
        order=torch.tensor([model.order]),
        units=units,
        centre=centre,
        mean_weights=scatter.where(scatter > floor, torch.inf).reciprocal(),
        channels=channels,
        levels=levels,
        spectral=spectral,
        ring_weights=ring_weights,
        band_modes=torch.tensor(counts),
        bands=whitening(signal, rounded),
    )


def whitening(signal: Tensor, rounding: Tensor) -> Tensor:
    """W such that W `signal` Wᵀ is 1, or 0 in the directions that `rounding` reaches; (…, M, M).

    Of all such matrices, it keeps each whitened plane closest to the plane of its own index.
    """
    variances = signal.diagonal(dim1=-2, dim2=-1)
    units = variances.where(variances > 0, torch.inf).rsqrt()[..., None, :]
    values, vectors = torch.linalg.eigh(signal * units * units.mT)
    floor = (vectors * (rounding * units * units.mT @ vectors)).sum(dim=-2)
    gains = values.where(values > ABOVE_ROUNDING * floor + 1e-11, torch.inf).rsqrt()
    return vectors * gains[..., None, :] @ vectors.mT * units


def _covariance(planes: Tensor, count: Tensor | None = None) -> Tensor:
    flat = planes.flatten(2)
    pixels = flat.shape[2] if count is None else count.mean().clamp(min=1)
    return (flat @ flat.mT).mean(dim=0) / pixels


def _at_most(limit: int, components: Tensor) -> Tensor:
    """The whitened channels themselves, or their first components if they are too many."""
    return components[:limit] if len(components) > limit else torch.eye(len(components)).double()


def _depths(seen: Tensor, size: int) -> list[int]:
    """For each level, the most bands that fit in `size` and leave enough pixels to measure."""
    depths: list[int] = []
    for level, coverage in zip(count(), smoothings(seen)):
        pixels = [int(usable(coverage, d + 1).sum()) / len(seen) for d in range(len(BLURS))]
        if level and (4 * width(level, 1) > size or pixels[0] < FEWEST_PIXELS):
            break
        enough = max(LEAST_USED * pixels[0], FEWEST_PIXELS)
        deep = [4 * width(level, d) <= size and pixels[d] >= enough for d in range(1, len(BLURS))]
        depths.append(1 + sum(deep))
    return depths


def _level(signal: Tensor, rounding: Tensor, plain: Tensor, components: Tensor) -> Level:
    bands = torch.eye(len(signal) // len(plain)).double()
    chosen = bands.kron(_at_most(TENSOR_CHANNELS, components).contiguous())
    leading = whitening(chosen @ signal @ chosen.T, chosen @ rounding @ chosen.T) @ chosen
    whitened = leading if len(leading) == len(signal) else whitening(signal, rounding)

    all_bands, common = bands.sum(dim=0, keepdim=True), components[:1].contiguous()
    smooth = [all_bands.kron(plain), bands[:-1].kron(common)]
    simple = torch.cat(smooth + [all_bands.kron(common)] * (len(plain) > 1))
    own, rounded = (
        (simple @ each * simple).sum(dim=1)[:, None, None] for each in (signal, rounding)
    )
    return Level(leading, torch.cat([whitened, whitening(own, rounded)[:, 0] * simple]))


def _band_modes(wavenumbers: np.ndarray, channels: int, shortest: float | None) -> list[int]:
    """How many modes each band takes. A covariance needs several modes for each channel."""
    wavenumbers = wavenumbers[wavenumbers <= 1 / (shortest or 1e-9)]
    for stretch in 1.2 ** np.arange(100):
        ends = [0]
        while len(wavenumbers) - ends[-1] >= 2 * channels:
            low, least = wavenumbers[ends[-1]], wavenumbers[ends[-1] + 2 * channels - 1]
            high = max(low + stretch * min(BAND_GROWTH * low, WIDEST_BAND), least)
            ends.append(int(wavenumbers.searchsorted(high, side="right")))
        if (len(ends) - 1) * comb(channels + 1, 2) <= MOST_BAND_POWERS:
            break
    return np.diff([0, *ends[1:-1], len(wavenumbers)]).tolist()
