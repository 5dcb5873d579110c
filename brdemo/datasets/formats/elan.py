"""Parses ELAN's tab-delimited export, which by default has no header and each time in up to four formats."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from urllib.parse import unquote

from brdemo.datasets.formats.records import (
    MILLISECONDS,
    SECONDS,
    AnnotationRecord,
    MediaOffset,
    ParsedAnnotations,
    TimeValue,
)
from brdemo.segments import TimeRange
from brdemo.utils.tables import Line, Sheet, parse_seconds
from brdemo.video.discovery import VIDEO_SUFFIXES

TIME_FORMATS = {r"\d\d:\d\d:\d\d\.\d+": SECONDS, r"\d+\.\d+": SECONDS, r"\d+": MILLISECONDS}
LINKED_MEDIA = re.compile(r'"?#(\w+:.*?) -- offset: (-?\d{1,12})')
DOCUMENT_NAME = re.compile(r'"?#(.*\.eaf)\b', re.IGNORECASE)
# In seconds. ELAN's timeline ends with the media, whose duration players measure slightly differently.
END_TOLERANCE = 0.1
ANNOTATION_ID = re.compile(r" \[a\d+\]$")


@dataclass
class DocumentHeader:
    """The file name and linked media in the comment lines above an ELAN document's rows."""

    name: str | None = None
    offsets: dict[str, float] = field(default_factory=dict)
    """In seconds, by linked media file. The master comes first."""

    def read_comment(self, text: str) -> None:
        """Record the linked media file or the document name that `text` states."""
        if media := LINKED_MEDIA.match(text):
            self.offsets[unquote(media[1])] = int(media[2]) / 1000
        elif name := DOCUMENT_NAME.match(text):
            self.name = name[1].replace("\\", "/")

    def link_record(self, record: AnnotationRecord) -> AnnotationRecord:
        """Return `record` with this document's video and media offset."""
        if not self.offsets:
            return replace(record, video=record.video or self.name) if self.name else record
        master = next(iter(self.offsets))
        video = next((url for url in self.offsets if PurePosixPath(url).suffix.lower() in VIDEO_SUFFIXES), master)
        offset = MediaOffset(self.offsets[video], self.offsets[master])
        return replace(record, video=video, media_offset=offset if offset.seconds or offset.master_seconds else None)


def is_comment(text: str) -> bool:
    """Return whether `text` is an ELAN comment that names a document or a linked media file."""
    return bool(LINKED_MEDIA.match(text) or DOCUMENT_NAME.match(text))


def read_documents(sheet: Sheet, read_rows: Callable[[Sheet], ParsedAnnotations]) -> ParsedAnnotations:
    """Call `read_rows` without ELAN's comment lines, and link each record to the media that those above it name."""
    document, follows_row = DocumentHeader(), False
    documents: dict[str, DocumentHeader] = {}
    lines: list[Line] = []
    for text in sheet.preamble:
        document.read_comment(text)
    for line in sheet.lines:
        if lines and is_comment(line.cells[0]) and not any(line.cells[1:]):
            document, follows_row = DocumentHeader() if follows_row else document, False
            document.read_comment(line.cells[0])
        else:
            documents[line.source_location], follows_row = document, True
            lines.append(line)
    result = read_rows(replace(sheet, lines=lines))
    return replace(result, records=[documents[record.source_location].link_record(record) for record in result.records])


def is_offset_included(offset: MediaOffset, ranges: Sequence[TimeRange], duration: float) -> bool:
    """Whether ELAN's export option added the master's offset to `ranges`, which the file does not record."""
    could_be_included = all(start >= offset.master_seconds - 0.001 for start, _ in ranges)
    return could_be_included and any(end + offset.seconds > duration + END_TOLERANCE for _, end in ranges)


def strip_annotation_id(label: str) -> str:
    """Remove a trailing annotation id, such as ' [a12]'."""
    return ANNOTATION_ID.sub("", label)


def parse_elan_line(line: Line) -> AnnotationRecord | None:
    """Parse a line of tier, participant, begin, end, duration, annotation and file. Return None for any other."""
    cells = [cell.strip() for cell in line.cells if cell.strip()]
    files = [cell for cell in cells if cell.lower().endswith(".eaf")]
    cells = [cell for cell in cells if cell not in files]
    for pattern, unit in TIME_FORMATS.items():
        time_indices = [index for index, cell in enumerate(cells) if re.fullmatch(pattern, cell)]
        if len(time_indices) >= 2 and time_indices[0] > 0:
            begin, end = cells[time_indices[0]], cells[time_indices[1]]
            has_duration = len(time_indices) > 2 and _is_duration(cells[time_indices[2]], begin, end)
            cells_per_time = time_indices[1] - time_indices[0]
            label_index = time_indices[0] + cells_per_time * (3 if has_duration else 2)
            label = strip_annotation_id(cells[label_index]) if label_index < len(cells) else ""
            return AnnotationRecord(
                line.source_location, files[0] if files else None, label, TimeValue(begin, unit), TimeValue(end, unit)
            )
    return None


def _is_duration(*cells: str) -> bool:
    duration, begin, end = (parse_seconds(cell) or 0 for cell in cells)
    return abs(begin + duration - end) < 0.01
