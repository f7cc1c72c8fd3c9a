"""Float32 arithmetic at its full 24 bits, whatever the caller has asked of torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any

import torch

_PRODUCTS: list[Any] = [torch.backends.cuda.matmul, torch.backends.mkldnn.matmul]  # type: ignore[attr-defined]
# Threads share these settings, so they share one stack: the last out restores the caller's.
_found: list[list[str]] = []
_lock = Lock()


@contextmanager
def full_precision() -> Iterator[None]:
    """A block, or a decorated function, with no autocast and no TF32 or bfloat16 matrix products.

    Convolutions may still use TF32, and so may a backward pass that runs after the block.

    >>> with torch.autocast("cpu"), full_precision():
    ...     (torch.eye(2) @ torch.eye(2)).dtype
    torch.float32
    """
    with _lock:
        _found.append([backend.fp32_precision for backend in _PRODUCTS])
        for backend in _PRODUCTS:
            backend.fp32_precision = "ieee"
    try:
        with torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
            yield
    finally:
        with _lock:
            for backend, found in zip(_PRODUCTS, _found.pop(), strict=True):
                backend.fp32_precision = "none"  # it may have been inherited, and must stay so
                if backend.fp32_precision != found:
                    backend.fp32_precision = found
