"""Splits a video's annotation records into tracks by subject and region, and reads each track's rectangle and group."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from brdemo.datasets.formats.records import AnnotationRecord, ParsedAnnotations
from brdemo.datasets.import_log import ImportLog
from brdemo.errors import InputError
from brdemo.regions import Region, parse_region
from brdemo.utils.tables import dedupe_casefolded, normalize_text


class Track(NamedTuple):
    """One timeline of labels: the name of a video, and that of a region, which is empty for the whole frame."""

    video: str
    region: str = ""

    def __str__(self) -> str:
        return f"{self.video} (region {self.region})" if self.region else self.video


class MultipleSubjectsError(InputError):
    """A video has the behaviours of several subjects, and neither a subject nor regions were given."""

    def __init__(self, video_name: str, subjects: Sequence[str]) -> None:
        self.subjects = list(subjects)
        super().__init__(
            f"The table has several subjects for {video_name}: {_format_names(subjects)}. Choose one with --subject, "
            "or define a region with the name of each."
        )


def select_subject(tables: Mapping[Path, ParsedAnnotations], subject: str) -> dict[Path, ParsedAnnotations]:
    """Return `tables` without the records of other subjects. Raise InputError if no record has `subject`."""
    subjects = _list_subjects(record for table in tables.values() for record in table.records)
    if (key := normalize_text(subject).casefold()) not in subjects:
        advice = (
            f"Choose from: {_format_names(subjects.values())}." if subjects else "It has no BORIS 'Subject' column."
        )
        raise InputError(f"The table has no subject '{subject}'. {advice}")
    return {
        path: replace(table, records=[record for record in table.records if record.subject.casefold() in ("", key)])
        for path, table in tables.items()
    }


def split_into_tracks(
    video_name: str, records: Sequence[AnnotationRecord], region_names: Iterable[str], log: ImportLog
) -> dict[Track, list[AnnotationRecord]]:
    """Group the records of one video by their `region` cell, or by the region that is named like their subject.

    Raise `MultipleSubjectsError` rather than merge the states of several subjects into one track.
    """
    known_names = dedupe_casefolded(region_names)
    spellings = dedupe_casefolded([*known_names.values(), *(record.region for record in records)])
    tracks = defaultdict(list)
    for record in records:
        region_name = spellings[record.region.casefold()] or known_names.get(record.subject.casefold(), "")
        tracks[Track(video_name, region_name)].append(record)
    whole_frame = Track(video_name)
    has_subject_regions = any(record.subject.casefold() in known_names for record in records)
    if has_subject_regions and (other_subjects := _list_subjects(tracks.get(whole_frame, ()))):
        log.notes.append(
            f"Subjects of {video_name} without a region of their name were left out: "
            f"{_format_names(other_subjects.values())}."
        )
        tracks[whole_frame] = [record for record in tracks[whole_frame] if not record.subject]
    for track, track_records in tracks.items():
        if len(subjects := _list_subjects(record for record in track_records if not record.is_point)) > 1:
            raise MultipleSubjectsError(str(track), list(subjects.values()))
    return {track: track_records for track, track_records in tracks.items() if track_records}


def read_group(track: Track, records: Sequence[AnnotationRecord]) -> str:
    """Return the group that any of `records` states, or "". Raise InputError if they state several."""
    grouped_records = [record for record in records if record.group]
    for record in grouped_records:
        if record.group.casefold() != grouped_records[0].group.casefold():
            raise InputError(
                f"{record.source_location}: {track} has the group '{record.group}' here, but "
                f"'{grouped_records[0].group}' at {grouped_records[0].source_location}. A video or region belongs to "
                "one group."
            )
    return grouped_records[0].group if grouped_records else ""


def read_region(track: Track, records: Sequence[AnnotationRecord]) -> Region | None:
    """Return the rectangle that `records` state for the track's region. Raise InputError if invalid or ambiguous."""
    region = None
    for rectangle, record in {record.rectangle: record for record in records if record.rectangle}.items():
        try:
            stated_region = parse_region(f"{track.region}={rectangle}")
        except InputError as error:
            raise InputError(f"{record.source_location}: {error}") from error
        if region and stated_region != region:
            raise InputError(
                f"{record.source_location}: {track} has two rectangles, {region.format_rectangle()} and {rectangle}."
            )
        region = stated_region
    return region


def _list_subjects(records: Iterable[AnnotationRecord]) -> dict[str, str]:
    return dedupe_casefolded(record.subject for record in records if record.subject)


def _format_names(names: Iterable[str]) -> str:
    return ", ".join(f"'{name}'" for name in names)
