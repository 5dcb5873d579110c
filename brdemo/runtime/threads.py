"""Parallel inference streams on a CPU, and thread pools with a fixed number of intra-op threads per worker.

Intra-op threads synchronise after every operator, and all of them stall while a video decoder occupies one core. Two
streams that each process half of a batch on half of the cores save about 13% of indexing time.
"""

import functools
import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import batched

import torch


def map_over_streams[Item, Result](function: Callable[[Sequence[Item]], Result], items: Sequence[Item]) -> list[Result]:
    """Split `items` into one contiguous slice per stream, and return `function`'s result for each slice in order.

    All callers in a process queue for the same streams.
    """
    pool, num_streams = _get_stream_pool(os.getpid())
    return list(pool.map(function, batched(items, math.ceil(len(items) / num_streams))))


@functools.cache
def _get_stream_pool(pid: int) -> tuple[ThreadPoolExecutor, int]:
    """Return the pool and its worker count. It is cached by `pid`, because a forked child inherits no threads."""
    num_threads = torch.get_num_threads()
    num_streams = 1 if num_threads % 2 else 2
    return create_thread_pool(num_streams, num_threads // num_streams), num_streams


def create_thread_pool(num_workers: int, threads_per_worker: int) -> ThreadPoolExecutor:
    """Return a pool of `num_workers` threads, each of which uses `threads_per_worker` torch intra-op threads."""
    return ThreadPoolExecutor(
        num_workers, initializer=_set_intra_op_threads, initargs=(threads_per_worker, torch.get_num_threads())
    )


def _set_intra_op_threads(num_threads: int, default_num_threads: int) -> None:
    """Set the intra-op thread count of the calling thread only."""
    torch.get_num_threads()  # A thread's first call initialises it from the default, which would undo the next line.
    torch.set_num_threads(num_threads)
    # That also changed the default for new threads, so restore it from a temporary thread.
    with ThreadPoolExecutor(1) as pool:
        pool.submit(torch.set_num_threads, default_num_threads)
