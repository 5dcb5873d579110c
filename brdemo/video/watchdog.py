"""Distinguishes a hung decoder process from one that gets little CPU time on a loaded machine."""

from contextlib import suppress

import psutil

# A process that is starved or suspended may take this many times the timeout.
STARVATION_FACTOR = 15


class Watchdog:
    """Covers one interval in which the process `pid` sends no message."""

    def __init__(self, pid: int, timeout_seconds: float) -> None:
        self._pid, self._timeout_seconds = pid, timeout_seconds
        self._elapsed_seconds = self._blocked_seconds = self._cpu_seconds = 0.0
        self._last_cpu_time: float | None = None

    def detect_stall(self, poll_seconds: float) -> str | None:
        """Account for `poll_seconds` more without a message. Return what was measured if that is a stall."""
        self._elapsed_seconds += poll_seconds
        with suppress(psutil.Error):  # The reader of its pipe reports a process that has exited.
            self._sample_process(poll_seconds)
        if min(self._elapsed_seconds, self._cpu_seconds) > self._timeout_seconds:
            return f"it used {self._cpu_seconds:.0f} s of CPU time without progress"
        if self._blocked_seconds > self._timeout_seconds:
            return f"it was blocked for {self._blocked_seconds:.0f} s and used no CPU time"
        if self._elapsed_seconds > STARVATION_FACTOR * self._timeout_seconds:
            return f"it made no progress in {self._elapsed_seconds:.0f} s, with {self._cpu_seconds:.1f} s of CPU time"
        return None

    def _sample_process(self, poll_seconds: float) -> None:
        process = psutil.Process(self._pid)
        # On Windows, a virtual environment's python.exe is a launcher whose child does the work.
        children = process.children() if psutil.WINDOWS else []
        cpu_time = sum(times.user + times.system for times in (p.cpu_times() for p in (process, *children)))
        used_seconds = 0.0 if self._last_cpu_time is None else cpu_time - self._last_cpu_time
        self._cpu_seconds += used_seconds
        self._last_cpu_time = cpu_time
        # Only Linux reports whether a process is runnable. Other systems call a blocked one "running" too.
        status = process.status()
        awaits_cpu = status == psutil.STATUS_STOPPED or (psutil.LINUX and status == psutil.STATUS_RUNNING)
        self._blocked_seconds = 0.0 if used_seconds or awaits_cpu else self._blocked_seconds + poll_seconds
