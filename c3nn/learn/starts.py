"""Where Gauss-Newton starts from. Each start is a positive θ, (filters, channels, rings).

`basis` is the filter's rings, (rings, pixels).
"""

import numpy as np

HALO = 0.05  # its summed weight, in units of one θ of the core


def gaussians(
    shape: tuple[int, ...], basis: np.ndarray, rng: np.random.Generator
) -> list[np.ndarray]:
    """One a pixel wide and one as wide as the filter, roughened so that filters differ.

    Several filters share out the widths between those two.
    """
    filters, _, rings = shape
    widths = np.geomspace(1, rings, filters + 1)[:, None, None]
    profiles = np.exp(-0.5 * (np.arange(rings) / widths) ** 2) / basis.max(axis=1)
    return [each * rng.lognormal(0, 0.2, shape) for each in (profiles[:-1], profiles[1:])]


def cores_in_halos(theta: np.ndarray, basis: np.ndarray, order: int) -> list[np.ndarray]:
    """The two, or the order − 1, largest of each filter's `theta`, in a faint flat halo.

    A filter that has sharpened to `order` pixels takes every moment from those alone, and no small
    step shows it anything further out. With fewer in the core, the low orders stay as sharp and
    the high ones must reach into the halo, so that one filter measures two scales.
    """
    flat = 1 / basis.max(axis=1)
    halo = HALO * flat / (theta.shape[1] * flat @ basis.sum(axis=1))
    ranks = (-theta).reshape(len(theta), -1).argsort().argsort().reshape(theta.shape)
    most = max(order - 1, 1)
    return [halo + (ranks < count) for count in sorted({min(2, most), most})]
