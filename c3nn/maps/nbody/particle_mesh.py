"""Gravity, by pmpp. It knows no length, so every box is run in units of its particles' spacing."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache, partial
from itertools import pairwise, product

import jax
import jax.numpy as jnp
import numpy as np
import pmpp
from pmpp import cosmology as pmpp_cosmology
from pmpp.initial_conditions import lpt
from pmpp.nbody import Particles, nbody_init, nbody_step

from c3nn.errors import InputError
from c3nn.maps.cosmology import Cosmology
from c3nn.maps.nbody.lens_planes import START


def on_device(gpu: bool) -> AbstractContextManager:
    """A block that runs on the CPU, or on a `gpu`, which must then be there."""
    # XLA has no setting for its threads but this, which it reads as it starts.
    if threads := os.environ.get("OMP_NUM_THREADS"):
        os.environ.setdefault("NPROC", threads)
    try:
        return jax.default_device(jax.devices("gpu" if gpu else "cpu")[0])
    except RuntimeError as error:
        raise InputError(
            f"JAX finds no GPU ({error}); install jax[cuda13]=={jax.__version__}, or leave out the "
            "source's `gpu`"
        ) from error


def evolve[Seen](
    cosmology: Cosmology,
    modes: np.ndarray,
    mesh: int,
    times: np.ndarray,
    snapshots: int,
    observe: Callable[[jax.Array], Seen],
) -> list[Seen]:
    """What `observe` makes of the positions (particles, 3), in units of the box's side.

    `modes` is the real transform of today's linear δ on the particles' grid. The steps end at the
    scale factors `times`, and the last `snapshots` of them are observed.
    """
    with jax.enable_x64(True):  # for the growth factors; the particles stay single
        conf, universe = _universe(cosmology, len(modes), mesh)
        today = float(pmpp_cosmology.growth(1.0, universe, conf))
        particles = lpt(jnp.asarray(modes / today, jnp.complex64), universe, conf)
        particles, seen = _start(START, particles, universe, conf), []
        for step, (before, after) in enumerate(pairwise([START, *map(float, times)])):
            particles = nbody_step(before, after, particles, universe, conf)
            if step >= len(times) - snapshots:
                seen.append(observe(_positions(particles)))
    return seen


def slab_contrasts(positions: jax.Array, slabs: int, side: int) -> np.ndarray:
    """δ in each of `slabs` along each axis, by cloud in cell: (3 slabs, side, side)."""
    counts = [_deposit(jnp.roll(positions, -axis, 1), (slabs, side, side), 1) for axis in range(3)]
    return np.concatenate(counts) * np.float32(slabs * side**2 / len(positions)) - 1


def box_contrast(positions: jax.Array, side: int) -> np.ndarray:
    """δ on a cube of this `side`, by cloud in cell."""
    return np.asarray(_deposit(positions, (side,) * 3, 0)) * (side**3 / len(positions)) - 1


_start = jax.jit(nbody_init)


@cache
def _configuration(particles: int, mesh: int) -> pmpp.Configuration:
    """One object for each size, since JAX compiles anew for every other."""
    return pmpp.Configuration(
        1.0, (particles,) * 3, mesh_shape=(mesh,) * 3, a_start=START, pallas_cic=False
    )


@cache
def _universe(own: Cosmology, particles: int, mesh: int) -> tuple[pmpp.Configuration, object]:
    """Only its expansion and growth are used: the spectrum is CAMB's, as in the other sources."""
    conf = _configuration(particles, mesh)
    universe = pmpp_cosmology.Cosmology(
        conf, 1.0, own.ns, own.omega_m, own.omega_b, own.h, w_0_=own.w0, w_a_=own.wa
    )
    return conf, pmpp_cosmology.boltzmann(universe, conf, transfer=False, varlin=False)


@jax.jit
def _positions(particles: Particles) -> jax.Array:
    return particles.pos(jnp.float32) / particles.conf.box_size[0]


@partial(jax.jit, static_argnums=(1, 2))
def _deposit(positions: jax.Array, shape: tuple[int, ...], sharp: int) -> jax.Array:
    """Counts on a periodic grid. Along the first `sharp` axes a particle is in one cell."""
    places = positions * jnp.array(shape, jnp.float32)
    cells, counts = jnp.floor(places).astype(jnp.int32), jnp.zeros(shape, jnp.float32)
    for corner in product(*[(0,)] * sharp, *[(0, 1)] * (3 - sharp)):
        near = cells + jnp.array(corner, jnp.int32)
        share = (1 - abs(places - near.astype(jnp.float32)))[:, sharp:].prod(axis=1)
        counts = counts.at[*(near % jnp.array(shape, jnp.int32)).T].add(share)
    return counts
