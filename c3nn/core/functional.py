"""Moments and moment maps (Eqs. 1 to 3) of any maps under any weights."""

from functools import partial
from importlib import import_module
from math import prod
from typing import Any, Literal, get_args

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from c3nn.core import torch_loops
from c3nn.core.devices import compiles
from c3nn.core.engine import Engine
from c3nn.core.grid import make_grid
from c3nn.core.jacobian import linearised
from c3nn.core.plan import make_plan
from c3nn.core.precision import full_precision
from c3nn.core.pull_back import pull_back
from c3nn.errors import InputError
from c3nn.limits import check_fit, check_model

Padding = Literal["zero", "valid", "periodic"]


@full_precision()
def moments(
    maps: Tensor, weights: Tensor, order: int, padding: Padding = "zero", *, mirrored: bool = False
) -> Tensor:
    """The moments c¹ … c^order: the means over each map of `moment_maps` (Eq. 3).

    `maps` (D, K, H, W) and `weights` (A, K, F, F) give (D, A, order) as float64, cⁿ in the units
    of (weights × maps)ⁿ and differentiable in both. Boxes (D, K, Z, Y, X) take weights
    (A, K, F, F, F). `padding` is as in `moment_maps`. `mirrored` promises that the weights are even
    along every axis, however they vary: their gradient is then averaged over mirror images, which
    is faster.

    A NaN pixel is masked: it joins no tuple, and each moment is divided by the fraction of its
    tuples, weighted by |w|, that are left. Compact tuples survive more often than wide ones, so
    moments can be compared only under one mask.

    >>> maps = torch.tensor([[[[1.0, 2.0, 3.0]]]])
    >>> moments(maps, torch.ones(1, 1, 3, 3), order=3).mul(3).round().tolist()
    [[[14.0, 19.0, 6.0]]]
    """
    maps, weights = _checked(maps, weights, order, padding)
    profile = _profile(maps)
    if not np.isnan(profile).any():
        return _Problem(maps, weights, order, padding, profile, mirrored).moments()

    filled, kept = _unmasked(maps)
    tuples = moments(kept, weights.abs(), order, padding, mirrored=mirrored)
    return _correction(tuples) * moments(filled, weights, order, padding, mirrored=mirrored)


@torch.no_grad()
@full_precision()
def moments_and_slopes(
    maps: Tensor, weights: Tensor, basis: Tensor, order: int, padding: Padding = "zero"
) -> tuple[Tensor, Tensor]:
    """`moments`, and each map's ∂c[α,n] / ∂θ[α,k,r] as (D, A, order, K, rings).

    The weights are Σ_r θ[α,k,r] basis[r], mirrored and not negative; `basis` is (rings, F, …).
    """
    maps, weights = _checked(maps, weights, order, padding)
    profile = _profile(maps)
    if not np.isnan(profile).any():
        return _Problem(maps, weights, order, padding, profile, True).with_slopes(basis)

    (values, slopes), (tuples, tuple_slopes) = (
        moments_and_slopes(each, weights, basis, order, padding) for each in _unmasked(maps)
    )
    correction = _correction(tuples)
    growth = tuple_slopes / tuples.where(tuples > 0, 1)[..., None, None]
    slopes = slopes + values[..., None, None] * (growth[:1] - growth[1:])
    return correction * values, correction[..., None, None] * slopes


def _unmasked(maps: Tensor) -> tuple[Tensor, Tensor]:
    """The maps with 0 for NaN; and a map of ones, followed by those of the pixels that are kept."""
    masked = maps.isnan()
    masks = masked[:1] if (masked == masked[0]).all() else masked
    return maps.where(~masked, 0), torch.cat([torch.ones_like(masks[:1]), ~masks]).to(maps.dtype)


def _correction(tuples: Tensor) -> Tensor:
    """The weight of all tuples over that of the tuples which each mask leaves."""
    possible = tuples[1:] > 0
    return possible * tuples[:1] / tuples[1:].where(possible, 1)


