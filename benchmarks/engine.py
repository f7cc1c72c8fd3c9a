"""One training step of `c3nn.C3NN` beside the published method and a good plain FFT.

python benchmarks/engine.py            the paper's shape, against both
python benchmarks/engine.py --boxes    64³ boxes under a filter of 11³, against both
python benchmarks/engine.py --grid 40  random shapes and gradients, against the plain FFT
"""

import argparse
import time
from math import prod
from typing import NamedTuple

import numpy as np
import torch
from torch.fft import irfftn, rfftn
from torch.nn.functional import binary_cross_entropy_with_logits, conv2d, conv3d, pad

import c3nn
from c3nn.core.devices import best_device
from c3nn.core.grid import fast_length

DEVICE = best_device()


class Case(NamedTuple):
    """`door` is "model", or "moments" for weights of no symmetry."""

    count: int
    channels: int
    sides: tuple[int, ...]
    size: int
    order: int
    filters: int = 1
    door: str = "model"
    by_maps: bool = False


def newton(sums):
    terms = [1]
    for n in range(1, len(sums) + 1):
        terms.append(sum((-1) ** j * sums[j] * terms[n - j - 1] for j in range(n)) / n)
    return torch.stack([term.mean(dim=[*range(2, term.ndim)]) for term in terms[1:]], dim=2)


def direct_step(parts, weights, order):
    """As published: a convolution per power. Its own padding can be five times slower than this."""
    axes = weights.ndim - 2
    for part in parts:
        padded = pad(part, [weights.shape[2] // 2] * 2 * axes)
        convolve = conv2d if axes == 2 else conv3d
        newton([convolve(padded**n, weights**n) for n in range(1, order + 1)]).sum().backward()


def plain_fft_step(parts, weights, order):
    """`torch.fft` with autograd, given every advantage.

    Its grid is as small as ours, the filter is transformed once a step, and each chunk is taken
    backward while it is still in cache, which a batch norm would not allow.
    """
    sides, size = parts[0].shape[2:], weights.shape[2]
    shape = [fast_length(max(side + size // 2, size)) for side in sides]
    window = (..., *(slice(size // 2, size // 2 + side) for side in sides))
    flipped = weights.flip([*range(2, weights.ndim)])
    filters = [rfftn(flipped**n, s=shape) for n in range(1, order + 1)]
    leaves = [spectrum.detach().requires_grad_() for spectrum in filters]
    for part in parts:
        sums, power = [], None
        for spectrum in leaves:
            power = part if power is None else power * part
            mixed = (rfftn(power, s=shape)[:, None] * spectrum).sum(dim=2)
            sums.append(irfftn(mixed, s=shape)[window])
        newton(sums).sum().backward()
    torch.autograd.backward(filters, [leaf.grad for leaf in leaves])


def seconds(step):
    start = time.perf_counter()
    step()
    if DEVICE.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - start


def compare(case, *, direct, rounds):
    """Milliseconds a map for each method, the rivals at their best chunk size.

    The methods take turns, since a machine's speed drifts, and each keeps its best time.
    """
    count, channels, sides, size, order, filters, door, by_maps = case
    maps = torch.randn(count, channels, *sides, device=DEVICE)
    labels = (torch.arange(count, device=DEVICE) % 2).float()
    model = c3nn.C3NN(channels, filters, size, order, dimensions=len(sides)).to(DEVICE)
    weights = model.filter().detach().float()
    if door == "moments":
        weights = weights * (0.5 + torch.rand_like(weights))
    weights.requires_grad_()

    def ours():
        given = maps.detach().requires_grad_(by_maps)
        if door == "model":
            binary_cross_entropy_with_logits(model(given), labels).backward()
        else:
            c3nn.moments(given, weights, order).sum().backward()

    def at_best_chunk(step, maps, chunks):
        def rival(chunk):
            parts = [part.detach().requires_grad_(by_maps) for part in maps.split(chunk)]
            step(parts, weights, order)

        chunks = {min(chunk, len(maps)) for chunk in chunks}
        best = min(chunks, key=lambda chunk: seconds(lambda: rival(chunk)))
        return lambda: rival(best), len(maps)

    ours()  # compiles
    # On a CPU, chunks of more than 4 M pixels only ever lose, and take gigabytes.
    on_cpu = DEVICE.type == "cpu"
    fits = max(2**22 // (prod(sides) * filters), 1) if on_cpu else count
    chunks = {min(chunk, fits) for chunk in (1, 4, 8, 16, 64, 256)}
    steps = {"c3nn": (ours, count), "plain FFT": at_best_chunk(plain_fft_step, maps, chunks)}
    if direct:  # its cost a map does not fall with more maps on a CPU
        steps["direct"] = at_best_chunk(direct_step, maps[:4] if on_cpu else maps, (2, 256))
    times = [[1e3 * seconds(step) / maps for step, maps in steps.values()] for _ in range(rounds)]
    return dict(zip(steps, np.min(times, axis=0), strict=True))


def random_cases(number, seed):
    rng = np.random.default_rng(seed)
    while number:
        height = round(2 ** rng.uniform(5, 10))
        stretch = 1 if rng.random() < 0.5 else rng.uniform(0.5, 2)
        sides = height, int(np.clip(height * stretch, 32, 1024))
        channels, order, half = (int(rng.integers(*span)) for span in [(1, 9), (2, 9), (2, 28)])
        filters, door = round(40.4 ** rng.random()), rng.choice(["model", "model", "moments"])
        work = prod(side + half for side in sides) * order * (channels + 2) * filters
        if work < 1e8:  # beyond, the plain FFT takes minutes, and then more memory than there is
            count = int(np.clip(2e8 // work, 8, 256))  # a full batch, if that takes a few seconds
            yield Case(
                count,
                channels,
                sides,
                2 * half + 1,
                order,
                filters,
                str(door),
                rng.random() < 1 / 3,
            )
            number -= 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--grid", type=int, help="how many random cases to time")
    parser.add_argument("--boxes", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    torch.manual_seed(options.seed)
    print(f"{DEVICE}, {torch.get_num_threads()} threads; ms a map\n{' '.join(Case._fields)}")
    cases = [Case(32, 1, (64,) * 3, 11, 4) if options.boxes else Case(256, 4, (200, 200), 31, 4)]
    for case in random_cases(options.grid, options.seed) if options.grid else cases:
        times = compare(case, direct=not options.grid, rounds=2 if options.grid else 5)
        cells = (f"{name} {ms:.3g} ({ms / times['c3nn']:.2f}x)" for name, ms in times.items())
        print(*(f"{each!s:>4}" for each in case), "|", ", ".join(cells), flush=True)


if __name__ == "__main__":
    main()
