"""How the CPU's inner loops are compiled."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numba import njit

# glibc gives freed memory back to the kernel, to be faulted in again for the next chunk, unless
# it has seen a block this large freed (mallopt(3), "dynamic mmap threshold"). Without this line
# the step of benchmarks/engine.py faults 1000 pages a map, and takes 20% longer.
np.empty(31 * 2**20, np.uint8)


def compiled(loop: Callable, fastmath: bool | set[str]) -> Callable:
    """`loop` under numba, its machine code kept on disk wherever numba finds a place to write."""
    jit = partial(njit, loop, nogil=True, fastmath=fastmath, error_model="numpy")
    try:
        return jit(cache=True)
    except RuntimeError:  # a read-only install, and no writable home
        return jit()


# Sums may be reordered so that they vectorise, but NaN must survive: it marks a mask.
kernel = partial(compiled, fastmath={"reassoc", "contract", "nsz"})
finite_kernel = partial(compiled, fastmath=True)
