"""The records that all annotation parsers produce, before they are matched with videos."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from brdemo.errors import InputError
from brdemo.segments import TimeRange
from brdemo.utils.tables import AMBIGUOUS_NUMBER, OTHER_MARK, infer_decimal_mark, require_seconds
from brdemo.video.probe import VideoMetadata

TIMECODE = re.compile(r"(\d{1,2})[:;](\d\d)[:;](\d\d)([:;])(\d{1,3})")
IN_MILLISECONDS = re.compile(r"(.*\d) ?ms(?:ecs?)?", re.IGNORECASE)


@dataclass(frozen=True)
class TimeUnit:
    """The unit of a time column. A clock time, such as 1:23.5, is read the same in any unit."""

    seconds: float | None = 1
    """The seconds per unit, or None if the unit is a frame of the video."""
    timecode_rate: float | None = None
    """The frame rate of HH:MM:SS:FF timecodes, or None for the video's frame rate."""

    @property
    def is_integral(self) -> bool:
        """Whether values are expected to be integers, as frames and milliseconds are."""
        return self.seconds is None or self.seconds < 1


SECONDS, MILLISECONDS, FRAMES = TimeUnit(), TimeUnit(0.001), TimeUnit(None)


@dataclass(frozen=True)
class TimeValue:
    """An unparsed time. Frames and timecodes cannot be converted until the video is known."""

    text: str
    unit: TimeUnit = SECONDS
    decimal_mark: str | None = None
    """Decides whether 1,250 is 1.25 or 1250. None where it is not known."""

    @classmethod
    def from_seconds(cls, seconds: float) -> "TimeValue":
        """Create a value with microsecond precision."""
        return cls(f"{seconds:.6f}")

    def to_seconds(self, video: VideoMetadata, field_name: str) -> float:
        """Convert to seconds in `video`. `field_name` is 'start' or 'end', for error messages."""
        text, unit, decimal_mark = self.text, self.unit, self.decimal_mark
        if timecode := TIMECODE.fullmatch(text):
            return self._parse_timecode(timecode, video, field_name)
        if milliseconds := IN_MILLISECONDS.fullmatch(text):
            text, unit = milliseconds[1], MILLISECONDS
        if decimal_mark is None and unit.is_integral and (ambiguous := AMBIGUOUS_NUMBER.fullmatch(text)):
            decimal_mark = OTHER_MARK[ambiguous[1]]
        value = require_seconds(text, field_name, decimal_mark)
        if ":" in text or text[-1].isalpha():
            return value
        return video.get_frame_time(value) if unit.seconds is None else value * unit.seconds

    def _parse_timecode(self, timecode: re.Match[str], video: VideoMetadata, field_name: str) -> float:
        rate = self.unit.timecode_rate or video.frame_rate
        seconds, frame = 3600 * int(timecode[1]) + 60 * int(timecode[2]) + int(timecode[3]), int(timecode[5])
        if frame >= rate:
            raise InputError(f"the {field_name} '{self.text}' names frame {frame}, but a second has {rate:.4g} frames.")
        # At 29.97 frames a second, only drop-frame timecode (with a semicolon) matches real time.
        is_real_time = timecode[4] == ";" or self.unit.timecode_rate or abs(round(rate) / rate - 1.001) > 1e-4
        return (seconds if is_real_time else seconds * 1.001) + frame / rate


@dataclass(frozen=True)
class MediaFile:
    """A file of a BORIS playlist, with its duration in seconds if the export states it."""

    name: str | None
    duration: float | None


@dataclass(frozen=True)
class Observation:
    """A BORIS timeline, which starts at `time_offset` seconds and spans the files of `playlist` in order."""

    time_offset: str
    playlist: tuple[MediaFile, ...]


@dataclass(frozen=True)
class MediaOffset:
    """The video time, in seconds, at which ELAN's timeline starts."""

    seconds: float
    master_seconds: float
    """The offset of the first linked file, which an export option adds to every time."""


@dataclass(frozen=True)
class AnnotationRecord:
    """One labelled segment, as an annotation file states it."""

    source_location: str
    """The file and line, for messages."""
    video: str | None
    """None where the file names no video."""
    label: str
    start: TimeValue
    end: TimeValue | None
    """None means the end of the video."""
    end_is_duration: bool = False
    observation: Observation | None = None
    """If set, `start` and `end` are observation times, which determine the video."""
    media_offset: MediaOffset | None = None
    is_video_done: bool | None = None
    """The row's `done` cell, if it has one."""
    is_from_benchmark: bool = False
    """True for a published dataset such as EPIC-KITCHENS, whose missing videos and overlaps are not errors."""
    subject: str = ""
    """The BORIS subject, or empty in other formats."""
    group: str = ""
    region: str = ""
    rectangle: str = ""
    """The region's unparsed X,Y,WIDTH,HEIGHT, if the row states them."""
    table_frame_count: int | None = None
    """Set on one record of a table with one row per frame: the frame at which that table ends."""

    @property
    def is_point(self) -> bool:
        """Whether this is an event without duration."""
        return self.end is not None and self.end.text in ("", self.start.text) and not self.end_is_duration

    @property
    def times(self) -> list[TimeValue]:
        """The start, and the end if there is one."""
        return [self.start, self.end] if self.end else [self.start]

    @property
    def has_segment(self) -> bool:
        """False for a row that only states `is_video_done`."""
        return bool(self.label) or any(time.text for time in self.times)

    def to_range(self, video: VideoMetadata) -> TimeRange:
        """Return the start and end in seconds, without `media_offset`."""
        start = self.start.to_seconds(video, "start")
        if self.end is None:
            return start, video.duration
        if not self.end.text:
            return start, start
        return start, self.end.to_seconds(video, "end") + (start if self.end_is_duration else 0)


@dataclass
class ParsedAnnotations:
    """The content of one annotation file, with notes on what the parser assumed."""

    records: list[AnnotationRecord] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    """The labels of a label list file, which has no records."""


def resolve_decimal_mark(records: Sequence[AnnotationRecord], max_seconds: float = math.inf) -> list[AnnotationRecord]:
    """Set each unknown decimal mark to the one that the times imply, given that none exceeds `max_seconds`."""
    times = [time for record in records for time in record.times if time.decimal_mark is None]
    if not any(AMBIGUOUS_NUMBER.fullmatch(time.text) for time in times):
        return list(records)
    scale = min(0 if time.unit.is_integral else time.unit.seconds or 0 for time in times)
    decimal_mark = infer_decimal_mark((time.text for time in times), max_seconds / scale if scale else math.inf)

    def resolve_time(time: TimeValue) -> TimeValue:
        return replace(time, decimal_mark=time.decimal_mark or decimal_mark)

    return [
        replace(record, start=resolve_time(record.start), end=record.end and resolve_time(record.end))
        for record in records
    ]
