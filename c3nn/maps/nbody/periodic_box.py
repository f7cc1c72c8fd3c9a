"""One periodic box, from white noise to its particles. Lengths are in Mpc/h."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import fft

from c3nn.maps.cosmology import Cosmology
from c3nn.maps.nbody import particle_mesh
from c3nn.maps.spectra import matter_power

LINEAR_K = np.geomspace(1e-4, 1e2, 2000)  # h/Mpc


@dataclass(frozen=True)
class Gravity:
    """Runs of `particles`³ in a `cosmology`, under forces from a `mesh`³."""

    cosmology: Cosmology
    particles: int
    mesh: int
    gpu: bool = False

    def linear_power(self) -> np.ndarray:
        """Today's, at `LINEAR_K`."""
        return matter_power(self.cosmology, 1, nonlinear=False)(0 * LINEAR_K, LINEAR_K)

    def white(self, rng: np.random.Generator) -> np.ndarray:
        return fft.rfftn(rng.standard_normal((self.particles,) * 3, np.float32), norm="ortho")

    def paired(self, run: int, rng: np.random.Generator) -> np.ndarray:
        """Fixed amplitudes, in pairs of opposite sign, scatter far less than random ones."""
        return np.sign(self.white(rng) * (-1) ** run)

    def run[Seen](
        self,
        side: float,
        white: np.ndarray,
        linear: np.ndarray,
        times: np.ndarray,
        snapshots: int,
        observe: Callable[[np.ndarray], Seen],
    ) -> list[Seen]:
        """`particle_mesh.evolve`, for a box of this `side` whose `linear` power shapes `white`."""
        axis = (2 * np.pi * fft.fftfreq(self.particles, side / self.particles)) ** 2
        k = np.sqrt(axis[:, None, None] + axis[:, None] + axis[: white.shape[2]])
        modes = (
            white * np.sqrt(np.interp(k, LINEAR_K, linear, left=0) / side**3) * self.particles**3
        )
        with particle_mesh.on_device(self.gpu):
            return particle_mesh.evolve(self.cosmology, modes, self.mesh, times, snapshots, observe)
