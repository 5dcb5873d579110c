"""Long-running jobs: state, progress, cancellation and partial results.

A request submits a `Job`, a worker of the app's queue calls `Job.run`, and the page polls `Job.get_status`.
"""

import secrets
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Literal

from brdemo.errors import InputError
from brdemo.utils.progress import ProgressCallback

CANCELLED_MESSAGE = "Cancelled."
LOADING_STAGE = "Loading the model. The first start also downloads it."
MIN_UPDATE_INTERVAL_SECONDS = 0.2

type JobState = Literal["queued", "running", "done", "failed", "cancelled"]
type ProgressDisplay = Callable[[float, str], object]
"""Receives the completed fraction and a description of the current stage."""


class JobCancelledError(Exception):
    """Raised by a progress callback to unwind cancelled work."""


class ProgressReporter:
    """A `ProgressCallback` that checks for cancellation, and sends throttled updates with an ETA to `display`."""

    def __init__(self, display: ProgressDisplay, should_cancel: Callable[[], bool]) -> None:
        self._display, self._should_cancel = display, should_cancel
        self._stage_starts: dict[str, tuple[float, float]] = {}
        self._last_update_time = 0.0

    def __call__(self, stage: str, done: float, total: float) -> None:
        if self._should_cancel():
            raise JobCancelledError
        now = time.monotonic()
        if done:  # Measure the rate from the first completed unit, which excludes setup such as model loading.
            self._stage_starts.setdefault(stage, (now, done))
        if now - self._last_update_time < MIN_UPDATE_INTERVAL_SECONDS:
            return
        self._last_update_time = now
        start_time, start_count = self._stage_starts.get(stage, (now, done))
        if start_count < done < total and now - start_time > 1:
            remaining_seconds = (now - start_time) * (total - done) / (done - start_count)
            stage += f", about {_format_eta(remaining_seconds)} left"
        self._display(min(done / total, 1) if total else 0, stage)


def _format_eta(seconds: float) -> str:
    return f"{seconds / 60:.0f} min" if seconds > 90 else f"{max(seconds, 1):.0f} s"


@dataclass(eq=False)
class Job[ResultT]:
    """A unit of work that runs at most once. Cancellation takes effect at its next progress report."""

    function: Callable[["Job[ResultT]", ProgressCallback], str]
    """Does the work, and returns the completion message."""
    result: ResultT
    """Filled in by `function`. It is partial until the job is done, and remains readable after a cancellation."""
    initial_stage: str = "Starting"
    operation: Hashable = None
    """Identifies the work and its arguments, so that `JobRegistry` can recognise a duplicate."""
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    state: JobState = "queued"
    message: str = "Waiting for other work to finish"
    fraction: float = 0
    revision: int = 0
    """Incremented when the page should render `result` again."""
    is_preemptible: bool = False
    """Whether a new job with the same `JobRegistry` key cancels this one."""
    _lock: threading.Lock = field(default_factory=threading.Lock, repr=False)

    @property
    def is_active(self) -> bool:
        """Whether the job is queued or running."""
        return self.state in ("queued", "running")

    def run(
        self,
        format_error: Callable[[Exception], str] = str,
        should_cancel: Callable[[], bool] = lambda: False,
        display: ProgressDisplay | None = None,
    ) -> bool:
        """Run the job on the calling thread, as ZeroGPU requires. Return False if it was no longer queued.

        An exception fails the job with the message from `format_error`. `display` also receives the progress.
        """
        with self._lock:
            if self.state != "queued":
                return False
            self.state = "running"

        def set_progress(fraction: float, message: str) -> None:
            with self._lock:
                if self.is_active:
                    self.fraction, self.message = fraction, message
            if display:
                display(fraction, message)

        try:
            set_progress(0, self.initial_stage)
            progress = ProgressReporter(set_progress, lambda: not self.is_active or should_cancel())
            self._finish("done", self.function(self, progress))
        except JobCancelledError:
            self.cancel()
        except Exception as error:
            self._finish("failed", format_error(error))
        return True

    def cancel(self) -> bool:
        """Cancel the job, and return whether it was active."""
        return self._finish("cancelled", CANCELLED_MESSAGE)

    def publish_result(self) -> None:
        """Notify the polling page that the partial `result` has changed."""
        with self._lock:
            self.revision += 1

    def get_status(self) -> dict[str, Any]:
        """Return a JSON-compatible snapshot of the job, without its result."""
        with self._lock:
            return {
                "id": self.id,
                "state": self.state,
                "active": self.is_active,
                "message": self.message,
                "fraction": self.fraction,
                "revision": self.revision,
                "isPreemptible": self.is_preemptible,
            }

    def _finish(self, state: JobState, message: str) -> bool:
        with self._lock:
            if not self.is_active:
                return False
            self.state, self.message = state, message
            self.revision += 1
            return True


class JobRegistry:
    """The latest job of each key, such as a project's directory. Its jobs outlive a reload of the page."""

    def __init__(self) -> None:
        self._jobs: dict[Hashable, Job[Any]] = {}
        self._lock = threading.Lock()

    def get_job(self, key: Hashable) -> Job[Any] | None:
        """Return the latest job of `key`, in any state."""
        return self._jobs.get(key)

    def is_busy(self, key: Hashable) -> bool:
        """Return whether `key` has an active job that is not preemptible."""
        job = self.get_job(key)
        return job is not None and job.is_active and not job.is_preemptible

    def submit_job(self, key: Hashable, job: Job[Any]) -> None:
        """Make `job` the latest of `key`. If `key` is busy, join a job with the same `operation`, or raise InputError.

        A double click therefore starts one job.
        """
        with self._lock:
            if not self.is_busy(key):
                self.cancel_job(key)
                self._jobs[key] = job
            elif self._jobs[key].operation != job.operation:
                raise InputError("Another job is running. Wait for it to finish, or cancel it.")

    def cancel_job(self, key: Hashable) -> None:
        """Cancel the active job of `key`, if any."""
        if job := self.get_job(key):
            job.cancel()
