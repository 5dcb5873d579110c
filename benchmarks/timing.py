"""Time and memory measurement for the benchmarks."""

import functools
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import psutil

stage_seconds: Counter[str] = Counter()
_nested_seconds: list[float] = []


@contextmanager
def time_stage(name: str) -> Iterator[None]:
    """Add the block's time, excluding nested stages, to `stage_seconds[name]`. Not thread-safe."""
    start_time = time.perf_counter()
    _nested_seconds.append(0)
    try:
        yield
    finally:
        seconds = time.perf_counter() - start_time
        stage_seconds[name] += seconds - _nested_seconds.pop()  # type: ignore[assignment]
        if _nested_seconds:
            _nested_seconds[-1] += seconds


def time_calls(owner: Any, function: str, name: str) -> None:
    """Patch `owner.function` so that its calls on the main thread count towards the stage `name`."""
    original = getattr(owner, function)

    @functools.wraps(original)
    def timed_call(*arguments: Any, **options: Any) -> Any:
        if threading.current_thread() is not threading.main_thread():
            return original(*arguments, **options)
        with time_stage(name):
            return original(*arguments, **options)

    setattr(owner, function, timed_call)


def time_generator(owner: Any, function: str, name: str) -> None:
    """Patch the generator `owner.function` so that producing each item counts towards the stage `name`."""
    original = getattr(owner, function)

    def timed_generator(*arguments: Any, **options: Any) -> Iterator[Any]:
        with closing(original(*arguments, **options)) as items:
            while True:
                with time_stage(name):
                    item = next(items, None)
                if item is None:
                    return
                yield item

    setattr(owner, function, timed_generator)


def get_resident_gigabytes(process: psutil.Process) -> float:
    """Return the resident memory of `process` and its children in GB, including memory-mapped weights."""
    total = 0
    with suppress(psutil.NoSuchProcess):
        for member in (process, *process.children(recursive=True)):
            total += member.memory_info().rss
    return total / 1e9


def run_command(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "brdemo", *map(str, arguments)], check=True, capture_output=True)


def run_measured(command: list[Any], **options: Any) -> tuple[float, float]:
    """Run `command`, and return its wall time in seconds and its peak resident memory in GB."""
    start_time, peak = time.perf_counter(), 0.0
    with subprocess.Popen(list(map(str, command)), **options) as process:
        monitored = psutil.Process(process.pid)
        while process.poll() is None:
            peak = max(peak, get_resident_gigabytes(monitored))
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.25)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start_time, peak
