"""A pool of decoder processes, which limits a decoder's hang or crash to the failure of one video."""

import errno
import logging
import os
import pickle
import queue
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from brdemo.errors import BrdemoError, VideoError, format_exception
from brdemo.video.watchdog import Watchdog

logger = logging.getLogger(__name__)

HeartbeatCallback = Callable[[float], None]
"""Called several times per second with the decoder's position in seconds. An exception from it stops the decoder."""

STALL_SECONDS = 60
POLL_SECONDS = 0.25
DEFAULT_BUFFER_SIZE = 128
MAX_IDLE_WORKERS = 8
EXIT_TIMEOUT_SECONDS = 10
STDERR_TAIL_BYTES, STDERR_MESSAGE_LINES = 8192, 3
# multiprocessing is not used, because it would run the user's main script again in each worker.
STARTUP_CODE = "import sys; sys.path[:] = sys.argv[1:]; from brdemo.video.workers import serve_jobs; serve_jobs()"


class Worker(subprocess.Popen[bytes]):
    """A decoder process. Its stderr goes to a temporary file, which unlike a pipe never blocks it."""

    def __init__(self) -> None:
        self.stderr_file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (closed with the process)
        super().__init__(
            [sys.executable, "-c", STARTUP_CODE, *map(os.path.abspath, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.stderr_file,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        )

    def clear_stderr(self) -> None:
        """Discard the output of earlier jobs."""
        self.stderr_file.seek(0)
        self.stderr_file.truncate()

    def read_stderr_tail(self) -> str:
        """Return the last `STDERR_TAIL_BYTES` of the worker's stderr."""
        self.stderr_file.seek(max(self.stderr_file.seek(0, os.SEEK_END) - STDERR_TAIL_BYTES, 0))
        return self.stderr_file.read().decode(errors="replace").strip()


_idle_workers: queue.LifoQueue[Worker] = queue.LifoQueue(MAX_IDLE_WORKERS)
_response_pipe: IO[bytes] | None = None
_last_send_time = 0.0


def run_in_worker[T](
    job: Callable[..., Iterator[T]],
    path: Path,
    arguments: Sequence[Any] = (),
    on_heartbeat: HeartbeatCallback | None = None,
    buffer_size: int = DEFAULT_BUFFER_SIZE,
) -> Generator[T, None, None]:
    """Yield the results of `job(path, *arguments)` from a worker process, which runs up to `buffer_size` results ahead.

    The worker imports the module of `job`, so jobs belong in this package, which does not import torch. A crash or
    stall raises `VideoError`.
    """
    messages: queue.Queue[tuple[str, Any]] = queue.Queue(buffer_size)
    worker, is_done = _acquire_worker(), False
    relay = threading.Thread(
        target=_relay_messages, args=(worker, (job, path.absolute(), *arguments), messages), daemon=True
    )
    try:
        relay.start()
        position_seconds, watchdog = 0.0, Watchdog(worker.pid, STALL_SECONDS)
        while not is_done:
            try:
                kind, value = messages.get(timeout=POLL_SECONDS)
                watchdog = Watchdog(worker.pid, STALL_SECONDS)
            except queue.Empty:
                stall = watchdog.detect_stall(POLL_SECONDS)
                kind, value = ("stalled", stall) if stall else ("position", position_seconds)
            if kind in ("stalled", "crashed", "exception"):
                raise _report_failure(worker, path, kind, value)
            if kind == "result":
                yield value
            elif kind == "error":
                raise value
            elif kind == "done":
                is_done = True
                if value:
                    raise value
            elif on_heartbeat:
                on_heartbeat(position_seconds := value)
    finally:
        if is_done:
            _release_worker(worker)
        else:
            worker.kill()
            while relay.is_alive():  # It may be blocked on the full queue.
                with suppress(queue.Empty):
                    messages.get(timeout=0.01)
            _close_worker(worker)


def _report_failure(worker: Worker, path: Path, kind: str, value: Any) -> VideoError:
    """Log a failure with its traceback or the worker's stderr, and return the error that states its cause."""
    if kind == "exception":
        summary, details = value
        message = f"The decoder failed on {path.name} ({summary})."
    elif kind == "stalled":
        message, details = f"The decoder hung on {path.name} and was stopped: {value}.", worker.read_stderr_tail()
    else:
        cause, details = _describe_exit(worker) or value, worker.read_stderr_tail()
        # A Python traceback ends with the exception, on its first unindented line after the frames.
        last_lines = re.split(r"(?m)^  .*\n", details)[-1].splitlines()
        output = f": {' '.join(last_lines[-STDERR_MESSAGE_LINES:])}" if last_lines else ""
        message = f"The decoder crashed on {path.name} ({cause}{output})."
    logger.error("%s", f"{message}\n{details}".strip())
    return VideoError(message)


def _describe_exit(worker: Worker) -> str | None:
    """Return how `worker` ended, or None if it is still running."""
    try:
        exit_code = worker.wait(EXIT_TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        return None
    if exit_code >= 0:
        return f"exit code {exit_code}"
    return f"signal {-exit_code}, {signal.strsignal(-exit_code)}"


def _acquire_worker() -> Worker:
    with suppress(queue.Empty):
        while (worker := _idle_workers.get_nowait()).poll() is not None:
            _close_worker(worker)
        worker.clear_stderr()
        return worker
    return Worker()


def _release_worker(worker: Worker) -> None:
    try:
        _idle_workers.put_nowait(worker)
    except queue.Full:
        _close_worker(worker)


def _close_worker(worker: Worker) -> None:
    with suppress(OSError), worker.stderr_file, worker:
        worker.kill()


def _relay_messages(worker: Worker, request: Any, messages: queue.Queue[tuple[str, Any]]) -> None:
    assert worker.stdin and worker.stdout
    try:
        pickle.dump(request, worker.stdin)
        worker.stdin.flush()
        while (message := pickle.load(worker.stdout))[0] != "done":
            messages.put(message)
        messages.put(message)
    except (EOFError, OSError, pickle.UnpicklingError) as error:
        messages.put(("crashed", format_exception(error)))
    except Exception as error:
        messages.put(("exception", (format_exception(error), traceback.format_exc())))


def report_position(seconds: float) -> None:
    """Send a heartbeat with the decoder's position. A job calls this regularly, so that it is not considered hung."""
    if _response_pipe and time.monotonic() - _last_send_time > POLL_SECONDS:
        _send_message("position", seconds)


def _send_message(kind: str, value: Any = None) -> None:
    global _last_send_time
    assert _response_pipe
    _response_pipe.write(pickle.dumps((kind, value)))  # A value that cannot be pickled leaves no partial message.
    _response_pipe.flush()
    _last_send_time = time.monotonic()


def serve_jobs() -> None:
    """Run jobs from stdin in a worker process, until the parent exits and thereby closes the pipes."""
    global _response_pipe
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _response_pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # A library's output on stdout must not corrupt the responses.
    requests = os.fdopen(0, "rb")
    while requests.peek(1):
        job, path, *arguments = pickle.load(requests)
        try:
            for result in job(path, *arguments):
                _send_message("result", result)
            _send_message("done")
        except BrdemoError as error:  # An expected error, so this worker can be reused.
            _send_message("done", error)
        except Exception as error:
            if isinstance(error, OSError) and error.errno == errno.ENOSPC:
                _send_message("error", OSError(error.errno, error.strerror))
            else:
                _send_message("exception", (format_exception(error), traceback.format_exc()))
