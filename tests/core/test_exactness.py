"""Float32 maps against a float64 reference, where Eq. 2 by itself returns rounding noise."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from references import pixel_by_pixel
from scipy.ndimage import gaussian_filter

import c3nn
from c3nn.core.filter import IsotropicFilter

FIELDS = {
    "white": lambda noise: noise,
    "smooth": lambda noise: gaussian_filter(noise, 2, axes=range(2, noise.ndim)),
    "peaked": lambda noise: np.exp(1.5 * noise) - np.exp(1.125),
    "raised": lambda noise: 1.1 + noise,  # nearly the largest mean that float32 is trusted with
    "offset": lambda noise: 1 + 1e-3 * noise,
}


def make_filter(channels, size, ring, seed, device, dimensions=2):
    """A broad random filter, or the centre plus `ring` times the first ring."""
    generator = torch.Generator().manual_seed(seed)
    isotropic = IsotropicFilter(channels, 1, size, dimensions, generator=generator)
    if ring is not None:
        isotropic.theta.data[:] = torch.tensor([1, ring, *[0] * (size // 2 - 1)])
    return isotropic().detach().to(device)


def worst_errors(maps, weights, order):
    """Of the moments and of their gradients, each as a fraction of its scatter between maps."""
    weights = weights.requires_grad_()
    found = c3nn.moments(maps, weights, order, mirrored=True)[:, 0].cpu()
    maps = maps.clone().requires_grad_()  # which takes the other way back
    again = c3nn.moments(maps, weights, order, mirrored=True)[:, 0].cpu()
    # A copy of the filter for each map gives the reference's Jacobian in one pass an order.
    copies = weights.detach().cpu().repeat_interleave(len(maps), dim=0).requires_grad_()
    exact = torch.cat(
        [pixel_by_pixel(m[None], w[None], order)[0] for m, w in zip(maps, copies, strict=True)]
    )
    gradient_errors = []
    for n in {0, order // 2, order - 1}:
        unit = exact[:, n].detach().std()  # or the maps' gradient would leave float32's range
        jacobian, by_maps = torch.autograd.grad(
            exact[:, n].sum() / unit, [copies, maps], retain_graph=True
        )
        for axis in range(2, maps.ndim):
            jacobian = (jacobian + jacobian.flip(axis)) / 2
        (forward,) = torch.autograd.grad(found[0, n] / unit, weights, retain_graph=True)
        backward, ours = torch.autograd.grad(again[0, n] / unit, [weights, maps], retain_graph=True)
        for each in (forward, backward):
            gradient_errors.append((each.cpu() - jacobian[0]).norm() / jacobian.std(dim=0).norm())
        gradient_errors.append(
            ((ours - by_maps)[0].double().norm() / by_maps[0].double().norm()).cpu()
        )
    return ((found - exact).abs() / exact.std(dim=0)).max().item(), max(gradient_errors).item()


@settings(max_examples=20)
@given(
    field=st.sampled_from(list(FIELDS)),
    ring=st.sampled_from([None, 1e-2, 1e-4]),
    channels=st.integers(1, 2),
    order=st.sampled_from([8, 6, 4, 2]),
    exponent=st.integers(-6, 12),
    seed=st.integers(0, 1000),
)
@pytest.mark.parametrize(("sides", "size"), [((24, 31), 7), ((16, 17, 18), 5)])
def test_exact_for_any_filter_field_and_unit(
    device, sides, size, field, ring, channels, order, exponent, seed
):
    noise = np.random.default_rng(seed).normal(size=(4, channels, *sides))
    maps = torch.tensor(FIELDS[field](noise) * 10.0**exponent, dtype=torch.float32, device=device)
    weights = make_filter(channels, size, ring, seed, device, len(sides))
    assert max(worst_errors(maps, weights, order)) < 1e-3


@pytest.mark.parametrize(("ring", "unit"), [(None, 1e-6), (1e-2, 1.0), (1e-4, 1e12)])
def test_exact_on_nbody_slabs(device, outside_data, ring, unit):
    slabs = np.load(outside_data / "nbody" / "slabs.npz")["sigma"][::12, None, :64, :64]
    slabs = unit * slabs.astype(float) / slabs.std(axis=(2, 3), keepdims=True)
    maps = torch.tensor(slabs, dtype=torch.float32, device=device)
    assert max(worst_errors(maps, make_filter(1, 9, ring, 0, device), 8)) < 1e-3


@pytest.mark.parametrize(
    ("sides", "size", "order"),
    [((1, 300), 9, 8), ((1, 300), 21, 10), ((2, 150), 21, 8), ((8, 8), 21, 10), ((16, 16), 21, 8)],
)
def test_exact_on_maps_narrower_than_the_filter(device, sides, size, order):
    maps = torch.randn(8, 1, *sides, generator=torch.Generator().manual_seed(0)).to(device)
    weights = make_filter(1, size, None, 0, device)
    exact = pixel_by_pixel(maps, weights, order)
    error = c3nn.moments(maps, weights, order).cpu() - exact
    assert (error.abs() < 1e-3 * exact.std(dim=0)).all()


def test_channels_may_differ_in_their_units(device):
    noise = np.random.default_rng(0).normal(size=(4, 2, 24, 24)) * [[[1e-6]], [[1e12]]]
    maps = torch.tensor(noise, dtype=torch.float32, device=device)
    assert max(worst_errors(maps, make_filter(2, 5, None, 0, device), 8)) < 1e-3


@given(
    turns=st.integers(0, 3),
    flip=st.booleans(),
    ring=st.sampled_from([None, 1e-2, 1e-4]),
    seed=st.integers(0, 1000),
)
def test_the_squares_symmetries_change_nothing(device, turns, flip, ring, seed):
    maps = torch.randn(8, 2, 21, 34, generator=torch.Generator().manual_seed(seed)).to(device)
    weights = make_filter(2, 9, ring, seed, device)
    turned = maps.rot90(turns, (2, 3)).flip([3] if flip else [])
    before, after = (c3nn.moments(each, weights, 8, mirrored=True) for each in (maps, turned))
    assert ((before - after).abs() < 1e-3 * before.std(dim=0)).all()
