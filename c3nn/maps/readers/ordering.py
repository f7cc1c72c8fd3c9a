"""Whether a HEALPix array is RING or NESTED. Headers can be wrong: healpy writes RING unasked."""

from pathlib import Path

import numpy as np
from ducc0.healpix import Healpix_Base

from c3nn.errors import InputError
from c3nn.maps.readers.arrays import nside_of

BLOCK, BLOCKS = 4**5, 2048  # the pixels that are looked at, in runs of the NESTED order


def in_ring(
    channel: np.ndarray, path: Path, header: str | None, asked: str | None, *, guess: bool = False
) -> np.ndarray:
    """`channel` in RING order, by its `header`, what the user `asked`, and how it looks.

    Its looks settle a conflict between the other two. Where they contradict the only word there
    is, it is refused, unless it has no header and we may `guess`.
    """
    looks = None if header and header == asked else _looks(channel)
    if looks and (looks in (header, asked) or (guess and not header)):
        ordering = looks
    elif looks and not asked and looks != (header or "ring"):
        said = f"its header says {header.upper()}" if header else "has no header that says so"
        raise InputError(
            f"{path}: looks {looks.upper()}, but {said}; set `ordering` to {looks} "
            f"(or to {header or 'ring'}, if it is)"
        )
    else:
        ordering = asked or header or "ring"
    if ordering == "ring":
        return channel
    return channel[Healpix_Base(nside_of(channel.shape), "RING").ring2nest(np.arange(len(channel)))]


def _looks(channel: np.ndarray) -> str | None:
    """The ordering under which nearby pixels are clearly more alike, if either."""
    nside = nside_of(channel.shape)
    pixels = np.linspace(0, len(channel) - 1, min(len(channel), 20_000), dtype=np.int64)
    roughness = []
    for scheme in ("RING", "NEST"):
        neighbours = Healpix_Base(nside, scheme).neighbors(pixels)
        with np.errstate(invalid="ignore"):
            steps = np.abs(channel[neighbours] - channel[pixels, None])[neighbours >= 0]
        steps = steps[np.isfinite(steps)]
        roughness.append(steps.mean(dtype=np.float64) if steps.size > 500 else np.nan)
    if min(roughness) < 0.9 * max(roughness):
        return "ring" if roughness[0] < roughness[1] else "nested"
    return _looks_under_noise(channel, nside)


def _looks_under_noise(channel: np.ndarray, nside: int) -> str | None:
    """Coarse pixels average the noise down, and keep more signal if they really are compact."""
    block = min(BLOCK, nside**2)
    starts = np.unique(np.linspace(0, len(channel) // block - 1, BLOCKS, dtype=np.int64))
    pixels = (block * starts[:, None] + np.arange(block)).ravel()
    both = channel[np.stack([Healpix_Base(nside, "RING").nest2ring(pixels), pixels])]
    seen = np.isfinite(both)
    if not seen.any(axis=1).all():
        return None
    both = np.where(seen, both - both.mean(1, float, keepdims=True, where=seen), 0)
    evidence = [0.0]
    while (block := block // 4) and both.any(axis=1).all():
        both = both.reshape(2, -1, 4).sum(axis=2)
        # For noise alone, the log of a ratio of two sums of n squares scatters by 2 / √n.
        squares = both**2 + 1e-300
        count = (squares.sum(axis=1) ** 2 / (squares**2 + 1e-300).sum(axis=1)).min() * 3
        evidence.append(np.log(squares[0].sum() / squares[1].sum()) * np.sqrt(count) / 2)
    strongest = max(evidence, key=abs)
    return None if abs(strongest) < 5 else "ring" if strongest > 0 else "nested"
