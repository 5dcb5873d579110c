"""Filters on a gallery's entries: by path, recording date and duration."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

from dateutil.parser import isoparse

from brdemo.errors import InputError
from brdemo.gallery.path_filter import filter_files
from brdemo.gallery.storage.file_table import VideoFile

MAX_PATHS = 100

PathFilter = str | Path | Sequence[str | Path] | None
"""Directories or videos to search in, each a local path, an entry's id, or complete components of its name."""
DateBound = str | date | None
"""A date, a datetime, or ISO 8601 text such as 2024, 2024-05, 2024-05-01 or 2024-05-01T14:30."""


@dataclass(frozen=True)
class VideoFilter:
    """Selects entries in any of `paths` that were recorded in [`after`, `before`), with an inclusive duration range.

    A bound without a UTC offset is compared with the recording's own local time, which is the date that hits show.
    """

    paths: tuple[str | Path, ...] = ()
    after: datetime | None = None
    before: datetime | None = None
    min_duration: float | None = None
    max_duration: float | None = None

    @classmethod
    def parse(
        cls,
        within: PathFilter = None,
        after: DateBound = None,
        before: DateBound = None,
        min_duration: float | None = None,
        max_duration: float | None = None,
    ) -> "VideoFilter":
        """Build a filter from the arguments of a search. Raises `InputError` for an invalid or empty range."""
        start, end = _parse_date(after, "after"), _parse_date(before, "before")
        if start and end and _is_at_or_after(start, end):
            raise InputError(f"No date is both from after={after} on and earlier than before={before}.")
        for name, seconds in (("min_duration", min_duration), ("max_duration", max_duration)):
            if seconds is not None and not seconds >= 0:
                raise InputError(f"{name} must be 0 seconds or more, not {seconds}.")
        if min_duration is not None and max_duration is not None and min_duration > max_duration:
            raise InputError(f"min_duration={min_duration:g} must not exceed max_duration={max_duration:g}.")
        paths = [within] if isinstance(within, str | Path) else within or ()
        if len(paths) > MAX_PATHS:
            raise InputError(f"within has {len(paths):,} paths; the limit is {MAX_PATHS}.")
        return cls(tuple(filter(None, paths)), start, end, min_duration, max_duration)

    @property
    def is_active(self) -> bool:
        """Whether any condition is set."""
        return self != VideoFilter()

    def select_files(self, files: Sequence[VideoFile]) -> list[VideoFile]:
        """Return the `files` that pass, in order. Raises `InputError` if one of `paths` names no entry."""
        if self.paths:
            selected_paths = {file.path for path in self.paths for file in filter_files(files, path)}
            files = [file for file in files if file.path in selected_paths]
        return [file for file in files if self._has_duration(file.duration) and self._has_date(file.recorded_at)]

    def _has_duration(self, seconds: float) -> bool:
        max_duration = math.inf if self.max_duration is None else self.max_duration
        return (self.min_duration or 0) <= round(seconds, 3) <= max_duration

    def _has_date(self, recorded_at: datetime | None) -> bool:
        if recorded_at is None:
            return not (self.after or self.before)
        is_late_enough = not self.after or _is_at_or_after(recorded_at, self.after)
        return is_late_enough and not (self.before and _is_at_or_after(recorded_at, self.before))


def _parse_date(value: DateBound, name: str) -> datetime | None:
    if not (text := value.isoformat() if isinstance(value, date) else str(value or "").strip()):
        return None
    try:
        return isoparse(text)
    except (ValueError, OverflowError) as error:
        raise InputError(
            f"{name}='{text[:40]}' is not an ISO 8601 date, such as 2024-05-01, 2024-05 or 2024-05-01T14:30."
        ) from error


def _is_at_or_after(time: datetime, bound: datetime) -> bool:
    if time.tzinfo and bound.tzinfo:
        return time >= bound
    return time.replace(tzinfo=None) >= bound.replace(tzinfo=None)
