"""Chunks of maps run side by side, one thread each.

That is faster than sharing every small operation among threads, and it makes the result the same
to the last bit on any number of cores.
"""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import torch


def side_by_side[Task, Result](
    work: Callable[[Task], Result], tasks: Iterable[Task]
) -> list[Result]:
    """`work` of each task, in order, on as many threads as `torch.get_num_threads()`."""
    threads = torch.get_num_threads()
    if threads == 1:
        return list(map(work, tasks))
    results = list(_pool(threads).map(work, tasks))
    torch.set_num_threads(threads)  # a new worker also changes the default for new threads
    return results


@lru_cache(maxsize=1)  # new threads for each call add 18% to a step on 32 maps of 32 × 32
def _pool(threads: int) -> ThreadPoolExecutor:
    def go_serial() -> None:
        torch.get_num_threads()  # torch sets a thread up on first use, which would undo the next
        torch.set_num_threads(1)

    return ThreadPoolExecutor(threads, "c3nn", go_serial)


os.register_at_fork(after_in_child=_pool.cache_clear)  # a child has none of the threads
