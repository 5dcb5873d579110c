"""Identifies the video, label and time columns of an annotation table, and their units, from its header."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from brdemo.datasets.formats.records import FRAMES, MILLISECONDS, SECONDS, TimeUnit, TimeValue
from brdemo.utils.tables import Row

# Each list is in order of preference.
VIDEO_NAMES = (
    *("video", "media file name", "media file path", "media file", "file list", "video path", "video file"),
    *("video filename", "video file name", "video name", "video id", "file path", "filepath", "filename", "file name"),
    *("file", "path", "clip", "recording", "movie"),
)
LABEL_NAMES = (
    *("label", "labels", "label name", "behavior", "behaviour", "action", "action name", "action label", "activity"),
    *("step", "narration", "annotation", "class", "class name", "event", "metadata", "name", "category", "text"),
)
START_NAMES = ("start", "begin", "onset", "from", "in")
END_NAMES = ("end", "stop", "finish", "offset", "to", "out")
DURATION_NAMES = ("duration", "length")
FILLER_WORDS = {"time", "timestamp", "timecode", "tc", "t", "temporal", "segment", "action", "in", "number", "index"}
# The first unit that matches is used, so ELAN's 'ss.msec' is seconds.
UNIT_WORDS = {
    SECONDS: {"s", "ss", "sec", "secs", "second", "seconds"},
    MILLISECONDS: {"ms", "msec", "msecs", "millis", "millisecond", "milliseconds"},
    TimeUnit(1e-6): {"us", "μs", "microseconds"},
    TimeUnit(60): {"min", "mins", "minute", "minutes"},
    TimeUnit(3600): {"h", "hours"},
    TimeUnit(timecode_rate=25): {"pal"},
    TimeUnit(timecode_rate=30): {"ntsc"},
    FRAMES: {"frame", "frames"},
}
FRAME_RATE_PATTERN = re.compile(r"([1-9]\d{0,3}(?:\.\d{1,9})?) ?fps", re.IGNORECASE)
TIME_WORDS = FILLER_WORDS.union(*UNIT_WORDS.values(), {"hh", "mm", "ff", "smpte", "drop"})


@dataclass(frozen=True)
class TimeColumn:
    """A column of times, with the unit that its name states."""

    name: str
    unit: TimeUnit

    def get_time(self, row: Row) -> TimeValue:
        """Return this column's cell of `row`."""
        return TimeValue(row.get_optional(self.name), self.unit)


def split_words(name: str) -> list[str]:
    """Split a column name into casefolded words: 'Start time', 'start_time' and 'startTime' give the same."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def _split_unbracketed_words(name: str) -> list[str]:
    return split_words(re.sub(r"[(\[].*", "", name))


def find_column(header: Sequence[str], names: Sequence[str]) -> str | None:
    """Return the column that matches the earliest of `names`, ignoring case, punctuation and brackets."""
    columns = {"".join(_split_unbracketed_words(column)): column for column in reversed(header)}
    return next((columns[key] for name in names if (key := name.replace(" ", "")) in columns), None)


def find_time_column(header: Sequence[str], keywords: Sequence[str]) -> TimeColumn | None:
    """Return the time column for the earliest of `keywords` that has one.

    Among columns in several units, frames rank last, because they may be counted at another frame rate.
    """
    ranks = {unit: rank for rank, unit in enumerate(UNIT_WORDS)}
    for keyword in keywords:
        candidates = [TimeColumn(column, _parse_unit(column)) for column in header if _is_time_column(column, keyword)]
        if candidates:
            return min(candidates, key=lambda column: ranks.get(column.unit, len(ranks)))
    return None


def _is_time_column(column: str, keyword: str) -> bool:
    words = _split_unbracketed_words(column)
    if words == ["time", "offset"]:  # In BORIS, this column is not an end time.
        return False
    if words in ([f"{keyword}time"], [f"t{keyword}"]):
        return True
    # 'in' is also a filler, as in 'time in seconds', so as a keyword it must be the first word.
    return keyword in (words[:1] if keyword == "in" else words) and set(words) - {keyword} <= TIME_WORDS


def _parse_unit(column: str) -> TimeUnit:
    unit = next((unit for unit, names in UNIT_WORDS.items() if names & set(split_words(column))), SECONDS)
    if unit == FRAMES and (frame_rate := FRAME_RATE_PATTERN.search(column)):
        return TimeUnit(1 / float(frame_rate[1]))
    return unit
