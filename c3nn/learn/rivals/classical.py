"""Classical summaries of a map, each under a ridge regression. Masked pixels count as 0."""

from functools import reduce

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression, Ridge
from torch import Tensor
from torch.fft import fftfreq, irfftn, rfftfreq, rfftn

from c3nn.core.band_powers import Modes, band_powers
from c3nn.core.grid import fast_length
from c3nn.learn.design import Design
from c3nn.learn.head import Head
from c3nn.learn.sample import Sample
from c3nn.learn.settings import Settings
from c3nn.learn.streaming import Measure

SMOOTHINGS = (0, 1, 2, 4, 8)  # a Gaussian's σ, in pixels
SPECTRUM_BINS = 16
_AT_ONCE = 4  # maps whose spectra stay in cache


def two_point(sample: Sample, settings: Settings) -> np.ndarray:
    """The correlation function of every pair of channels, as far as the filter reaches."""
    return regress(sample, lambda maps: binned_correlations(maps, settings.model.size - 1))


def one_point(sample: Sample, settings: Settings) -> np.ndarray:
    """Each channel's moments at a few smoothings, to the model's order."""
    return regress(sample, lambda maps: smoothed_moments(maps, settings.model.order))


def power_spectrum(sample: Sample, settings: Settings) -> np.ndarray:
    """Log auto spectra and the channels' correlation coefficients, in logarithmic bins."""
    modes = Modes(sample.window.shape[1:], sample.conditioning.periodic)
    edges = np.geomspace(2 * modes.wavenumbers[0], 0.5, SPECTRUM_BINS)
    counts = np.diff(np.unique([0, *modes.wavenumbers.searchsorted(edges, "right")])).tolist()

    def summarise(maps: Tensor) -> Tensor:
        powers = band_powers(
            modes.amplitudes(maps - maps.mean([*range(2, maps.ndim)], keepdim=True)), counts
        )
        autos = powers.diagonal(dim1=2, dim2=3).clamp(min=1e-30)
        first, second = torch.triu_indices(maps.shape[1], maps.shape[1], offset=1)
        crosses = powers[..., first, second] / (autos[..., first] * autos[..., second]).sqrt()
        return torch.cat([autos.log(), crosses], dim=2)

    return regress(sample, summarise)


def binned_correlations(maps: Tensor, reach: int) -> Tensor:
    """Σ S[j,x] S[k,x+a] over the map and the lags a in each bin of |a|, (D, pairs j ≤ k, bins).

    The bins' edges are ½, 1½, 2½, 3½, and then grow by √2 up to `reach` pixels.
    """
    shape = [fast_length(side + reach) for side in maps.shape[2:]]
    lags = _lengths(
        [fftfreq(side, 1 / side, dtype=maps.dtype, device=maps.device) for side in shape]
    )
    edges = lags.new_tensor([0.5, 1.5, 2.5, *3.5 * 2 ** np.arange(0, 5, 0.5)])
    bins = torch.bucketize(lags, edges).where(lags <= reach + 0.5, -1)
    rings = torch.stack([bins == index for index in range(int(bins.max()) + 1)])
    kernels = rfftn(rings.to(maps.dtype), shape, norm="forward").real
    kernels[..., 1:-1] *= 2  # a real transform holds only q_x ≥ 0
    first, second = torch.triu_indices(maps.shape[1], maps.shape[1])

    def correlate(some: Tensor) -> Tensor:
        spectra = rfftn(some, shape)
        cross = (spectra[:, first].conj() * spectra[:, second]).real
        return cross.flatten(2) @ kernels.flatten(1).T

    return torch.cat([correlate(some) for some in maps.split(_AT_ONCE)])


def smoothed_moments(maps: Tensor, order: int) -> Tensor:
    """The mean and the central moments 2 … order at each of `SMOOTHINGS`, (D, K, scales, order)."""
    shape = [fast_length(side + 3 * max(SMOOTHINGS)) for side in maps.shape[2:]]
    squared = _lengths([*map(fftfreq, shape[:-1]), rfftfreq(shape[-1])]).to(maps) ** 2
    beams = torch.stack([torch.exp(-2 * (np.pi * sigma) ** 2 * squared) for sigma in SMOOTHINGS])

    def measure(one: Tensor) -> Tensor:
        smooth = irfftn(rfftn(one, shape)[:, None] * beams, shape)
        smooth = smooth[:, :, *map(slice, one.shape[1:])].flatten(2)
        moments = [smooth.mean(dim=2)]
        power = centred = smooth - moments[0][..., None]
        for _ in range(1, order):
            power = power * centred
            moments.append(power.mean(dim=2))
        return torch.stack(moments, dim=2)

    return torch.stack([measure(one) for one in maps])


def _lengths(axes: list[Tensor]) -> Tensor:
    return reduce(torch.hypot, torch.meshgrid(axes, indexing="ij"))


def regress(sample: Sample, summarise: Measure) -> np.ndarray:
    """Ridge regression, logistic for classes, at the strength that validates best."""
    unit = sample.channel_products().diagonal().sqrt().float()
    unit = unit.view(-1, *[1] * sample.window.dimensions)
    unit = unit.where(unit > 0, 1)
    measured = sample.measure(
        lambda maps: summarise(maps.nan_to_num() / unit.to(maps.device)), sample.rows, "measuring"
    )
    summaries = measured.flatten(1).double().numpy()
    features = Head.blank(summaries[sample.train]).features(summaries)
    training = features[sample.train], sample.targets[sample.train]

    def outputs(strength: float) -> np.ndarray:
        if isinstance(sample, Design):
            return Ridge(strength).fit(*training).predict(features).reshape(sample.targets.shape)
        model = LogisticRegression(
            alpha=strength, class_weight="balanced", solver="newton-cholesky"
        )
        return model.fit(*training).decision_function(features)

    candidates = [outputs(strength) for strength in np.logspace(3, -5, 17)]
    losses = [sample.validate(each[sample.validation])["validation_loss"] for each in candidates]
    return candidates[np.argmin(losses)]
