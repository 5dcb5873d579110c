"""An ordered, cancellable `map` that processes later items in background threads."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait

from joblib import cpu_count

from brdemo.video.workers import MAX_IDLE_WORKERS, POLL_SECONDS

type CancellableFunction[Item, Result] = Callable[[Item, Callable[[], None]], Result]


def get_num_decoders() -> int:
    """Return the number of concurrent decoders: two even on two cores, so that decoding overlaps with encoding."""
    core_count = cpu_count()
    return min(MAX_IDLE_WORKERS, core_count, max(2, core_count // 2))


def prefetch_map[Item, Result](
    function: CancellableFunction[Item, Result],
    items: Sequence[Item],
    on_heartbeat: Callable[[], None],
    num_threads: int,
) -> Generator[Result, None, None]:
    """Yield `function(item, heartbeat)` for each of `items` in order, using up to `num_threads` threads.

    `on_heartbeat` is called regularly, only on the caller's thread, and an exception from it cancels all work.
    `function` must call its `heartbeat` argument regularly, which raises after cancellation.
    """
    num_threads = min(num_threads, len(items))
    if num_threads < 2:
        yield from (function(item, on_heartbeat) for item in items)
        return
    cancelled = threading.Event()

    def raise_if_cancelled() -> None:
        if cancelled.is_set():
            raise CancelledError

    futures: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(num_threads) as pool:
        try:
            for index in range(len(items)):
                # The prefetch window starts small, so that it does not delay the first result.
                next_items = items[index + len(futures) : index + min(num_threads + index, 2 * num_threads)]
                futures.extend(pool.submit(function, item, raise_if_cancelled) for item in next_items)
                while wait([futures[0]], POLL_SECONDS).not_done:
                    on_heartbeat()
                yield futures.popleft().result()
        finally:
            cancelled.set()
            pool.shutdown(cancel_futures=True)
