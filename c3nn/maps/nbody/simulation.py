"""A simulation's boxes, from white noise to patches of convergence.

A particle mesh lacks power near its cells' size. Each plane is therefore multiplied by
√(P_HMcode / P_expected), where P_expected is that of separate calibration runs.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import fft

from c3nn.maps import born
from c3nn.maps.galaxies import GalaxyBin
from c3nn.maps.nbody import lens_planes
from c3nn.maps.nbody.lens_planes import SLABS, Box, cloud_window, redshift, wavenumbers
from c3nn.maps.nbody.mesh import box_contrast, slab_contrasts
from c3nn.maps.nbody.periodic_box import LINEAR_K, Gravity
from c3nn.maps.nbody.skewness import RADII, box_skewness, perturbative_skewness
from c3nn.maps.spectra import matter_power

FINER = 4  # a slab's cells along a side, for each particle
OFFSETS = 4  # at which a calibration cuts its slabs, or their long waves would scatter by 2%
BAND_WIDTH, BAND_FLOOR = 0.12, 16  # bands are 12% wide, and at least two wavenumbers

type Prepared = Mapping[str, np.ndarray]


@dataclass(frozen=True, kw_only=True)
class Simulation(Gravity):
    """Runs of `boxes`, seen in pixels that are `pixel` radians wide.

    The channels are the convergence's bins, and then δ_g of each sample of `galaxies`.
    """

    boxes: list[Box]
    pixel: float
    galaxies: tuple[GalaxyBin, ...] = ()

    def prepare(
        self, z: np.ndarray, nz: np.ndarray, runs: int, rng: Callable[..., np.random.Generator]
    ) -> dict[str, np.ndarray]:
        """For sources with n(z), and from so many calibration `runs`, seeded by `rng`(pair, box).

        For box b: each plane's Born `weights_b` (K, planes), and at whole wavenumbers its expected
        power before and after the correction, `raw_b` and `power_b` (planes, wavenumbers).
        `spectra` (K, K, ℓ) are those of κ.
        """
        universe, today = born.background(self.cosmology), self.linear_power()
        power = matter_power(self.cosmology, max(z[-1], 3))
        prepared = {"linear": today}
        for number, box in enumerate(self.boxes):
            near, far = (
                redshift(self.cosmology, box.distances + s * box.thickness) for s in (-0.5, 0.5)
            )
            weights = born.shell_weights(universe, near, far, z, nz)
            if not (lit := weights.any(axis=0)).any():
                break
            weights = np.vstack([weights, *(each.weights(near, far) for each in self.galaxies)])
            whites = (self.paired(run, rng(run // 2, number)) for run in range(runs))
            found = [self._calibration(box, white, today) for white in whites]
            measured, skewness = (np.mean(each, axis=0) for each in zip(*found, strict=True))

            k = 2 * np.pi / box.side * np.arange(FINER * self.particles // 2 + 1).clip(min=1)
            ages = redshift(self.cosmology, box.snapshot_distances).clip(max=max(z[-1], 3))
            raw = [
                _banded(each, power(age + 0 * k, k))
                for each, age in zip(measured, ages, strict=True)
            ]
            planes = redshift(self.cosmology, box.distances[lit]).clip(max=z[-1])
            prepared |= {
                f"weights_{number}": weights[:, lit],
                f"raw_{number}": np.array(raw)[box.snapshots[lit]],
                f"power_{number}": np.array([power(each + 0 * k, k) for each in planes]),
                "skewness": np.array([RADII, skewness, perturbative_skewness(LINEAR_K, today)]),
            }
        ell = np.arange(np.pi / self.pixel)
        return prepared | {"spectra": self.expected_spectra(prepared, "power", ell)}

    def patches(
        self, prepared: Prepared, count: int, side: int, rng: Callable[..., np.random.Generator]
    ) -> np.ndarray:
        """κ (count, K, side, side). `rng`(0, box) draws the matter, and (1, box) the views."""
        kappa = np.zeros((count, len(prepared["weights_0"]), side, side), np.float32)
        cells = FINER * self.particles
        # Once for the particles' clouds, and once for the interpolation to the pixels.
        modes, sharpening = wavenumbers(cells), cloud_window(cells) ** -2
        for number, box in enumerate(self.boxes):
            if f"weights_{number}" not in prepared:
                break
            spectra = self._run(box, self.white(rng(0, number)), prepared["linear"], self._slabs)
            draws = rng(1, number).random((count, len(box.distances), 4))
            gains = np.sqrt(prepared[f"power_{number}"] / prepared[f"raw_{number}"])
            for plane, weights in enumerate(prepared[f"weights_{number}"].T.astype(np.float32)):
                pixel = self.pixel * box.distances[plane] / box.side
                gain = np.interp(modes, np.arange(gains.shape[1]), gains[plane], right=0)
                gain *= sharpening * (modes <= 0.5 / pixel)  # shorter waves would alias
                slabs = fft.irfft2(spectra[box.snapshots[plane]] * gain.astype(np.float32))
                lens_planes.add_plane(kappa, weights, slabs, pixel * cells, draws[:, plane].copy())
        return kappa

    def expected_spectra(self, prepared: Prepared, kind: str, ell: np.ndarray) -> np.ndarray:
        """C_ℓ (K, K, ℓ) of the patches, from the "raw" or the corrected "power"."""
        total = np.zeros(1)
        for number, box in enumerate(self.boxes):
            if (weights := prepared.get(f"weights_{number}")) is not None:
                table, distances = prepared[f"{kind}_{number}"], box.distances[: weights.shape[1]]
                modes = ell * box.side / (2 * np.pi * distances[:, None])
                power = [
                    np.interp(m, np.arange(len(p)), p, right=0)
                    for m, p in zip(modes, table, strict=True)
                ]
                there = modes > np.pi**-0.5  # within lies the area of the mean, which is removed
                planes = there * power / (box.thickness * distances[:, None] ** 2)
                total = total + np.einsum("jp,kp,pl->jkl", weights, weights, planes)
        return total

    def _run[Seen](
        self, box: Box, white: np.ndarray, linear: np.ndarray, observe: Callable[[np.ndarray], Seen]
    ) -> list[Seen]:
        times, snapshots = box.times(self.cosmology), len(box.snapshot_distances)
        return self.run(box.side, white, linear, times, snapshots, observe)

    def _slabs(self, positions: np.ndarray, count: int = SLABS) -> np.ndarray:
        """The slabs' transforms. A slab's mean is not seen, as a sky's is not."""
        spectra = fft.rfft2(slab_contrasts(positions, count, FINER * self.particles))
        spectra[:, 0, 0] = 0
        return spectra

    def _calibration(self, box: Box, white: np.ndarray, linear: np.ndarray) -> list[np.ndarray]:
        """Each snapshot's P(k) as Limber would infer it from slabs, and the last one's skewness."""
        cells = FINER * self.particles
        unit = box.side**2 * box.thickness / cells**4 / cloud_window(cells) ** 2

        def observe(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            thin = self._slabs(positions, OFFSETS * SLABS)
            thin = thin.reshape(3, -1, *thin.shape[1:])
            slabs = sum(np.roll(thin, offset, axis=1) for offset in range(OFFSETS)) / OFFSETS
            return unit * np.mean(abs(slabs) ** 2, axis=(0, 1)), positions

        powers, positions = zip(*self._run(box, white, linear, observe), strict=True)
        contrast = box_contrast(positions[-1], self.particles)
        return [np.array(powers), box_skewness(contrast, box.side)]


def _banded(measured: np.ndarray, theory: np.ndarray) -> np.ndarray:
    """`theory`, at whole wavenumbers, times the `measured` modes' ratio to it in bands."""
    whole, modes = np.arange(len(theory)), wavenumbers(len(measured))
    used = (modes > 0) & (modes <= whole[-1])
    modes, ratios = modes[used], measured[used] / np.interp(modes[used], whole, theory)
    _, band = np.unique(np.log(modes + BAND_FLOOR) // BAND_WIDTH, return_inverse=True)
    x, y = (np.bincount(band, each) / np.bincount(band) for each in (modes, ratios))
    return theory * np.exp(np.interp(whole, x, np.log(y)))
