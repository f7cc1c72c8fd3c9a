import numpy as np
import pytest
import torch

import c3nn
from c3nn.core.filter import ring_basis
from c3nn.core.model import joint_moments


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


@pytest.mark.parametrize("size", [5, 11, 31])
def test_the_basis_is_escnns(outside_data, size):
    expected = np.load(outside_data / "escnn" / f"basis_{size}.npy")
    np.testing.assert_allclose(ring_basis(size), expected, atol=2e-7)


def test_the_filter_is_isotropic_and_not_negative():
    weights = c3nn.C3NN(2, filters=3, size=11).filter()
    assert (weights >= 0).all()
    torch.testing.assert_close(weights, weights.rot90(1, (2, 3)))
    torch.testing.assert_close(weights[..., 5 + 3, 5 + 4], weights[..., 5, 5 + 5])


@pytest.mark.parametrize("padding", ["zero", "valid", "periodic"])
def test_the_models_gradient_matches_finite_differences(device, padding):
    network = c3nn.C3NN(2, 2, size=7, order=4, padding=padding, generator=seeded())
    network = network.double().to(device)
    maps = torch.randn(6, 2, 15, 18, generator=seeded(1)).double().to(device)

    def logits(theta):
        return torch.func.functional_call(network, {"filter.theta": theta}, maps)

    assert torch.autograd.gradcheck(logits, network.filter.theta, fast_mode=True)


@pytest.mark.parametrize("unit", [1e-6, 3.7, 1e12])
def test_the_maps_units_change_no_logit(device, unit):
    maps = torch.randn(32, 1, 20, 20, generator=seeded()).to(device)
    results = []
    for scaled in (maps, maps * unit):
        network = c3nn.C3NN(1, size=7, order=8, generator=seeded()).to(device)
        results.append((network(scaled), network.eval()(scaled[:3])))
    torch.testing.assert_close(*results, rtol=0, atol=1e-3)


def test_a_constant_moment_carries_nothing():
    network = c3nn.C3NN(1, size=1, order=3, generator=seeded())
    maps = torch.randn(5, 1, 9, 9, generator=seeded())
    features = network.norm(network.moments(maps).flatten(1))
    assert (features[:, 1:] == 0).all()
    assert features[:, 0].std(correction=0).item() == pytest.approx(1)
    network(maps)[0].backward()
    assert network.filter.theta.grad.isfinite().all()


def test_training_follows_inference_mode():
    network, maps = c3nn.C3NN(1, size=5), torch.randn(4, 1, 13, 17, generator=seeded())
    with torch.inference_mode():
        expected = network(maps)
    logits = network(maps.requires_grad_())
    logits[0].backward()
    torch.testing.assert_close(logits, expected, rtol=0, atol=1e-3)


@pytest.mark.parametrize("padding", ["zero", "valid", "periodic"])
def test_joint_moments_are_each_models_own(padding):
    maps = torch.randn(3, 2, 14, 17, generator=torch.Generator().manual_seed(0)).double()
    shapes = [(2, 3, 3), (40, 7, 2), (1, 5, 3), (30, 7, 2)]
    models = [c3nn.C3NN(2, *shape, padding=padding) for shape in shapes]
    alone = torch.cat([model.moments(maps).flatten(1) for model in models], dim=1)
    torch.testing.assert_close(joint_moments(models, maps), alone)
