"""Validates the annotation records of one timeline into sorted, non-overlapping segments."""

import heapq
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count

from brdemo.datasets.formats.elan import is_offset_included
from brdemo.datasets.formats.records import AnnotationRecord, MediaOffset, resolve_decimal_mark
from brdemo.datasets.import_log import ImportLog
from brdemo.errors import InputError
from brdemo.segments import Segment
from brdemo.utils.tables import dedupe_casefolded, format_seconds, validate_text
from brdemo.video.frames import SAMPLES_PER_SECOND
from brdemo.video.probe import VideoMetadata

# One sampling interval: a shorter overlap does not change the labels that a model sees.
OVERLAP_TOLERANCE_SECONDS = 1 / SAMPLES_PER_SECOND
MIN_SEGMENT_SECONDS = 0.01


def get_max_overrun(video: VideoMetadata) -> float:
    """Return the seconds by which labels may pass the end: times are rounded, and players differ on durations."""
    return max(1, video.duration / 500)


def describe_duration(name: str, video: VideoMetadata) -> str:
    """Return a message that states the video's duration, with any probe warnings."""
    return " ".join([f"{name} lasts only {format_seconds(video.duration)}.", *video.warnings])


def _normalize_label(label: str) -> str:
    """Labels are equal if they differ only in case, character width or a final period."""
    return unicodedata.normalize("NFKC", label).casefold().removesuffix(".")


class SegmentBuilder:
    """Builds segments, and gives each label one spelling across all videos, preferring that of `known_labels`."""

    def __init__(self, known_labels: Sequence[str], log: ImportLog) -> None:
        self.log = log
        self.spellings = dedupe_casefolded(known_labels)
        self.spellings_by_key = {_normalize_label(label): label for label in reversed(self.spellings.values())}

    def build_segments(self, records: Sequence[AnnotationRecord], name: str, video: VideoMetadata) -> list[Segment]:
        """Convert `records` to segments, and report the invalid ones. `name` identifies the timeline in messages."""
        for record in records:
            if record.table_frame_count is not None:
                self._check_frame_count(record.source_location, record.table_frame_count, name, video)
        records_by_segment = {}
        max_seconds = video.duration + get_max_overrun(video)
        records = resolve_decimal_mark([record for record in records if record.has_segment], max_seconds)
        shifts = {
            offset: self._choose_shift(offset, records, name, video)
            for offset in dict.fromkeys(record.media_offset for record in records)
        }
        for record in records:
            try:
                if segment := self._build_segment(record, name, video, shifts[record.media_offset]):
                    records_by_segment[segment] = record  # The same segment from two exports counts once.
            except InputError as error:
                self.log.errors.append(f"{record.source_location}: {str(error).removesuffix('.')} ({name}).")
        return self._resolve_overlaps(name, records_by_segment)

    def _check_frame_count(self, source_location: str, frame_count: int, name: str, video: VideoMetadata) -> None:
        """Report a table with one row per frame that does not span the video, since its rate may differ."""
        if abs(video.get_frame_time(frame_count) - video.duration) > get_max_overrun(video):
            is_plausible = video.frame_count / 2 + 1 < frame_count < video.frame_count
            self.log.add_message(
                f"{source_location}: the table ends at frame {frame_count:,}, but {name} has {video.frame_count:,} "
                f"frames{', so the rest has no label' if is_plausible else ''}. If a row is not one frame, add a "
                "column 'time' in seconds.",
                is_note=is_plausible,
            )

    def _choose_shift(
        self, offset: MediaOffset | None, records: Sequence[AnnotationRecord], name: str, video: VideoMetadata
    ) -> float:
        """Return the seconds to add to the times of the records that have this ELAN media offset."""
        if offset is None:
            return 0
        ranges = []
        for record in records:
            if record.media_offset == offset:
                with suppress(InputError):  # Reported with the row.
                    ranges.append(record.to_range(video))
        if is_offset_included(offset, ranges, video.duration):
            return offset.seconds - offset.master_seconds
        self.log.notes.append(
            f"ELAN's media offset of {offset.seconds:g} s was added to the times of {name}. If you exported with "
            "'Add master media time offset to annotation times', export again without it."
        )
        return offset.seconds

    def _build_segment(
        self, record: AnnotationRecord, name: str, video: VideoMetadata, shift_seconds: float
    ) -> Segment | None:
        start, end = (time + shift_seconds for time in record.to_range(video))
        if not (label := validate_text(record.label, "label")):
            raise InputError(f"the label is empty at {format_seconds(start)}.")
        if max(start, end) > video.duration + get_max_overrun(video):
            self._report_overrun(record, f"'{label}' ends at {format_seconds(max(start, end))}", name, video)
            return None
        if end < start:
            raise InputError(f"the end ({end:g} s) is not after the start ({start:g} s).")
        start, end = round(max(start, 0), 3), round(min(end, video.duration), 3)
        if end - start < MIN_SEGMENT_SECONDS:
            timestamp = format_seconds(start)
            self.log.notes.append(
                f"{record.source_location}: '{label}' at {timestamp} of {name} has no length, so it was skipped."
            )
            return None
        first_spelling = self.spellings_by_key.setdefault(_normalize_label(label), label)
        return Segment(self.spellings.setdefault(label.casefold(), first_spelling), start, end)

    def _report_overrun(self, record: AnnotationRecord, description: str, name: str, video: VideoMetadata) -> None:
        advice = "If the times are milliseconds or frames, state the unit in the header: 'end (ms)', 'end (frames)'."
        is_plain_number = record.start.unit.seconds == 1 and record.start.text.isdigit()
        message = f"{record.source_location}: {description}, far past the end: {describe_duration(name, video)}"
        self.log.errors.append(f"{message} {advice}" if is_plain_number and not video.warnings else message)

    def _resolve_overlaps(self, name: str, records_by_segment: Mapping[Segment, AnnotationRecord]) -> list[Segment]:
        """Split an overlap within the tolerance at its midpoint. Otherwise the later segment interrupts the earlier."""
        heap: list[tuple[float, float, int, Segment, AnnotationRecord]] = []
        tie_breaker = count()

        def push_segment(segment: Segment, record: AnnotationRecord) -> None:
            heapq.heappush(heap, (segment.start, -segment.end, next(tie_breaker), segment, record))

        for segment, record in records_by_segment.items():
            push_segment(segment, record)
        resolved: list[tuple[Segment, AnnotationRecord]] = []
        while heap:
            *_, later, record = heapq.heappop(heap)
            if not resolved or resolved[-1][0].end <= later.start:
                resolved.append((later, record))
                continue
            earlier, earlier_record = resolved.pop()
            boundary = later.start
            if (
                earlier.end - later.start < OVERLAP_TOLERANCE_SECONDS
                and earlier.start < later.start
                and earlier.end < later.end
            ):
                boundary = round((later.start + earlier.end) / 2, 3)
            else:
                self.log.add_message(
                    f"{record.source_location}: this segment overlaps the one at {earlier_record.source_location}: "
                    f"'{later.label}' interrupts '{earlier.label}' at {format_seconds(later.start)} of {name}. "
                    "Two behaviours of one subject at once are not supported: a video or region has one label at "
                    "a time.",
                    is_note=record.is_from_benchmark,
                )
            if earlier.start < boundary:
                resolved.append((replace(earlier, end=boundary), earlier_record))
            push_segment(replace(later, start=boundary), record)
            if later.end < earlier.end:
                push_segment(replace(earlier, start=later.end), earlier_record)
        return [segment for segment, _ in resolved]
