"""Parses tables with a header: those of brdemo, BORIS, ELAN, VIA, EPIC-KITCHENS and LosslessCut, and custom ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from brdemo.datasets.formats import boris
from brdemo.datasets.formats.columns import (
    DURATION_NAMES,
    END_NAMES,
    LABEL_NAMES,
    START_NAMES,
    VIDEO_NAMES,
    find_column,
    find_time_column,
    split_words,
)
from brdemo.datasets.formats.elan import read_documents, strip_annotation_id
from brdemo.datasets.formats.label_studio import is_label_studio_header, read_label_studio_rows
from brdemo.datasets.formats.project_csv import DONE_COLUMN, TrackColumns, parse_done
from brdemo.datasets.formats.records import AnnotationRecord, ParsedAnnotations
from brdemo.datasets.formats.via import is_via_header, read_via_rows
from brdemo.utils.tables import Row, Sheet

ELAN_METADATA_NAMES = ("file", "file path", "entry description")


def is_header(cells: Sequence[str]) -> bool:
    """Return whether `cells` are the header of a supported annotation table."""
    if is_label_studio_header(cells) or is_via_header(cells) or boris.is_event_list(cells):
        return True
    has_times = find_time_column(cells, START_NAMES) and find_time_column(cells, (*END_NAMES, *DURATION_NAMES))
    return bool(has_times and _find_label_columns(cells))


def read_sheet(sheet: Sheet) -> ParsedAnnotations:
    """Parse a sheet whose first line satisfies `is_header`."""
    return read_documents(sheet, _read_rows)


def _read_rows(sheet: Sheet) -> ParsedAnnotations:
    """Parse each run of rows by its own header, since a file may be several concatenated exports."""
    result = ParsedAnnotations()
    for header, group in groupby(sheet.parse_rows(is_header), key=lambda row: tuple(row.cells)):
        rows = list(group)
        if is_label_studio_header(header):
            tasks = read_label_studio_rows(rows)
            result.records += tasks.records
            result.notes += tasks.notes
        elif is_via_header(header):
            result.records += read_via_rows(rows, sheet)
        elif boris.is_event_list(header):
            events = boris.pair_events(rows, header, sheet)
            result.records += events.records
            result.notes += events.notes
        else:
            result.records += _parse_segment_rows(rows, header)
    return result


def _find_label_columns(header: Sequence[str]) -> list[str]:
    """Return the label column or, for ELAN, one column per tier, each under the tier's name."""
    if label := find_column(header, LABEL_NAMES):
        return [label]
    if not any(column.startswith("Begin Time - ") for column in header):
        return []
    return [
        column for column in header if column and " - " not in column and not find_column([column], ELAN_METADATA_NAMES)
    ]


def _parse_segment_rows(rows: Sequence[Row], header: Sequence[str]) -> Iterator[AnnotationRecord]:
    start, end = find_time_column(header, START_NAMES), find_time_column(header, END_NAMES)
    end_or_duration = end or find_time_column(header, DURATION_NAMES)
    assert start and end_or_duration
    video_column, label_columns = find_column(header, VIDEO_NAMES), _find_label_columns(header)
    is_elan, is_epic = split_words(start.name)[:2] == ["begin", "time"], label_columns == ["narration"]
    done_column = find_column(header, [DONE_COLUMN])
    subject_column, track_columns = boris.find_subject_column(header), TrackColumns(header)
    for row in rows:
        name = row.get_video_name(video_column) if video_column else None
        record = AnnotationRecord(
            row.source_location,
            name,
            label="",
            start=start.get_time(row),
            end=end_or_duration.get_time(row),
            end_is_duration=end is None,
            observation=boris.parse_observation(row),
            is_video_done=parse_done(row, done_column),
            subject=boris.parse_subject(row, subject_column),
        )
        record = track_columns.fill_record(record, row)
        # A row has no times if its video has no actions, as in brdemo's export, or is not labelled yet.
        has_times = record.start.text or end_or_duration.get_time(row).text
        for column in label_columns:
            if (label := row.get_optional(column)) or (has_times and not is_elan):
                yield replace(record, label=strip_annotation_id(label) if is_elan else label, is_from_benchmark=is_epic)
        if not has_times and record.is_video_done is not None:
            yield record
