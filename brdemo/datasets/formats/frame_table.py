"""Parses tables with one row per frame and one 0/1 column per label, as DeepEthogram, SimBA and BORIS write them."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from brdemo.datasets.formats.columns import VIDEO_NAMES, TimeColumn, find_column, find_time_column
from brdemo.datasets.formats.project_csv import TrackColumns
from brdemo.datasets.formats.records import FRAMES, AnnotationRecord, ParsedAnnotations, TimeUnit, TimeValue
from brdemo.utils.tables import Line, Row, Sheet, find_sheets, parse_seconds

ABSENT, PRESENT, UNLABELLED = 0, 1, -1
FLAGS = {
    **dict.fromkeys(("", "0", "0.0", "0,0", "false"), ABSENT),
    **dict.fromkeys(("1", "1.0", "1,0", "true"), PRESENT),
    # DeepEthogram's mark for a frame that has not been labelled yet.
    **dict.fromkeys(("-1", "-1.0"), UNLABELLED),
}
# pandas writes its index under an empty name, and reads that back as 'Unnamed: 0'.
FRAME_NAMES = ("frame", "frames", "frame number", "frame index", "frame id", "index", "unnamed 0")
TIME_NAMES = ("time", "timestamp", "seconds", "t")
BACKGROUND_NAMES = ("background",)
PROBABILITY_PREFIX = "Probability_"
# Such as the video, group, region or a comment.
MAX_TEXT_CELLS = 3
# A column with more distinct values besides the flags is a measurement, not a label with typing errors.
MAX_INVALID_VALUES = 3
# A longer interval between two rows, relative to the median, means that rows are missing.
MAX_RELATIVE_STEP = 1.5


def read_frame_tables(path: Path) -> list[ParsedAnnotations]:
    """Parse each sheet of `path` that has this format. The header has no fixed names, so the rows identify it."""
    return [parsed for sheet in find_sheets(path, _is_frame_row) if (parsed := _read_sheet(sheet))]


def _is_frame_row(line: Line) -> bool:
    cells = [cell.strip().casefold() for cell in line.cells if cell.strip()]
    return any(cell in FLAGS for cell in cells) and sum(map(_is_text, cells)) <= MAX_TEXT_CELLS


def _is_text(cell: str) -> bool:
    cell = cell.strip().casefold()
    return cell not in (*FLAGS, "nan") and parse_seconds(cell.removeprefix("-")) is None


def _read_sheet(sheet: Sheet) -> ParsedAnnotations | None:
    header_cells = next((cells for cells in reversed(sheet.split_preamble()) if any(map(str.strip, cells))), None)
    if header_cells is None or len(sheet.lines) < 2:
        return None
    header_line = replace(sheet.lines[0], cells=header_cells)
    header = header_line.column_names
    if any(map(str.strip, sheet.lines[0].cells[len(header) :])):
        return None
    rows = Sheet([], [header_line, *sheet.lines]).parse_rows(lambda names: names == header)
    video_column, track_columns = find_column(header, VIDEO_NAMES), TrackColumns(header)
    position_column = _find_position_column(header)
    metadata_columns = {"", video_column, *track_columns.names, position_column and position_column.name}
    columns = [column for column in rows[0].cells if column not in metadata_columns]
    has_text_column = any(_is_text(rows[0].cells[column]) for column in columns)
    if find_time_column(header, ["start", "begin", "onset"]) or (has_text_column and not position_column):
        return None  # Probably a table of segments, with a missing or unknown column.
    if not (label_columns := _select_label_columns(rows, columns)):
        return None
    result = ParsedAnnotations()
    if ignored := [
        column for column in columns if column not in label_columns and not find_column([column], FRAME_NAMES)
    ]:
        result.notes.append(
            f"{rows[0].source_location}: the labels are the columns {', '.join(label_columns)}. The other "
            f"{len(ignored):,}, such as '{ignored[0]}', have other values or precede a measurement, and were left out."
        )
    rows_by_track = defaultdict(list)
    for row in rows:
        video = row.get_video_name(video_column) if video_column else None
        rows_by_track[video, row.get_optional(track_columns.region) if track_columns.region else ""].append(row)
    for (video, _), track_rows in rows_by_track.items():
        empty_record = AnnotationRecord(track_rows[0].source_location, video, "", TimeValue(""), TimeValue(""))
        template = track_columns.fill_record(empty_record, track_rows[0])
        result.records += _build_records(template, track_rows, label_columns, position_column)
    return result


def _find_position_column(header: Sequence[str]) -> TimeColumn | None:
    """Return the column of times or else of frame numbers. Without one, the rows are consecutive frames."""
    if time_column := find_time_column(header, TIME_NAMES):
        return time_column
    frame_column = find_column(header, FRAME_NAMES) or (None if header[0] else "")
    return None if frame_column is None else TimeColumn(frame_column, FRAMES)


def _select_label_columns(rows: Sequence[Row], columns: Sequence[str]) -> list[str]:
    """Return the columns of flags. SimBA's come after its measurements, some of which have only 0 and 1 too."""
    if predicted_columns := [column for column in columns if PROBABILITY_PREFIX + column in columns]:
        return predicted_columns
    label_columns: list[str] = []
    for column in reversed(columns):
        values = {row.cells.get(column, "").strip().casefold() for row in rows}
        other_values = values - FLAGS.keys()
        numbers = [number for value in other_values if (number := parse_seconds(value.removeprefix("-"))) is not None]
        has_flags = bool(values - other_values - {""}) or not other_values
        if has_flags and len(other_values) <= MAX_INVALID_VALUES and not any(number % 1 for number in numbers):
            label_columns.insert(0, column)
        elif label_columns and numbers:
            break
    return label_columns