@full_precision()
def moment_maps(maps: Tensor, weights: Tensor, order: int, padding: Padding = "zero") -> Tensor:
    """The moment maps C¹ … C^order (Eq. 1), (D, A, order, *sides) as float64.

    Cⁿ(x) is the sum, over every set of n distinct (channel k, filter pixel a), of the product of
    their `weights`[α,k,a] · `maps`[k,x+a]. A NaN pixel joins no set. `padding` makes a map "zero"
    or "periodic" beyond its edge; with "valid" the filter stays inside, and each side loses F − 1.

    >>> moment_maps(torch.ones(1, 1, 3, 3), torch.ones(1, 1, 3, 3), 2, "valid").flatten().round()
    tensor([ 9., 36.], dtype=torch.float64)
    """
    maps, weights = _checked(maps, weights, order, padding)
    maps = maps.where(~maps.isnan(), 0)
    return _Problem(maps, weights, order, padding, _profile(maps), False).moment_maps()


class _Problem:
    """One call's maps and weights, planned and in scaled units."""

    def __init__(
        self,
        maps: Tensor,
        weights: Tensor,
        order: int,
        padding: Padding,
        profile: np.ndarray,
        mirrored: bool,
    ) -> None:
        if np.isinf(profile).any():
            raise InputError("the maps hold values that are infinite, or beyond 1e30")
        size = weights.shape[2]
        margin = 0 if padding == "zero" else size // 2
        if padding == "periodic":
            for axis, side in enumerate(maps.shape[2:], start=2):
                around = torch.arange(-margin, side + margin, device=maps.device) % side
                maps = maps.index_select(axis, around)
        self.maps, self.order = maps, order
        sides = tuple(side - 2 * margin for side in maps.shape[2:])  # of the filter's centres
        self.plan = plan = make_plan(weights.numpy(force=True), profile, order, sides, maps.dtype)
        self.grid = make_grid(maps.shape[2:], size, margin, mirrored, plan.dtype, maps.device)
        self.scale = weights.new_tensor(plan.channel_units / plan.filter_units[:, None])
        self.weights = weights * self._over_pixels(self.scale)
        self.units = weights.new_tensor(plan.filter_units[:, None] ** np.arange(1, order + 1))

    def engine(self, planes: int, *, taped: bool = False) -> Engine:
        loops = torch_loops if taped else _loops(self.maps)
        weights = self.weights if taped else self.weights.detach()
        return Engine(weights, self.plan, self.grid, self.order, planes, loops)

    def moments(self) -> Tensor:
        way_back = None
        if torch.is_grad_enabled() and (self.maps.requires_grad or self.weights.requires_grad):
            way_back = "jacobian" if self._jacobian_pays() else "pull_back"
        return self._unscaled(_Moments.apply(self.maps, self.weights, self, way_back))

    def _jacobian_pays(self) -> bool:
        """It saves a second pass, which is worth it while it is smaller than half the maps."""
        numbers = len(self.weights) * self.order * prod(self.grid.lags)
        small = 2 * numbers < self.grid.inside.numel()
        return small and self.grid.mirrored and not self.maps.requires_grad

    def _over_pixels(self, values: Tensor) -> Tensor:
        return values[..., *[None] * (self.maps.ndim - 2)]

    def with_slopes(self, basis: Tensor) -> tuple[Tensor, Tensor]:
        engine = self.engine(self.order - 1)
        by_pixel = basis.flatten(1).to(self.weights).T / self.grid.pixels
        by_cell = engine.cells[0].flatten().cpu()  # on a GPU, index_add sums in no fixed order
        rings = torch.zeros(prod(self.grid.lags), len(basis), dtype=torch.float64)
        rings = rings.index_add_(0, by_cell, by_pixel.cpu()).to(by_pixel)

        def work(maps: Tensor) -> tuple[Tensor, Tensor]:
            values, jacobian = linearised(engine, maps)
            return values, jacobian.double().unflatten(3, (-1, len(rings))) @ rings

        tasks = self.maps.detach().split(engine.task)
        values, slopes = zip(*engine.loops.run(work, tasks), strict=True)
        units = self.units[..., None, None] * self.scale[:, None, :, None]
        return self._unscaled(torch.cat(values)), torch.cat(slopes) * units

    def _unscaled(self, scaled: Tensor) -> Tensor:
        noise = scaled.detach() * (scaled.abs() < scaled.new_tensor(self.plan.noise_floor))
        return (scaled - noise) * self.units

    def moment_maps(self) -> Tensor:
        taped = torch.is_grad_enabled() and (self.maps.requires_grad or self.weights.requires_grad)
        engine, units = self.engine(self.order, taped=taped), self._over_pixels(self.units)
        chunks = (self.maps if taped else self.maps.detach()).split(engine.chunk)
        return torch.cat(engine.loops.run(lambda chunk: engine.moment_maps(chunk) * units, chunks))


