"""Where the arithmetic is done."""

import torch

# Whether a CPU runs numba's loops. A process that measures a map or two is done sooner without.
COMPILED = True


def compiles(tensor: torch.Tensor) -> bool:
    """Whether `tensor` goes through numba's loops, and not torch's."""
    return COMPILED and tensor.is_cpu


def best_device() -> torch.device:
    """A CUDA GPU if there is one, else the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def device_name() -> str:
    """`best_device` as logs and results record it: "cpu", or the GPU's model."""
    return f"cuda: {torch.cuda.get_device_name()}" if torch.cuda.is_available() else "cpu"
