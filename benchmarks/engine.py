"""One training step of `c3nn.C3NN` beside the published method and a good plain FFT.

python benchmarks/engine.py            the paper's shape, against both
python benchmarks/engine.py --grid 40  random shapes, against the plain FFT
"""

import argparse
import time

import numpy as np
import torch
from torch.fft import irfft2, rfft2
from torch.nn.functional import binary_cross_entropy_with_logits, conv2d, pad

import c3nn
from c3nn.core.devices import best_device
from c3nn.core.grid import fast_length

DEVICE = best_device()


def newton(sums):
    terms = [1]
    for n in range(1, len(sums) + 1):
        terms.append(sum((-1) ** j * sums[j] * terms[n - j - 1] for j in range(n)) / n)
    return torch.stack([term.mean(dim=(2, 3)) for term in terms[1:]], dim=2)


def direct_step(maps, weights, order, chunk):
    """As published: a `conv2d` per power. Its own padding can be five times slower than this."""
    for part in maps.split(chunk):
        padded = pad(part, [weights.shape[2] // 2] * 4)
        sums = [conv2d(padded**n, weights**n) for n in range(1, order + 1)]
        newton(sums).sum().backward()


def plain_fft_step(maps, weights, order, chunk):
    """`torch.fft` with autograd, given every advantage.

    Its grid is as small as ours, the filter is transformed once a step, and each chunk is taken
    backward while it is still in cache, which a batch norm would not allow.
    """
    height, width = maps.shape[2:]
    size = weights.shape[2]
    shape = [fast_length(max(side + size // 2, size)) for side in (height, width)]
    window = (..., slice(size // 2, size // 2 + height), slice(size // 2, size // 2 + width))
    filters = [rfft2(weights.flip(2, 3) ** n, s=shape) for n in range(1, order + 1)]
    leaves = [spectrum.detach().requires_grad_() for spectrum in filters]
    for part in maps.split(chunk):
        sums, power = [], part
        for spectrum in leaves:
            mixed = (rfft2(power, s=shape)[:, None] * spectrum).sum(dim=2)
            sums.append(irfft2(mixed, s=shape)[window])
            power = power * part
        newton(sums).sum().backward()
    torch.autograd.backward(filters, [leaf.grad for leaf in leaves])


def milliseconds_a_map(step, count, repeats):
    """The best of `repeats` timings."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        step()
        if DEVICE.type == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return 1e3 * min(times) / count


def compare(count, channels, height, width, size, order, filters, *, direct=False, repeats=3):
    """Milliseconds a map for each method, the baselines at their best chunk size."""
    maps = torch.randn(count, channels, height, width, device=DEVICE)
    labels = (torch.arange(count, device=DEVICE) % 2).float()
    model = c3nn.C3NN(channels, filters, size, order).to(DEVICE)
    weights = model.filter().detach().float().requires_grad_()

    def ours():
        binary_cross_entropy_with_logits(model(maps), labels).backward()

    def best(step, maps, chunks):
        return min(
            milliseconds_a_map(lambda c=chunk: step(maps, weights, order, c), len(maps), repeats)
            for chunk in {min(chunk, len(maps)) for chunk in chunks}
        )

    ours()  # compiles
    # Chunks of more than 4 M pixels only ever lose on a CPU, and take gigabytes.
    fits = 2**22 // (height * width * filters) if DEVICE.type == "cpu" else count
    times = {
        "c3nn": milliseconds_a_map(ours, count, repeats + 1),
        "plain FFT": best(plain_fft_step, maps, {min(4**n, max(fits, 1)) for n in range(5)} | {8}),
    }
    if direct:  # its cost a map does not fall with more maps on a CPU
        times["direct"] = best(direct_step, maps[:8] if DEVICE.type == "cpu" else maps, (2, 256))
    return times


def random_shapes(number, seed):
    rng = np.random.default_rng(seed)
    for _ in range(number):
        height = round(2 ** rng.uniform(5, 10))
        width = (
            height if rng.random() < 0.5 else int(np.clip(height * rng.uniform(0.5, 2), 32, 1024))
        )
        channels, order, filters = (int(rng.integers(*span)) for span in [(1, 9), (2, 9), (1, 6)])
        size = 2 * int(rng.integers(2, 28)) + 1
        # A full batch where that takes under a few seconds.
        work = (height + size // 2) * (width + size // 2) * order * (channels + 2) * filters
        yield int(np.clip(2e8 // work, 8, 256)), channels, height, width, size, order, filters


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--grid", type=int, help="how many random shapes to time")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    torch.manual_seed(options.seed)
    print(f"{DEVICE}, {torch.get_num_threads()} threads; ms a map")
    print("maps channels height width size order filters")
    headline = not options.grid
    shapes = [(256, 4, 200, 200, 31, 4, 1)]
    for shape in shapes if headline else random_shapes(options.grid, options.seed):
        times = compare(*shape, direct=headline, repeats=3 if headline else 2)
        cells = (f"{name} {ms:.3g} ({ms / times['c3nn']:.2f}x)" for name, ms in times.items())
        print(*(f"{number:4}" for number in shape), "|", ", ".join(cells), flush=True)


if __name__ == "__main__":
    main()
