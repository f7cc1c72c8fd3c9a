"""The cheapest way to evaluate Eq. 2 that keeps its rounding error far below the signal.

Eq. 2 builds the sum over distinct pixels by subtracting powers, and loses every digit when a few
products w·S dwarf the rest: for a concentrated filter, or at a tall peak. There are two cures.
The largest weights can become *taps*, which stay out of Eq. 2 and are folded in one at a time by
Cⁿ += v·Cⁿ⁻¹, which subtracts nothing. And the work can be done in float64. The plan estimates
the error of each mixture and takes the cheapest that is accurate enough. With every weight a tap
there is nothing to cancel, so one always is.
"""

from dataclasses import dataclass

import numpy as np
import torch

# The error allowed, as a fraction of the scatter that white noise would give a moment, by the
# dtypes of the maps and of the work.
TOLERANCE = {
    (torch.float32, torch.float32): 3e-4,
    (torch.float32, torch.float64): 1e-6,
    (torch.float64, torch.float64): 1e-10,
}
# Float32 is only for maps that scatter about as white noise does. A larger mean leaves less of
# their mean square to vary: this leaves 0.4, which the tolerance's margin below 1e-3 covers.
MOST_POWER_IN_MEAN = 0.6
# A narrower map fills too little of a filter: at 8 × 8, float32 errs by 0.2 scatters at order 10.
SHORTEST_SIDE = 16
# The exponents j of the means of |S|ʲ that `profile` measures; the mean of S follows them.
EXPONENTS = np.array([1, 2, 4, 10])


@dataclass(frozen=True)
class Plan:
    """How to compute, in units where the maps and the highest moment are of order 1."""

    dtype: torch.dtype
    is_tap: np.ndarray  # (A, K, F, …)
    channel_units: np.ndarray  # (K,) the maps are divided by these
    filter_units: np.ndarray  # (A,) weights × channel units are divided by these
    noise_floor: np.ndarray  # (D, A, N) a scaled moment below this is rounding noise


def make_plan(
    weights: np.ndarray, profile: np.ndarray, order: int, sides: tuple[int, ...], dtype: torch.dtype
) -> Plan:
    """Plan for `weights` (A, K, F, …) on maps of `dtype` with `profile` (D, K, 5) and `sides`."""
    filters, channels = weights.shape[:2]
    amplitude = profile[..., 0] * np.sqrt(np.pi / 2)  # the rms, were there no peaks
    typical = amplitude.mean(axis=0)
    channel_units = _power_of_two(typical)
    strength = (abs(weights).reshape(filters, channels, -1) * typical[:, None]).reshape(filters, -1)
    filter_units = _filter_units(strength, order)
    strength = strength / filter_units[:, None]
    ranked = np.sort(strength)[:, ::-1]

    tails = _tails(profile, amplitude, order)
    signal = np.sqrt(_elementary(ranked**2, order))
    relative = amplitude / np.where(typical > 0, typical, 1)
    single_will_do = (
        dtype == torch.float32
        and ranked.max() < 1e6  # these three keep the numbers in float32's range
        and tails[-1] < 1e20
        and relative.min(initial=1, where=relative > 0) > 1e-2
        and (profile[..., -1] ** 2 <= MOST_POWER_IN_MEAN * profile[..., 1]).all()
        and min(sides) >= SHORTEST_SIDE
    )

    total = ranked.shape[1]
    # Whole rings or shells of an isotropic filter come first; then the counts double.
    whole = (9, 13, 21) if len(sides) == 2 else (7, 19, 27)
    counts = np.unique(np.minimum([*range(6), *whole, *2 ** np.arange(5, 13), total], total))
    gross = _gross(ranked, counts, tails, signal)
    options = [
        (_cost(count, total, filters, channels, order) * kind.itemsize, index, kind, error)
        for kind in ([torch.float32, torch.float64] if single_will_do else [torch.float64])
        for index, count in enumerate(counts)
        for error in [gross[index] * torch.finfo(kind).eps / 2]
        if (error <= TOLERANCE[dtype, kind] * signal[:, 1:] / np.sqrt(np.prod(sides))).all()
    ]
    _, index, kind, error = min(options, key=lambda option: option[0])

    count = counts[index]
    if count in (0, total):
        is_tap = np.full(strength.shape, count == total)
    else:  # ties go together, which keeps a mirrored filter mirrored
        is_tap = (strength >= ranked[:, count - 1, None]) & (strength > 0)
    # Only sparse maps make a moment vanish without the filter doing so, and they get float64.
    floor = 100 * error * (kind == torch.float64)  # with room, since the error is an estimate
    floor = floor * relative.max(axis=1)[:, None, None] ** np.arange(1, order + 1)
    return Plan(kind, is_tap.reshape(weights.shape), channel_units, filter_units, floor)


def _elementary(values: np.ndarray, order: int) -> np.ndarray:
    """The elementary symmetric polynomials e_0 … e_order of each row, with no subtraction."""
    sums = np.ones((len(values), order + 1))
    earlier = np.ones_like(values)  # e_{n−1} of the values before each one
    for n in range(1, order + 1):
        running = np.cumsum(values * earlier, axis=1)
        sums[:, n] = running[:, -1]
        earlier[:, 0], earlier[:, 1:] = 0, running[:, :-1]
    return sums


def _power_of_two(values: np.ndarray) -> np.ndarray:
    """Within a factor 2 of `values` (1 for 0), so that dividing by it rounds nothing."""
    return np.ldexp(1.0, np.frexp(values)[1])


def _filter_units(strength: np.ndarray, order: int) -> np.ndarray:
    """e_n^(1/n) at the highest order n at which it is not zero."""
    largest = _power_of_two(strength.max(axis=1))
    sums = _elementary(strength / largest[:, None], order)
    highest = (sums > 0).sum(axis=1) - 1
    roots = sums[np.arange(len(sums)), highest] ** (1 / np.maximum(highest, 1))
    return largest * _power_of_two(roots)


def _tails(profile: np.ndarray, amplitude: np.ndarray, order: int) -> np.ndarray:
    """A bound on the mean of |S / amplitude|ʲ in the most peaked map, for j = 1 … order."""
    lit = amplitude > 0
    logs = np.log(np.maximum(profile[lit][:, :-1], np.finfo(float).tiny))
    worst = (logs - EXPONENTS * np.log(amplitude[lit])[:, None]).max(axis=0, initial=0)
    return np.exp(np.interp(np.arange(1, order + 1), EXPONENTS, worst))  # the log is convex in j


def _gross(
    ranked: np.ndarray, counts: np.ndarray, tails: np.ndarray, signal: np.ndarray
) -> np.ndarray:
    """The size of what Eq. 2 adds and subtracts, Σ_j |p_j| |Cⁿ⁻ʲ| / j, as (counts, A, N)."""
    order = len(tails)
    gross = np.zeros((len(counts), len(ranked), order))
    power = np.pad(ranked, ((0, 0), (0, 1)))
    base = power.copy()
    for j in range(2, order + 1):
        power *= base
        between = np.add.reduceat(power, counts, axis=1)
        beyond = np.cumsum(between[:, ::-1], axis=1)[:, ::-1].T
        gross[..., j - 1 :] += beyond[..., None] * tails[j - 1] / j * signal[:, : order - j + 1]
    return gross


def _cost(taps: int, total: int, filters: int, channels: int, order: int) -> float:
    """The time of a training step, in transforms. The factors were measured on a CPU."""
    transforms = (channels + 2 * filters + 0.08 * filters * channels * order) * (order - 1)
    return (taps < total) * (transforms + channels) + 0.012 * filters * taps * order * (order + 7)
