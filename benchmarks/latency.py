"""Latency of short commands, and the time to a long video's first actions.

python -m benchmarks.latency [LONG_VIDEO...]

The commands find their frames in the cache, so their time excludes encoding.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path
from statistics import median

import brdemo
from benchmarks.timing import run_command
from brdemo.runtime.process import configure_process
from tests import demo_videos

ROUNDS = 5


def print_latency(job: str, arguments: Callable[[int], tuple[object, ...]]) -> None:
    seconds = []
    for round_number in range(1 + ROUNDS):
        start_time = time.perf_counter()
        run_command(*arguments(round_number))
        seconds.append(time.perf_counter() - start_time)
    print(f"{job:24} {median(seconds[1:]):4.1f} s", flush=True)


def cancel_recognition(seconds: float, preview: brdemo.Recognition) -> None:
    raise CancelledError


def main(home: Path, long_videos: list[Path]) -> None:
    os.environ["BRDEMO_VECTOR_CACHE"] = str(home / "cache")
    video, gallery = demo_videos.get_action_examples()[0][0], ("--gallery", home / "gallery")
    run_command("index", video, *gallery)
    print_latency("recognize", lambda _: ("recognize", video))
    print_latency("search", lambda _: ("search", "a cyclist", *gallery))
    print_latency("search, a new query", lambda index: ("search", f"cyclist number {index}", *gallery))
    recognizer = brdemo.Recognizer()
    recognizer.warm_up()  # As the app does.
    for path in long_videos:
        start_time = time.perf_counter()
        with suppress(CancelledError):
            recognizer.recognize(path, on_preview=cancel_recognition)
        print(f"{path.name}: first actions after {time.perf_counter() - start_time:.1f} s")


if __name__ == "__main__":
    configure_process()
    with tempfile.TemporaryDirectory() as directory:
        main(Path(directory), list(map(Path, sys.argv[1:])))
