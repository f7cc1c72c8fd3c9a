"""Loops over one run of memory, which the compiler vectorises."""

import math

import numpy as np
from numpy import ndarray

from c3nn.core.compiling import finite_kernel

BLOCK = 1024  # pixels in one run: enough to outweigh a call, and every order still fits in cache


def flat(planes: ndarray, leading: int = 3) -> ndarray:
    return planes.reshape(*planes.shape[:leading], math.prod(planes.shape[leading:]))


@finite_kernel
def clear(target: ndarray) -> None:
    for x in range(len(target)):
        target[x] = 0


@finite_kernel
def copy(target: ndarray, source: ndarray) -> None:
    for x in range(len(source)):
        target[x] = source[x]


@finite_kernel
def add_product(total: ndarray, factor: np.floating, left: ndarray, right: ndarray) -> None:
    for x in range(len(total)):
        total[x] += factor * left[x] * right[x]


@finite_kernel
def total_of(values: ndarray) -> float:
    total = 0.0
    for x in range(len(values)):
        total += values[x]
    return total


@finite_kernel
def dot(left: ndarray, right: ndarray) -> float:
    total = left.dtype.type(0)
    for x in range(len(left)):
        total += left[x] * right[x]
    return total
