"""The ladder's measurements, against sums that are written out."""

import numpy as np
import pytest
import torch
from scipy import ndimage, stats

from c3nn.core.band_powers import Modes, band_powers
from c3nn.core.compiled_sums import compiled_sums
from c3nn.core.cumulants import plane_cumulants, standard_cumulants, symmetric
from c3nn.core.pixel_sums import tensor_sums
from c3nn.core.pyramid import band_kernels, pixel_weights, pyramid

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("order", [2, 3, 4, 7])
@pytest.mark.parametrize(("planes", "few"), [(1, 8), (6, 4), (9, 8)])
def test_pixel_sums_are_those_of_every_product(device, order, planes, few):
    values, single, leading = (
        torch.tensor(RNG.normal(size=shape))
        for shape in [(2, planes, 700), (3, planes), (planes,) * 2]
    )
    sums = compiled_sums if device == "cpu" else tensor_sums
    z, few = leading @ values, min(few, planes)
    for found in (
        sums(values.float().to(device), single, leading, order, few),
        tensor_sums(values, single, leading, order, few),
    ):
        powers = torch.stack([((single @ values) ** n).sum(2) for n in range(2, order + 1)], 2)
        pairs = [(found.powers, powers), (symmetric(found.pairs, planes, 2), z @ z.mT)]
        if order > 2:
            pairs += [
                (symmetric(found.triples, planes, 3), torch.einsum("dip,djp,dkp->dijk", z, z, z))
            ]
        if order > 3:
            fourth = torch.einsum("dip,djp,dkp,dlp->dijkl", *[z[:, :few]] * 4)
            pairs += [(symmetric(found.quadruples, few, 4), fourth)]
        for ours, expected in pairs:
            torch.testing.assert_close(
                ours.cpu(), expected, rtol=0, atol=1e-5 * expected.abs().max()
            )


def test_a_contracted_tensor_is_the_skewness_or_kurtosis_of_that_filter():
    planes = torch.tensor(RNG.normal(size=(3, 3)) @ RNG.gamma(2, size=(3, 5000)))
    planes -= planes.mean(dim=1, keepdim=True)
    covariance, theta = planes @ planes.T / 5000, torch.tensor([0.6, 0.0, -0.8]).double()
    values, vectors = torch.linalg.eigh(covariance)
    filtered = (theta @ (vectors / values.sqrt() @ vectors.T) @ planes).numpy()
    for indices, statistic in (("ijk", stats.skew), ("ijkl", stats.kurtosis)):
        moments = (
            torch.einsum("p,".join(indices) + "p->" + indices, *[planes] * len(indices)) / 5000
        )
        cumulant = standard_cumulants(covariance[None], moments[None])[0]
        for _ in indices:
            cumulant = cumulant @ theta
        assert float(cumulant) == pytest.approx(statistic(filtered), rel=1e-6)


def test_cumulants_of_a_poisson_law_are_all_its_mean():
    central = [stats.poisson(4).expect(lambda x, n=n: (x - 4.0) ** n) for n in range(2, 9)]
    found = plane_cumulants(torch.tensor(central)) * 2.0 ** torch.arange(2, 9)
    np.testing.assert_allclose(found, 4, rtol=1e-5)


@pytest.mark.parametrize("sides", [(61, 70), (27, 24, 26)])
def test_bands_are_convolutions_on_the_pixels_that_no_hole_reaches(device, sides):
    image, seen = RNG.normal(size=sides), np.ones(sides)
    seen[(slice(3),) * len(sides)] = 0
    maps, known = (torch.tensor(each, device=device)[None, None] for each in (image * seen, seen))
    for level, (planes, count) in enumerate(pyramid(maps, pixel_weights(known, [3, 3]), [3, 3])):
        every = (slice(None, None, 2**level),) * len(sides)
        used = planes[0, 0].cpu().numpy() != 0
        assert used.sum() == count.item() > 0
        for plane, kernel in zip(
            planes[0].cpu(), band_kernels(level, 3, 19, len(sides)), strict=True
        ):
            whole = ndimage.correlate(image, kernel)[every].ravel()[used]
            np.testing.assert_allclose(plane[used], whole - whole.mean(), atol=1e-4)


def test_band_powers_are_means_over_rings(device):
    maps = RNG.normal(size=(2, 3, 12, 15))
    modes, spectra = Modes((12, 15), periodic=True), np.fft.rfft2(maps, norm="ortho")
    k = np.hypot(np.fft.fftfreq(12)[:, None], np.fft.rfftfreq(15))
    rings = [(k > 0) & (k < 0.21), (k > 0.21) & (k < 0.41)]
    found = band_powers(
        modes.amplitudes(torch.tensor(maps, device=device)), [r.sum() for r in rings]
    )
    for band, ring in enumerate(rings):
        some = spectra[..., ring]
        np.testing.assert_allclose(found[:, band].cpu(), (some @ some.conj().mT).real / ring.sum())
