"""Parses BORIS event lists, and converts observation times to times in each media file."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

from brdemo.datasets.formats.columns import VIDEO_NAMES, find_column
from brdemo.datasets.formats.project_csv import TrackColumns
from brdemo.datasets.formats.records import AnnotationRecord, MediaFile, Observation, ParsedAnnotations, TimeValue
from brdemo.errors import InputError
from brdemo.utils.tables import Row, Sheet, parse_seconds

STATUS_NAMES = ("status", "behavior type")
BEHAVIOR_NAMES = ("behavior", "behaviour")
OFFSET_FIELD = "Time offset (s)"
NO_FOCAL_SUBJECT = "No focal subject"
FIRST_PLAYER = "player #1:"
MODIFIER_COLUMN = re.compile(r"Modifiers?(?: #?\d+)?", re.IGNORECASE)
# In seconds. BORIS rounds each file's duration, so a state can end this far into the next file.
BOUNDARY_TOLERANCE = 0.01


def is_event_list(header: Sequence[str]) -> bool:
    """Return whether `header` is that of BORIS's 'tabular events' export."""
    return all(find_column(header, names) for names in (["time"], BEHAVIOR_NAMES, STATUS_NAMES))


def find_subject_column(header: Sequence[str]) -> str | None:
    """Return the 'Subject' column of a table that has BORIS's 'Behavior' column too."""
    return find_column(header, ["subject"]) if find_column(header, BEHAVIOR_NAMES) else None


def parse_subject(row: Row, column: str | None) -> str:
    """Return the row's subject, or "" without a subject column. Some exports leave BORIS's default subject empty."""
    return (row.get_optional(column) or NO_FOCAL_SUBJECT) if column else ""


def pair_events(rows: Sequence[Row], header: Sequence[str], sheet: Sheet) -> ParsedAnnotations:
    """Combine the START and STOP rows of each state in a 'tabular events' export into one record."""
    status_column, video_column = find_column(header, STATUS_NAMES), find_column(header, VIDEO_NAMES)
    time_column, behavior_column = find_column(header, ["time"]), find_column(header, BEHAVIOR_NAMES)
    assert status_column and time_column and behavior_column
    subject_column, track_columns = find_subject_column(header), TrackColumns(header)
    key_columns = [
        *filter(None, [find_column(header, ["observation id"]), subject_column, behavior_column]),
        *filter(MODIFIER_COLUMN.fullmatch, header),
    ]
    preamble_observation = _parse_preamble(sheet)
    result = ParsedAnnotations()
    open_states: dict[tuple[str, ...], AnnotationRecord] = {}
    for row in rows:
        time, name = (
            TimeValue(row.get_optional(time_column)),
            row.get_video_name(video_column) if video_column else None,
        )
        observation = parse_observation(row) or preamble_observation
        event = AnnotationRecord(
            row.source_location,
            name,
            row.get_optional(behavior_column),
            time,
            time,
            observation=observation,
            subject=parse_subject(row, subject_column),
        )
        event = track_columns.fill_record(event, row)
        key, event_type = tuple(map(row.get_optional, key_columns)), row.get_optional(status_column).upper()
        if event_type == "START" and key not in open_states:
            open_states[key] = event
        elif event_type == "STOP" and key in open_states:
            result.records.append(replace(open_states.pop(key), end=time))
        elif event_type == "POINT":
            result.records.append(event)
        else:
            raise row.make_error(
                f"the starts and stops of '{event.label}' do not pair up. Fix unpaired events in BORIS."
            )
    for event in open_states.values():
        result.records.append(replace(event, end=None))
        result.notes.append(
            f"{event.source_location}: '{event.label}' has no STOP, so it lasts until the observation ends."
        )
    return result


def parse_observation(row: Row) -> Observation | None:
    """Read the columns of BORIS 8 and later. Their 'Media file name' ignores the time offset, so it is not used."""
    source = row.get_video_name("Source").partition("|")[0]
    names = source.removeprefix(FIRST_PLAYER).split(";") if source.startswith(FIRST_PLAYER) else []
    if not names and OFFSET_FIELD not in row.cells:
        return None
    durations = row.get_optional("Media duration (s)").partition("|")[0].split(";")[: len(names)]
    playlist = (MediaFile(name, parse_seconds(text)) for name, text in zip_longest(names, durations, fillvalue=""))
    return Observation(row.get_optional(OFFSET_FIELD), tuple(playlist))


def _parse_preamble(sheet: Sheet) -> Observation | None:
    """BORIS 7 writes the time offset and the media files above the table, without their durations."""
    fields = [cells for cells in sheet.split_preamble() if len(cells) > 1]
    offset = next((cells[1] for cells in fields if cells[0] == OFFSET_FIELD), "")
    playlist = tuple(MediaFile(cells[1].replace("\\", "/"), None) for cells in fields if cells[0] == "Player #1")
    return Observation(offset, playlist) if offset or playlist else None


def split_by_media(record: AnnotationRecord, probe_duration: Callable[[str], float]) -> Iterator[AnnotationRecord]:
    """Convert observation time to video time, yielding one record for each media file that `record` covers.

    `probe_duration` returns the seconds of a media file whose duration the export omits.
    """
    if record.observation is None:
        yield record
        return
    offset = _parse_signed_seconds(TimeValue(record.observation.time_offset or "0"), "time offset")
    start = _parse_signed_seconds(record.start, "start") - offset
    end = math.inf if record.end is None else start
    if record.end and record.end.text:
        end = _parse_signed_seconds(record.end, "end") + (start if record.end_is_duration else -offset)
    playlist = record.observation.playlist or (MediaFile(record.video, None),)
    for media in playlist[:-1]:
        duration = media.duration or probe_duration(media.name or "")
        if start < duration - BOUNDARY_TOLERANCE:
            if end <= duration + BOUNDARY_TOLERANCE:
                yield _assign_to_media(record, media, start, end)
                return
            yield _assign_to_media(record, media, start, duration)
        start, end = start - duration, end - duration
    yield _assign_to_media(record, playlist[-1], start, end)


def _assign_to_media(record: AnnotationRecord, media: MediaFile, start: float, end: float) -> AnnotationRecord:
    end_time = None if end == math.inf else TimeValue.from_seconds(max(end, 0))
    start_time = TimeValue.from_seconds(max(start, 0))
    return replace(record, video=media.name, start=start_time, end=end_time, end_is_duration=False, observation=None)


def _parse_signed_seconds(time: TimeValue, field_name: str) -> float:
    """A negative time offset makes an observation's first times negative."""
    seconds = parse_seconds(time.text.removeprefix("-"), time.decimal_mark)
    if seconds is None:
        raise InputError(f"the {field_name} '{time.text}' is not a number of seconds.")
    return -seconds if time.text.startswith("-") else seconds
