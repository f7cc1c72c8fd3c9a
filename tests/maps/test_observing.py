import healpy as hp
import numpy as np
import pytest

from c3nn.errors import InputError
from c3nn.maps import harmonics, patches
from c3nn.maps.harmonics import Harmonics
from c3nn.maps.observing import Noise, Observation, observe_flat, observe_sky
from c3nn.maps.patches import Patches
from c3nn.seeds import stream

NSIDE, LMAX = 64, 128
LAYOUT = Patches(side=40, pixel_arcmin=30)
NOISE = Noise(ellipticity=0.255, density=(1.476, 7.5))
SPECTRUM = (np.arange(LMAX + 1) + 5.0) ** -2
ALM = harmonics.draw(SPECTRUM, stream(0, "test"))
SKY = hp.alm2map(ALM.astype(complex), NSIDE).astype(np.float32)


def observation(name="test", **settings):
    return Observation(name=name, patches=LAYOUT, **settings)


def empty_sky(kept):
    if kept:
        return Harmonics(np.zeros((2, len(ALM)), np.complex64), NSIDE)
    return np.zeros((2, len(SKY)), np.float32)


def test_drawn_harmonics_have_their_spectrum_and_keep_their_large_scales():
    draws = [harmonics.draw(SPECTRUM[:9], stream(i, "test")) for i in range(2000)]
    measured = np.mean([hp.alm2cl(alm.astype(complex)) for alm in draws], axis=0)
    error = np.sqrt(2 / (2 * np.arange(9) + 1) / 2000)
    assert (np.abs(measured / SPECTRUM[:9] - 1) < 4 * error).all()
    np.testing.assert_array_equal(draws[0], harmonics.multiply(ALM, np.ones(9)))


def test_correlation_is_the_legendre_series():
    angles = np.array([0, 0.01, 0.3, 2])
    series = SPECTRUM * (2 * np.arange(LMAX + 1) + 1) / (4 * np.pi)
    expected = np.polynomial.legendre.legval(np.cos(angles), series)
    np.testing.assert_allclose(harmonics.correlation(SPECTRUM, angles), expected, atol=1e-10)


@pytest.mark.parametrize("fwhm", [100, 400])
@pytest.mark.parametrize("sky", [SKY[None], Harmonics(ALM[None], NSIDE)], ids=["pixels", "kept"])
def test_smoothing_is_healpys(sky, fwhm):
    expected = patches.cut(hp.smoothing(SKY, fwhm=np.radians(fwhm / 60))[None], LAYOUT)
    ours = observe_sky(sky, observation(smoothing=fwhm), 0, 0)
    assert (ours - expected).std() < 2e-3 * expected.std()


@pytest.mark.parametrize("kept", [False, True])
def test_noise_has_the_variance_of_its_formula(kept):
    maps = observe_sky(empty_sky(kept), observation(noise=NOISE), 0, 0)
    area = hp.nside2pixarea(NSIDE, degrees=True) * 3600
    expected = 0.255**2 / (area * np.array(NOISE.density))
    np.testing.assert_allclose(maps.var(axis=(0, 2, 3)), expected, rtol=0.035)


@pytest.mark.parametrize("kept", [False, True])
def test_noise_is_added_before_smoothing(kept):
    """A Gaussian beam averages over an effective area of 4πσ²."""
    settings = observation(noise=NOISE, smoothing=150)
    maps = np.concatenate([observe_sky(empty_sky(kept), settings, 0, sky) for sky in range(8)])
    area = 4 * np.pi * 150**2 / (8 * np.log(2))
    expected = 0.255**2 / (area * np.array(NOISE.density))
    np.testing.assert_allclose(maps.var(axis=(0, 2, 3)), expected, rtol=0.035)


def test_noise_is_independent_between_channels_skies_and_datasets():
    draws = [
        observe_sky(empty_sky(False), observation(name, noise=NOISE), 0, sky)[:, channel].ravel()
        for name, sky, channel in [("a", 0, 0), ("a", 0, 1), ("a", 1, 0), ("b", 0, 0)]
    ]
    np.testing.assert_allclose(np.corrcoef(draws), np.eye(4), atol=0.03)


def test_flat_noise_and_beam():
    noisy = observe_flat(np.zeros((2, 300, 200), "f4"), 2.0, observation(noise=NOISE), 0, 0)
    np.testing.assert_allclose(
        noisy.var(axis=(1, 2)), 0.255**2 / (4 * np.array(NOISE.density)), rtol=0.025
    )
    point = np.zeros((1, 41, 41), "f4")
    point[0, 20, 20] = 1
    (spread,) = observe_flat(point, 2.0, observation(smoothing=12), 0, 0)
    assert spread[20, 23] / spread[20, 20] == pytest.approx(0.5, rel=1e-3)
    assert spread.sum() == pytest.approx(1, rel=1e-3)


def test_smoothing_does_not_sag_at_a_mask_or_border():
    settings = observation(smoothing=200)
    sky = np.full((1, len(SKY)), 3, np.float32)
    sky[0, hp.query_disc(NSIDE, (1, 0, 0), 0.9)] = np.nan
    sky[0, ::17] = np.nan
    flat = np.full((1, 30, 50), 3, np.float32)
    flat[0, 5:20, 10:25] = np.nan
    for before, after in (
        (patches.cut(sky, LAYOUT), observe_sky(sky, settings, 0, 0)),
        (flat, observe_flat(flat, 30, settings, 0, 0)),
    ):
        np.testing.assert_allclose(after, before, rtol=1e-4)


def test_masked_smoothing_is_the_beam_weighted_mean_of_seen_pixels():
    directions = np.transpose(hp.pix2vec(NSIDE, np.arange(len(SKY))))
    seen = directions[:, 0] > 0.1
    settings = Observation(
        name="test", smoothing=200, patches=LAYOUT.model_copy(update={"min_seen": 1e-6})
    )
    ours = observe_sky(np.where(seen, SKY, np.nan)[None], settings, 0, 0)
    index = patches.pixels(NSIDE, LAYOUT)
    at_edge = index[seen[index]][np.argsort(directions[index[seen[index]], 0])[:50]]
    angles = np.arccos((directions[at_edge] @ directions[seen].T).clip(-1, 1))
    beam = 0.5 ** (2 * angles / np.radians(200 / 60)) ** 2
    by_pixel = dict(zip(index[seen[index]], ours[~np.isnan(ours)], strict=True))
    np.testing.assert_allclose(
        [by_pixel[pixel] for pixel in at_edge], beam @ SKY[seen] / beam.sum(axis=1), atol=3e-3
    )


def test_noise_must_fit_the_channels():
    with pytest.raises(InputError, match="test: 2 densities do not fit 1 channel"):
        observe_sky(SKY[None], observation(noise=NOISE), 0, 0)