def _build_records(
    template: AnnotationRecord, rows: Sequence[Row], label_columns: Sequence[str], position_column: TimeColumn | None
) -> Iterator[AnnotationRecord]:
    """Yield a record that says whether the video is done, then one for each run of rows in which a label is present."""
    unit = position_column.unit if position_column else FRAMES
    starts, ends = _compute_row_ranges(rows, position_column)
    flags = {column: [_parse_flag(row, column) for row in rows] for column in label_columns}
    yield replace(
        template,
        is_video_done=not any(UNLABELLED in column_flags for column_flags in flags.values()),
        table_frame_count=round(ends[-1]) if unit == FRAMES else None,
    )
    for first_index, last_index, label in sorted(_find_label_runs(flags, starts, ends)):
        yield replace(
            template,
            source_location=rows[first_index].source_location,
            label=label,
            start=_format_position(starts[first_index], unit),
            end=_format_position(ends[last_index], unit),
        )


def _find_label_runs(
    flags: Mapping[str, Sequence[int]], starts: Sequence[float], ends: Sequence[float]
) -> Iterator[tuple[int, int, str]]:
    """Yield `(first row index, last row index, label)`. A run ends where rows are missing."""
    for label, label_flags in flags.items():
        if find_column([label], BACKGROUND_NAMES):
            continue
        first_index = None
        for index, flag in enumerate(label_flags):
            if flag != PRESENT:
                continue
            first_index = index if first_index is None else first_index
            if index + 1 == len(starts) or label_flags[index + 1] != PRESENT or ends[index] < starts[index + 1]:
                yield first_index, index, label
                first_index = None


def _compute_row_ranges(rows: Sequence[Row], column: TimeColumn | None) -> tuple[list[float], list[float]]:
    """Return the start and the end of each row, in the unit of `column`. Frame numbers may count from 0 or 1."""
    starts = [_parse_position(row, column) if column else index for index, row in enumerate(rows)]
    if column and column.unit == FRAMES and starts[0] == 1:
        starts = [start - 1 for start in starts]
    for row, (previous_start, start) in zip(rows[1:], pairwise(starts), strict=True):
        if start <= previous_start:
            raise row.make_error("the frame numbers or times must increase. For several videos, add a column 'video'.")
    step = statistics.median([following - start for start, following in pairwise(starts)] or [1])
    ends = [
        following if following - start <= MAX_RELATIVE_STEP * step else start + step
        for start, following in pairwise(starts)
    ]
    return starts, [*ends, starts[-1] + step]


def _parse_position(row: Row, column: TimeColumn) -> float:
    if (position := parse_seconds(text := row.get_optional(column.name))) is None:
        raise row.make_error(f"'{text}' is not a frame number or a time.")
    return position


def _format_position(position: float, unit: TimeUnit) -> TimeValue:
    return TimeValue(f"{position:.6f}", unit)


def _parse_flag(row: Row, column: str) -> int:
    if (flag := FLAGS.get(text := row.cells.get(column, "").strip().casefold())) is None:
        raise row.make_error(f"the column '{column}' has '{text}', but a label's column may only have 0 and 1.")
    return flag
