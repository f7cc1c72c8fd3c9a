"""Map making against the libraries' defaults, side by side.

python benchmarks/maps.py [--nside 1024] [--repeats 3]
"""

import argparse
import os
import time
from collections.abc import Callable
from functools import partial

import gstools
import healpy as hp
import numpy as np

from c3nn.maps import harmonics, patches
from c3nn.maps.observing import Noise, Observation, observe_sky
from c3nn.sources import FlatGaussian

NOISE = Noise(ellipticity=0.255, density=1.476)
# The paper's six data sets, as (FWHM in arcminutes, shape noise).
OBSERVATIONS = [(10, None), (20, None), (30, None), (40, None), (10, NOISE), (10, NOISE)]


def seconds(job: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def report(what: str, ours: float, theirs: float) -> None:
    print(f"{what:<46}{ours:>10.4f} s{theirs:>10.3f} s{theirs / ours:>8.0f}x", flush=True)


def flat_fields(repeats: int) -> None:
    rng, axis = np.random.default_rng(0), np.arange(120.0)
    for length in (5, 20):
        draw = partial(FlatGaussian(length=length).draw, rng)
        ours = seconds(lambda draw=draw: [draw() for _ in range(200)], repeats) / 200
        field = gstools.SRF(gstools.Gaussian(dim=2, len_scale=length))
        # GSTools draws new modes only for a new seed.
        theirs = seconds(
            lambda field=field: field.structured((axis, axis), seed=rng.integers(2**31)), repeats
        )
        report(f"flat 120² field, length {length} (GSTools)", ours, theirs)


def with_healpy(sky: np.ndarray, fwhm: float, noise: Noise | None) -> np.ndarray:
    nside = hp.get_nside(sky)
    if noise:
        area = hp.nside2pixarea(nside, degrees=True) * 3600
        sigma = noise.ellipticity / np.sqrt(area * noise.density)
        sky = sky + np.random.default_rng(0).normal(0, sigma, len(sky))
    smoothed = hp.smoothing(sky, fwhm=np.radians(fwhm / 60))
    projectors = [
        hp.projector.GnomonicProj(rot=(lon, lat, 45), xsize=200, reso=6)
        for lon, lat in zip(*np.degrees(patches.centres()), strict=True)
    ]
    return np.array([p.projmap(smoothed, partial(hp.vec2pix, nside)) for p in projectors])


def with_c3nn(sky: np.ndarray, fwhm: float, noise: Noise | None) -> np.ndarray:
    return observe_sky(sky, Observation(name="benchmark", smoothing=fwhm, noise=noise), 0, 0)


def sky_to_patches(nside: int, repeats: int) -> None:
    spectrum = 1e-4 / (np.arange(2 * nside + 1) + 30.0) ** 2
    sky = harmonics.synthesise(harmonics.draw(spectrum, np.random.default_rng(0)), nside)

    def all_six() -> None:
        kept = harmonics.Harmonics(harmonics.analyse(sky, 2 * nside)[None], nside)
        for fwhm, noise in OBSERVATIONS:
            with_c3nn(kept, fwhm, noise)

    # healpy's transforms cost the same at every FWHM, so one run stands for each set of its kind.
    start = time.perf_counter()
    expected = with_healpy(sky, 10, None)
    clean = time.perf_counter() - start
    noisy = seconds(partial(with_healpy, sky, 10, NOISE), 1)
    ours = seconds(partial(with_c3nn, sky[None], 10, NOISE), repeats)
    report(f"nside {nside} to one noisy 10′ set (healpy)", ours, noisy)
    theirs = sum(noisy if noise else clean for _, noise in OBSERVATIONS)
    report(f"nside {nside} to the paper's six sets (healpy)", seconds(all_six, repeats), theirs)
    error = (with_c3nn(sky[None], 10, None)[:, 0] - expected).std() / expected.std()
    print(f"The noiseless 10′ patches differ from healpy's by {error:.1e} of their rms.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nside", type=int, default=1024)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print(f"OMP_NUM_THREADS={os.environ.get('OMP_NUM_THREADS', 'unset')}; {os.cpu_count()} cores")
    print(f"{'':<46}{'c3nn':>12}{'library':>12}")
    flat_fields(options.repeats)
    sky_to_patches(options.nside, options.repeats)
