from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from references import over_tuples, pixel_by_pixel
from torch.nn.functional import conv2d

import c3nn
from c3nn.core.filter import ring_basis
from c3nn.core.functional import _Problem, moments_and_slopes
from c3nn.core.grid import fast_length
from c3nn.core.recursion import recursion
from c3nn.core.threads import side_by_side
from c3nn.errors import InputError

PADDINGS = ["zero", "valid", "periodic"]


def normal(*shape, seed=0, device="cpu"):
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(shape, generator=generator, dtype=torch.float64).to(device)


@pytest.mark.parametrize("padding", PADDINGS)
@pytest.mark.parametrize(("shape", "order"), [((2, 5, 8), 4), ((1, 3, 5, 4), 3)])
def test_moments_are_sums_over_tuples(device, padding, shape, order):
    maps = normal(2, *shape, device=device)
    weights = normal(3, shape[0], *[3] * len(shape[1:]), seed=1, device=device)
    expected = over_tuples(maps, weights, order, padding)
    torch.testing.assert_close(c3nn.moment_maps(maps, weights, order, padding).cpu(), expected)
    found = c3nn.moments(maps, weights, order, padding).cpu()
    torch.testing.assert_close(found, expected.flatten(3).mean(3))


SIDES = st.tuples(*[st.integers(1, 24)] * 2) | st.tuples(*[st.integers(1, 9)] * 3)


@given(
    sides=SIDES,
    channels=st.integers(1, 3),
    half=st.integers(0, 4),
    order=st.integers(1, 8),
    seed=st.integers(0, 1000),
)
def test_any_shape_matches_the_reference(device, sides, channels, half, order, seed):
    maps, size = normal(3, channels, *sides, seed=seed, device=device), 2 * half + 1
    size = size if len(sides) == 2 else min(size, 5)
    weights = normal(2, channels, *[size] * len(sides), seed=seed + 1, device=device)
    expected = pixel_by_pixel(maps, weights, order)
    found = c3nn.moments(maps, weights, order).cpu()
    torch.testing.assert_close(found, expected, rtol=1e-7, atol=1e-7)
    assert (found[expected == 0] == 0).all()


