"""Chunks of maps run side by side, one thread each.

That is faster than sharing every small operation among threads, and it makes the result the same
to the last bit on any number of cores.
"""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from threading import Barrier

import torch


def side_by_side[Task, Result](
    work: Callable[[Task], Result], tasks: Iterable[Task]
) -> list[Result]:
    """`work` of each task, in order, on as many threads as `torch.get_num_threads()`."""
    threads = torch.get_num_threads()
    return list(map(work, tasks) if threads == 1 else _pool(threads).map(work, tasks))


@lru_cache(maxsize=1)
def _pool(threads: int) -> ThreadPoolExecutor:
    everyone = Barrier(threads)

    def go_serial(_: int) -> None:
        torch.get_num_threads()  # torch sets a thread up on first use, which would undo the next
        torch.set_num_threads(1)
        everyone.wait()

    pool = ThreadPoolExecutor(threads, thread_name_prefix="c3nn")
    list(pool.map(go_serial, range(threads)))
    torch.set_num_threads(threads)  # the workers also changed the default for new threads
    return pool


os.register_at_fork(after_in_child=_pool.cache_clear)