class _Moments(torch.autograd.Function):
    """Scaled moments. The `way_back` is a "jacobian" from the forward pass, "pull_back" or None."""

    @staticmethod
    def forward(
        ctx: Any, maps: Tensor, weights: Tensor, problem: _Problem, way_back: str | None
    ) -> Tensor:
        engine = problem.engine(problem.order - 1)
        ctx.cells, ctx.pixels, ctx.jacobians = engine.cells, problem.grid.pixels, ()
        if way_back == "jacobian":
            results = engine.loops.run(
                partial(linearised, engine), maps.detach().split(engine.task)
            )
            values, ctx.jacobians = zip(*results, strict=True)
            return torch.cat(values)
        ctx.problem, ctx.engine = problem, engine
        ctx.save_for_backward(maps, weights)
        return engine.moments(maps.detach(), keep=way_back == "pull_back")

    @staticmethod
    @full_precision()
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        wanted = ctx.needs_input_grad[:2]
        if torch.is_grad_enabled() and wanted[0]:  # for a second derivative, which needs a tape
            scaled = ctx.problem.moment_maps().flatten(3).mean(dim=3) / ctx.problem.units
            inputs = ctx.saved_tensors[: sum(wanted)]
            gradients = torch.autograd.grad(scaled, inputs, upstream, create_graph=True)
            return *gradients, *[None] * (4 - len(inputs))
        return _Moments._first_derivatives(ctx, upstream)

    @staticmethod
    @once_differentiable
    def _first_derivatives(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        def product(chunk: tuple[Tensor, Tensor]) -> Tensor:
            slope, jacobian = chunk
            return (slope[..., None, :] @ jacobian.double()).sum(dim=(0, 2))

        upstream, by_maps = upstream.detach(), None
        if ctx.jacobians:
            chunks = zip(upstream.split(len(ctx.jacobians[0])), ctx.jacobians, strict=True)
            by_cell = sum(_loops(upstream).run(product, chunks)) / ctx.pixels
        else:
            maps = ctx.saved_tensors[0].detach()
            by_maps, by_cell = pull_back(ctx.engine, maps, upstream, *ctx.needs_input_grad[:2])
        return by_maps, None if by_cell is None else by_cell[:, ctx.cells], None, None


def _loops(tensor: Tensor) -> Any:
    return import_module("c3nn.core.numba_loops") if compiles(tensor) else torch_loops


def _profile(maps: Tensor) -> np.ndarray:
    loops = _loops(maps)
    chunks = maps.detach().split(max(1, loops.WORKING_SET // maps[0].numel()))
    return torch.cat(loops.run(loops.profile, chunks)).numpy(force=True)


def _checked(maps: Tensor, weights: Tensor, order: int, padding: str) -> tuple[Tensor, Tensor]:
    """The maps as contiguous float32 or float64, and the weights as float64 beside them."""
    maps, weights = torch.as_tensor(maps), torch.as_tensor(weights)
    if maps.ndim not in (4, 5) or 0 in maps.shape or maps.is_complex():
        raise InputError(
            "maps must be real, of shape (maps, channels, height, width) or (boxes, channels, "
            f"depth, height, width) and not empty, but have shape {tuple(maps.shape)}"
        )
    if weights.shape[1:] != (maps.shape[1], *weights.shape[-1:] * (maps.ndim - 2)):
        raise InputError(
            f"for maps with {maps.shape[1]} channels, weights must have shape "
            f"(filters, {maps.shape[1]}{', size' * (maps.ndim - 2)}), not {tuple(weights.shape)}"
        )
    check_model(filters=len(weights), size=weights.shape[2], order=order, dimensions=maps.ndim - 2)
    if padding not in get_args(Padding):
        raise InputError(f"padding must be one of {get_args(Padding)}, not {padding!r}")
    check_fit(weights.shape[2], maps.shape[2:], padding)
    if not weights.isfinite().all():
        raise InputError("the weights must be finite")
    dtype = torch.float64 if maps.dtype == torch.float64 else torch.float32
    return maps.to(dtype).contiguous(), weights.to(maps.device, torch.float64)
