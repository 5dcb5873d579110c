"""Graceful shutdown on Ctrl-C. Interpreter teardown would stop request threads inside torch, which then aborts."""

import atexit
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

SHUTDOWN_TIMEOUT_SECONDS = 10

_shutdown_event = threading.Event()
_job_count_changed = threading.Condition()
_active_job_count = 0


def is_shutting_down() -> bool:
    """Return whether shutdown has begun."""
    return _shutdown_event.is_set()


@contextmanager
def delay_shutdown() -> Iterator[None]:
    """Delay shutdown until the block ends, for up to `SHUTDOWN_TIMEOUT_SECONDS`, so that it can save and clean up."""
    _update_job_count(1)
    try:
        yield
    finally:
        _update_job_count(-1)


def _update_job_count(delta: int) -> None:
    global _active_job_count
    with _job_count_changed:
        _active_job_count += delta
        _job_count_changed.notify_all()


@contextmanager
def shut_down_gracefully() -> Iterator[None]:
    """Wrap the app's lifetime: on exit, wait for active jobs and skip interpreter teardown.

    `atexit` handlers registered inside the block still run.
    """
    atexit.register(_exit_without_teardown)
    with suppress(KeyboardInterrupt):
        yield
    _shutdown_event.set()
    with suppress(KeyboardInterrupt), _job_count_changed:
        _job_count_changed.wait_for(lambda: _active_job_count == 0, SHUTDOWN_TIMEOUT_SECONDS)


def _exit_without_teardown() -> None:
    if is_shutting_down():
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)
