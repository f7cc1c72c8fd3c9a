"""Pairs of classes whose true orders are known. Each field is filtered independent noise."""

import numpy as np

from c3nn.learn.fit import fit
from c3nn.learn.sample import Sample
from c3nn.learn.settings import Settings
from c3nn.maps.mapset import MapSet
from c3nn.maps.screening import screened


def wavenumbers(side):
    return np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side))


def noise(rng, shape, skewness=0.0, kurtosis=0.0):
    """Of mean 0 and variance 1, with exactly this skewness and excess kurtosis.

    A three-point law with the wanted cumulants is added to a Gaussian of equal variance.
    """
    third, fourth = skewness * 2**1.5, 4 * kurtosis + 3
    if not (skewness or kurtosis):
        return rng.normal(size=shape)
    low, high = np.sort(np.roots([1, -third, third**2 - fourth]))
    odds = np.array([1 / low, 0, 1 / high]) / [low - high, 1, high - low]
    odds[1] = 1 - odds.sum()
    return (rng.choice([low, 0, high], shape, p=odds) + rng.normal(size=shape)) / 2**0.5


def filtered(white, power):
    """`white` (…, side, side), given the spectrum `power`(k), for k in cycles per pixel."""
    k = wavenumbers(white.shape[-1])
    k[0, 0] = k[0, 1]
    return np.fft.irfft2(np.fft.rfft2(white) * np.sqrt(power(k)), white.shape[-2:])


def power_law(slope):
    return lambda k: (k / 0.2) ** slope


def smooth(width):
    return lambda k: np.exp(-((2 * np.pi * width * k) ** 2))


def field(rng, count=200, side=32, power=None, channels=1, crop=0, **cumulants):
    """Maps (count, channels, side, side). They are periodic unless `crop` pixels are cut off."""
    white = noise(rng, (count, channels, side + crop, side + crop), **cumulants)
    return filtered(white, power or power_law(-1))[..., :side, :side]


def holes(side, seed=0):
    """1, or NaN in a corner and in a few discs, which cover about a fifth of the map."""
    rng, (y, x) = np.random.default_rng(seed), np.indices((side, side))
    covered = x + y < 0.45 * side
    for centre_y, centre_x in rng.uniform(0, side, (4, 2)):
        covered |= np.hypot(y - centre_y, x - centre_x) < 0.1 * side
    return np.where(covered, np.nan, 1)


def ladder_of(first, second, maps_a_group=1, pixel_arcmin=None, **settings):
    """The fit of the ladder alone, as `c3nn fit` makes it."""
    settings = Settings(trainer=None, **settings)
    classes = [
        MapSet(
            name, np.float32(maps), np.arange(len(maps)) // maps_a_group, pixel_arcmin=pixel_arcmin
        )
        for name, maps in (("A", first), ("B", second))
    ]
    return fit(Sample([*map(screened, classes)], settings), settings)


def adding(fitted):
    return [entry["order"] for entry in fitted.ladder.findings["orders"] if entry["adds"]]


def gaussian_case(seed):
    """Two Gaussian classes, whose spectra differ if `seed` is odd, and a way to draw more."""
    rng = np.random.default_rng([seed, 1])
    count, side = int(rng.choice([40, 100, 300])), int(rng.choice([16, 24, 32, 48]))
    channels, crop = int(rng.choice([1, 1, 2, 3])), int(rng.choice([0, 8]))
    base = [power_law(-rng.uniform(0, 3)), smooth(rng.uniform(0.5, 2))][rng.integers(2)]
    size, centre = seed % 2 * rng.uniform(1, 8) / side, rng.uniform(0.05, 0.3)
    change = [
        lambda k: size,
        lambda k: size * np.log(k / centre),
        lambda k: 3 * size * (abs(k - centre) < 0.04),
        lambda k: size * np.sin(50 * k),
    ][rng.integers(4)]
    mixing = np.eye(channels) + rng.uniform(0, 2) * rng.random((channels, channels))
    scattered = np.where(rng.random((side, side)) < 0.1, np.nan, 1)
    mask = [1, 1, holes(side, seed), scattered][rng.integers(4)]
    offset, unit = rng.choice([0, 5]), 10.0 ** rng.integers(-6, 7)

    def draw(count):
        powers = base, lambda k: base(k) * np.exp(change(k))
        fields = [field(rng, count, side, power, channels, crop) for power in powers]
        return [(np.einsum("jk,dkyx->djyx", mixing, f) + offset) * unit * mask for f in fields]

    return draw(count), draw
