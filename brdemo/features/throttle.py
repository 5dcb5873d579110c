"""Limits how often partial results of a long video are published."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from brdemo.features.cache import VideoFeatureCache

# An update takes longer as the partial result grows, so the interval is at least this many times the last update.
INTERVAL_PER_UPDATE_TIME = 10


class Throttle:
    """Allows at most one update every `min_interval_seconds`, and only when further chunks have finished."""

    def __init__(self, min_interval_seconds: float) -> None:
        self.min_interval_seconds = min_interval_seconds
        self._next_update_time = 0.0
        self._last_published: tuple[str, int] | None = None

    def is_due(self, cache: VideoFeatureCache) -> bool:
        """Return whether `cache` has a new partial result and the interval has elapsed."""
        is_partial = 0 in cache.finished and not cache.is_complete
        return (
            is_partial
            and (cache.content_hash, len(cache.finished)) != self._last_published
            and time.monotonic() >= self._next_update_time
        )

    @contextmanager
    def time_update(self, cache: VideoFeatureCache) -> Iterator[None]:
        """Time the update in the `with` block, and schedule the next one."""
        start_time, self._last_published = time.monotonic(), (cache.content_hash, len(cache.finished))
        yield
        now = time.monotonic()
        self._next_update_time = now + max(self.min_interval_seconds, INTERVAL_PER_UPDATE_TIME * (now - start_time))
