"""N-body patches against theory: their spectra, their response to cosmology, and their skewness."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import fft
from scipy.signal.windows import tukey

from c3nn.maps import born
from c3nn.maps.cosmology import Cosmology
from c3nn.maps.galaxies import GalaxyBin
from c3nn.maps.nbody.lens_planes import wavenumbers
from c3nn.maps.nbody.simulation import Simulation
from c3nn.maps.patches import ARCMIN
from c3nn.maps.redshifts import farthest_source
from c3nn.maps.spectra import shell_spectra
from c3nn.maps.unobserved import FlatFields

BANDS = np.geomspace(1 / 18, 5 / 9, 7)  # of the pixels' Nyquist ℓ: 100 to 1000 for pixels of 6′
SHELLS = 100  # of the Limber integral


class Spectra(NamedTuple):
    """Band powers of every pair of channels, (…, pairs, bands)."""

    ell: np.ndarray  # (bands,)
    pairs: list[str]
    measured: np.ndarray  # for each simulation
    theory: np.ndarray
    uncorrected: np.ndarray  # what the calibration runs would give with no correction


def measure_spectra(
    shards: Iterable[FlatFields],
    simulation: Simulation,
    prepared: Mapping[str, np.ndarray],
    z: np.ndarray,
    nz: np.ndarray,
) -> Spectra:
    """Of the `shards` that `simulation` made for sources with n(z), less galaxies' shot noise."""
    names = [
        *(str(n + 1) for n in range(len(nz))),
        *(f"g{n + 1}" for n in range(len(simulation.galaxies))),
    ]
    first, second = np.triu_indices(len(names))
    # Each channel's unit, and its shot noise in steradians.
    densities = np.array([sample.density for sample in simulation.galaxies]) / ARCMIN**2
    units = np.r_[np.ones(len(nz)), densities * simulation.pixel**2].astype(np.float32)
    shot = np.diag(np.r_[np.zeros(len(nz)), 1 / densities])[first, second, None]
    powers: dict[str, list[np.ndarray]] = {}
    for shard in shards:
        for number, group in shard.groups.items():
            kappa = shard.read(number) / units[:, None, None]
            ell, bands, taper = _geometry(kappa.shape[-1], simulation.pixel)
            modes = fft.rfft2((kappa - kappa.mean(axis=(1, 2), keepdims=True)) * taper)
            cross = (modes[first] * modes[second].conj()).real.reshape(len(first), -1)
            powers.setdefault(group, []).append(cross @ bands.astype(np.float32))
    measured = np.array([np.mean(each, axis=0) for each in powers.values()])
    theory = limber_spectra(simulation.cosmology, z, nz, int(ell.max()) + 1, simulation.galaxies)[
        ..., ell.round().astype(int)
    ]
    raw = simulation.expected_spectra(prepared, "raw", ell)
    pairs = [f"{names[j]}×{names[k]}" for j, k in zip(first, second, strict=True)]
    expected = (each[first, second] @ bands for each in (theory, raw))
    return Spectra(
        ell @ bands, pairs, measured * simulation.pixel**2 / (taper**2).sum() - shot, *expected
    )


def limber_spectra(
    cosmology: Cosmology,
    z: np.ndarray,
    nz: np.ndarray,
    lmax: int,
    galaxies: Iterable[GalaxyBin] = (),
) -> np.ndarray:
    """C_ℓ (K, K, ℓ) with HMcode, from shells that owe nothing to the boxes' planes."""
    edges = np.expm1(np.linspace(0, np.log1p(farthest_source(z, nz)), SHELLS + 1))
    weights = born.shell_weights(born.background(cosmology), edges[:-1], edges[1:], z, nz)
    weights = np.vstack([weights, *(each.weights(edges[:-1], edges[1:]) for each in galaxies)])
    return np.einsum("jb,kb,bl->jkl", weights, weights, shell_spectra(cosmology, edges, lmax))


def validation_table(spectra: Spectra, skewness: np.ndarray, base: Spectra | None) -> pd.DataFrame:
    """Each `check`'s `ratio` to theory, with its standard `error` over the simulations.

    "response" is the ratio of spectra to those of `base`, which has the same white noise.
    """

    def rows(check: str, ratio: np.ndarray, scatter: np.ndarray | None = None) -> pd.DataFrame:
        index = pd.MultiIndex.from_product(
            [spectra.pairs, spectra.ell], names=["channels", "scale"]
        )
        error = (
            np.nan
            if scatter is None
            else pd.DataFrame(scatter.reshape(len(scatter), -1)).sem().to_numpy()
        )
        return index.to_frame(index=False).assign(check=check, ratio=ratio.ravel(), error=error)

    own = spectra.measured / spectra.theory
    tables = [rows("spectrum", own.mean(axis=0), own)]
    tables.append(rows("uncorrected", spectra.uncorrected / spectra.theory))
    if base:
        other = base.measured / base.theory
        tables.append(
            rows(
                "response",
                own.mean(axis=0) / other.mean(axis=0),
                (own - other) / other.mean(axis=0),
            )
        )
    radii, measured, theory = skewness
    tables.append(pd.DataFrame({"check": "skewness", "scale": radii, "ratio": measured / theory}))
    return pd.concat(tables)[["check", "channels", "scale", "ratio", "error"]]


@cache
def _geometry(side: int, pixel: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each mode's ℓ, the weights (modes, bands) that average them, and the patch's taper."""
    shares = 2 * wavenumbers(side).ravel() / side
    member = np.digitize(shares, BANDS)[:, None] == np.arange(1, len(BANDS))
    member = member[:, member.any(axis=0)]
    taper = np.outer(*[tukey(side, 0.2)] * 2).astype(np.float32)
    return shares * np.pi / pixel, member / member.sum(axis=0), taper
