"""Gravity, by pmpp. It knows no length, so every box is run in units of its particles' spacing."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
import pmpp
from pmpp import cosmology as pmpp_cosmology
from pmpp.initial_conditions import lpt
from pmpp.nbody import Particles, nbody_init
from pmpp.nbody.integrator import drift, kick

from c3nn.errors import InputError
from c3nn.maps.cosmology import Cosmology
from c3nn.maps.nbody.lens_planes import START
from c3nn.maps.nbody.mesh import pull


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
    observe: Callable[[np.ndarray], Seen],
) -> list[Seen]:
    """What `observe` makes of the positions (particles, 3), in units of the box's side.

    `modes` is the real transform of today's linear δ on the particles' grid. The steps end at the
    scale factors `times`, and the last `snapshots` of them are observed.
    """
    with jax.enable_x64(True):  # for the growth factors; the particles stay single
        conf, universe = _universe(cosmology, len(modes), mesh)
        today = float(pmpp_cosmology.growth(1.0, universe, conf))
        particles = lpt(jnp.asarray(modes / today, jnp.complex64), universe, conf)
        on_cpu = all(device.platform == "cpu" for device in particles.disp.devices())
        positions, kicked, seen = _positions(particles), START, []
        for step, (before, after) in enumerate(pairwise([START, *map(float, times)])):
            if on_cpu:  # several times faster than pmpp's own force
                force = pull(np.asarray(positions), len(modes), mesh)
                force *= 1.5 * cosmology.omega_m
                particles = particles.replace(acc=jnp.asarray(force))
            else:
                particles = _with_force(before, particles, universe, conf)
            middle = (before + after) / 2
            particles = _leap(kicked, (before, middle, after), particles, universe, conf)
            positions, kicked = _positions(particles), middle
            if step >= len(times) - snapshots:
                seen.append(observe(np.asarray(positions)))
    return seen


_with_force = jax.jit(nbody_init)


@jax.jit
def _leap(
    kicked: float,
    step: tuple[float, float, float],
    particles: Particles,
    universe: object,
    conf: object,
) -> Particles:
    """Kick from where the velocities are to the middle of a step, and drift across it."""
    before, middle, after = step
    particles = kick(before, kicked, middle, particles, universe, conf)
    return drift(middle, before, after, particles, universe, conf)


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
