"""Reads and writes the optional columns of segments.csv: `done`, `group`, `region` and the region's rectangle."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from brdemo.datasets.formats.columns import find_column
from brdemo.datasets.formats.records import AnnotationRecord
from brdemo.regions import Region
from brdemo.segments import SEGMENT_COLUMNS, Segment
from brdemo.utils.tables import Row, format_csv

DONE_COLUMN, GROUP_COLUMN, REGION_COLUMN = "done", "group", "region"
RECTANGLE_COLUMNS = ("region_x", "region_y", "region_width", "region_height")
DONE_VALUES = dict.fromkeys(("yes", "y", "true", "1"), True) | dict.fromkeys(("no", "n", "false", "0"), False)


@dataclass(frozen=True)
class ExportedTrack:
    """The labels of a video or of one of its regions. `is_done` means that unlabelled time has no action."""

    video: str
    segments: Sequence[Segment]
    is_done: bool
    region: Region | None = None
    group: str = ""


class TrackColumns:
    """The columns of `header` that state a row's group, region and rectangle."""

    def __init__(self, header: Sequence[str]) -> None:
        self.group, self.region, *self.rectangle = (
            find_column(header, [name.replace("_", " ")]) for name in (GROUP_COLUMN, REGION_COLUMN, *RECTANGLE_COLUMNS)
        )
        self.names = [self.group, self.region, *self.rectangle]

    def fill_record(self, record: AnnotationRecord, row: Row) -> AnnotationRecord:
        """Return `record` with the cells of these columns. The rectangle's numbers may have decimal commas."""
        group, region, *numbers = (row.get_optional(column) if column else "" for column in self.names)
        rectangle = ",".join(number.replace(",", ".") for number in numbers) if any(numbers) else ""
        return replace(record, group=group, region=region, rectangle=rectangle)


def parse_done(row: Row, column: str | None) -> bool | None:
    """Return None if the row does not say whether its video is completely labelled."""
    return DONE_VALUES.get(row.get_optional(column).casefold()) if column else None


def format_tracks_csv(tracks: Sequence[ExportedTrack]) -> str:
    """Return a segments table, with the optional columns that `tracks` need.

    It has a `done` column unless the tracks with segments are exactly the done ones.
    """
    header = list(SEGMENT_COLUMNS)
    if any(bool(track.segments) != track.is_done for track in tracks):
        header.append(DONE_COLUMN)
    if any(track.group for track in tracks):
        header.append(GROUP_COLUMN)
    if any(track.region for track in tracks):
        header += [REGION_COLUMN, *RECTANGLE_COLUMNS]
    rows = [row for track in tracks for row in _build_rows(track)]
    return format_csv(header, ([row.get(column, "") for column in header] for row in rows))


def _build_rows(track: ExportedTrack) -> list[dict[str, object]]:
    cells: dict[str, object] = {
        "video": track.video,
        DONE_COLUMN: "yes" if track.is_done else "no",
        GROUP_COLUMN: track.group,
    }
    if region := track.region:
        cells[REGION_COLUMN] = region.name
        cells |= zip(RECTANGLE_COLUMNS, (region.x, region.y, region.width, region.height), strict=True)
    if not track.segments:
        return [cells] if track.is_done else []
    return [{**cells, "start": segment.start, "end": segment.end, "label": segment.label} for segment in track.segments]