@given(
    sides=SIDES,
    padding=st.sampled_from(PADDINGS),
    order=st.integers(1, 6),
    sharpness=st.sampled_from([1, 4, 12]),  # makes some weights taps, or all
    mirrored=st.booleans(),
    wanted=st.sampled_from([[0], [1], [0, 1]]),
    jacobian=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_every_way_back_matches_the_reference(
    device, sides, padding, order, sharpness, mirrored, wanted, jacobian, seed
):
    size = 9 - 2 * len(sides)
    maps = normal(3, 2, *(side + size * (padding != "zero") for side in sides), seed=seed)
    weights = normal(2, 2, *[size] * len(sides), seed=seed + 1)
    weights = (even(weights) if mirrored else weights) ** sharpness
    inputs = [each.to(device).requires_grad_(n in wanted) for n, each in enumerate((maps, weights))]
    upstream = normal(3, 2, order, seed=seed + 2) * torch.tensor([[1], [1e-3]])
    with patch.object(
        _Problem, "_jacobian_pays", lambda _: jacobian and mirrored and wanted == [1]
    ):
        ours = c3nn.moments(*inputs, order, padding, mirrored=mirrored).cpu()
    found, expected = (
        torch.autograd.grad(moments, [inputs[n] for n in wanted], upstream)
        for moments in (ours, pixel_by_pixel(*inputs, order, padding))
    )
    for n, own, exact in zip(wanted, found, expected, strict=True):
        exact = even(exact) if n and mirrored else exact
        error, size = (each.flatten(1).norm(dim=1) for each in (own - exact, exact))
        assert (error <= 1e-7 * size).all()


def even(weights):
    for axis in range(2, weights.ndim):
        weights = (weights + weights.flip(axis)) / 2
    return weights


@pytest.mark.parametrize("padding", PADDINGS)
@pytest.mark.parametrize(("sides", "size"), [((6, 7), 5), ((4, 3, 5), 3)])
def test_gradients_match_finite_differences(device, padding, sides, size):
    maps = normal(2, 2, *sides, device=device).requires_grad_()
    weights = normal(2, 2, *[size] * len(sides), seed=1, device=device).requires_grad_()
    for function in (c3nn.moments, c3nn.moment_maps):
        for check in (torch.autograd.gradcheck, torch.autograd.gradgradcheck):
            assert check(
                lambda m, w, f=function: f(m, w, 3, padding), (maps, weights), fast_mode=True
            )


def test_weights_of_zero_have_their_gradient(device):
    maps = normal(2, 1, 12, 12, device=device)
    weights = torch.zeros(1, 1, 7, 7, dtype=torch.float64, device=device)
    weights[0, 0, 3, 2:4] = 1
    weights.requires_grad_()
    found, expected = (
        torch.autograd.grad(method(maps, weights, 4).sum(), weights)
        for method in (c3nn.moments, pixel_by_pixel)
    )
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize("pixels", [0, 1, 3])
def test_a_moment_with_too_few_weights_is_zero(device, pixels):
    weights = torch.zeros(1, 1, 9, 9, device=device)
    weights[0, 0, 4, :pixels] = 0.37
    found = c3nn.moments(normal(4, 1, 30, 30, device=device).float(), weights, 8)
    assert (found[..., pixels:] == 0).all()
    assert (found[..., :pixels] != 0).all()


def test_a_moment_with_too_few_lit_pixels_is_zero(device):
    maps = torch.zeros(2, 1, 40, 40, device=device)
    maps[0, 0, 20, 18:21] = torch.tensor([1.3, -0.4, 7.0])
    found = c3nn.moments(maps, normal(1, 1, 11, 11, device=device).abs(), 6)
    assert (found[0, :, :3] != 0).all()
    assert (found[0, :, 3:] == 0).all()
    assert (found[1] == 0).all()


def test_the_number_of_threads_changes_no_bit():
    maps, model = normal(150, 2, 40, 40).float(), c3nn.C3NN(2, size=9)
    threads, results = torch.get_num_threads(), []
    for count in (1, 3):
        torch.set_num_threads(count)
        logits = model(maps)
        results.append((logits, *torch.autograd.grad(logits[:7].sum(), model.filter.theta)))
    torch.set_num_threads(threads)
    torch.testing.assert_close(*results, rtol=0, atol=0)


def test_the_workers_are_serial_and_leave_other_threads_as_they_were():
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    both = Barrier(2, timeout=60)
    try:
        assert side_by_side(lambda _: (both.wait(), torch.get_num_threads())[1], "ab") == [1, 1]
        with ThreadPoolExecutor() as pool:
            assert pool.submit(torch.get_num_threads).result() == torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(threads)


def test_the_recursion_is_eq_1():
    maps, weights = normal(2, 2, 5, 8), normal(3, 2, 3, 3, seed=1)
    power_sums = torch.stack([conv2d(maps**j, weights**j, padding=1) for j in range(1, 5)])
    found = recursion(power_sums, 4)[1:].movedim(0, 2)
    torch.testing.assert_close(found, over_tuples(maps, weights, 4))


def test_fast_lengths_are_the_next_multiples_of_four_with_small_factors():
    fast = {4 * 2**a * 3**b * 5**c * 7**d for a, b, c, d in np.ndindex(9, 6, 4, 3)}
    for length in range(1, 1000):
        assert fast_length(length) == min(each for each in fast if each >= length)


@pytest.mark.parametrize("shape", [(2, 6, 6), (1, 4, 5, 4)])
def test_masked_pixels_join_no_tuple(device, shape):
    maps = normal(2, *shape, device=device)
    weights = normal(1, shape[0], *[3] * len(shape[1:]), device=device).abs()
    holes = normal(2, *shape, seed=2, device=device) > 0.8
    kept, every, left = (
        over_tuples(each, weights, 3).flatten(3).mean(3)
        for each in (maps * ~holes, maps**0, ~holes)
    )
    found = c3nn.moments(maps.masked_fill(holes, torch.nan), weights, 3)
    torch.testing.assert_close(found.cpu(), kept * every / left)


def test_scattered_holes_do_not_bias_the_moments():
    maps = torch.nn.functional.avg_pool2d(normal(200, 1, 44, 44), 5, stride=1).mul(1.5).exp()
    masked = maps.masked_fill(normal(*maps.shape, seed=1) > 0.5, torch.nan)
    weights = torch.ones(1, 1, 7, 7)
    ratio = c3nn.moments(masked, weights, 4).mean(0) / c3nn.moments(maps, weights, 4).mean(0)
    np.testing.assert_allclose(ratio, 1, atol=0.01)


@pytest.mark.parametrize(
    ("maps", "weights", "order", "padding", "message"),
    [
        ((4, 8, 8), (1, 1, 3, 3), 2, "zero", r"shape \(maps, channels, height, width\)"),
        ((1, 2, 8, 8), (1, 1, 3, 3), 2, "zero", "maps with 2 channels"),
        ((1, 1, 8, 8, 8), (1, 1, 3, 3), 2, "zero", r"\(filters, 1, size, size, size\)"),
        ((1, 1, 8, 8, 8), (1, 1, 33, 33, 33), 2, "zero", "size must be at most 31"),
        ((1, 1, 8, 8), (1, 1, 4, 4), 2, "zero", "size must be odd"),
        ((1, 1, 8, 8), (1, 1, 3, 3), 11, "zero", "order must be from 1 to 10"),
        ((1, 1, 8, 8), (1, 1, 3, 3), 2, "same", "padding must be one of"),
        ((1, 1, 8, 8), (1, 1, 9, 9), 2, "valid", "must fit in the maps"),
    ],
)
def test_bad_shapes_are_named(maps, weights, order, padding, message):
    with pytest.raises(InputError, match=message):
        c3nn.moments(torch.ones(maps), torch.ones(weights), order, padding)


def test_infinite_maps_are_refused():
    with pytest.raises(InputError, match="infinite"):
        c3nn.moments(torch.full((1, 1, 4, 4), torch.inf), torch.ones(1, 1, 3, 3), 2)


@pytest.mark.parametrize("padding", PADDINGS)
@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("sides", [(11, 14), (6, 9, 7)])
def test_each_maps_slopes_are_finite_differences(device, padding, masked, sides):
    maps = normal(3, 2, *sides, device=device)
    maps[:, 0], maps[:, 1] = 1e-3 * maps[:, 0], 10 * maps[:, 1]
    maps[(normal(*maps.shape, seed=1, device=device) > 1) & masked] = torch.nan
    basis = torch.tensor(ring_basis(5, len(sides)), device=device)
    theta = normal(2, 2, 3, seed=2, device=device).abs()

    def weights(theta):
        return even(torch.tensordot(theta, basis, 1))

    values, slopes = moments_and_slopes(maps, weights(theta), basis, 4, padding)
    torch.testing.assert_close(values, c3nn.moments(maps, weights(theta), 4, padding))
    for k, r in np.ndindex(2, 3):
        step = torch.zeros_like(theta)
        step[:, k, r] = 1e-5
        above, below = (c3nn.moments(maps, weights(theta + s), 4, padding) for s in (step, -step))
        torch.testing.assert_close(slopes[..., k, r], (above - below) / 2e-5, rtol=1e-4, atol=1e-6)
