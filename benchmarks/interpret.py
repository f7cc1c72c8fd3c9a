"""Time the interpretation functions: `OMP_NUM_THREADS=1 python benchmarks/interpret.py`."""

import time
from functools import partial

import numpy as np

from c3nn.core.filter import ring_basis
from c3nn.interpret import measure_shares, predict_moments, rank_configurations


def timed(label, call):
    start = time.perf_counter()
    result = call()
    print(f"{time.perf_counter() - start:6.1f} s  {label}", flush=True)
    return result


def main():
    rng = np.random.default_rng(0)
    classes = rng.standard_normal((2, 210, 4, 200, 200), np.float32)
    # The time does not depend on the moments' values, and the workflow reads them from a file.
    moments = list(rng.standard_normal((2, 210, 5, 4)))
    for filters, size in [(1, 31), (5, 55)]:
        basis = ring_basis(size)
        weights = np.tensordot(rng.random((filters, 4, len(basis))), basis, 1)
        model = f"{filters} x 4 x {size} x {size}"
        rank = partial(rank_configurations, weights, effort=1 / filters)
        triangles = timed(f"{model}: pairs and triangles", partial(rank, 3))
        print(" " * 9, "heaviest unsearched triangle:", triangles.attrs["searches"][1]["ceiling"])
        table = timed(f"{model}: with quadrilaterals", rank)
        shares = partial(measure_shares, moments=[m[:, :filters] for m in moments])
        timed(f"{model}: shares", partial(shares, table, weights, classes, pixels=2**23 // filters))
        theory = partial(predict_moments, weights[:, :1], lambda r: 1e-4 / (1 + r), (200, 200))
        found = timed(
            f"{model}: lognormal theory of one channel",
            partial(theory, distribution="lognormal", shift=0.03),
        )
        print(" " * 9, "relative error:", (found.integration_error / found.predicted).max())


if __name__ == "__main__":
    main()
