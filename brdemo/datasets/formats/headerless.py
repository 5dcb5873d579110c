"""Parses tables without a header: LosslessCut's and Audacity's `start,end,label`, and ELAN's."""

from pathlib import PurePath

from brdemo.datasets.formats.elan import is_comment, parse_elan_line, read_documents
from brdemo.datasets.formats.records import AnnotationRecord, ParsedAnnotations, TimeValue
from brdemo.errors import InputError
from brdemo.utils.tables import SEPARATORS, Line, Sheet, parse_seconds
from brdemo.video.discovery import VIDEO_SUFFIXES


def is_first_row(line: Line) -> bool:
    """Return whether `line` is a data row, and so can start a table without a header."""
    return _parse_line(line) is not None


def read_headerless(sheet: Sheet) -> ParsedAnnotations | None:
    """Parse `sheet`. Return None if its preamble has an unrecognised header, which may state another unit or order."""
    is_title = [sheet.lines[0].separator not in line.strip().strip(SEPARATORS) for line in sheet.preamble]
    if not any(map(is_comment, sheet.preamble)) and not all(is_title):
        return None
    return read_documents(sheet, _read_lines)


def _read_lines(sheet: Sheet) -> ParsedAnnotations:
    result = ParsedAnnotations()
    for line in sheet.lines:
        if (record := _parse_line(line)) is None:
            raise InputError(f"{line.source_location}: expected a start, an end and a label, as in the first row.")
        result.records.append(record)
    return result


def _parse_line(line: Line) -> AnnotationRecord | None:
    video = None
    cells = [cell.strip() for cell in line.cells]
    if cells and PurePath(cells[0]).suffix.lower() in VIDEO_SUFFIXES:
        video, *cells = cells
    has_times = all(not cell or parse_seconds(cell) is not None for cell in cells[:2])
    if has_times and len(cells) >= 3 and any(cells[:2]) and not any(cells[3:]):
        # LosslessCut omits a start or an end that coincides with the video's.
        start, end, label = cells[:3]
        return AnnotationRecord(
            line.source_location, video, label, TimeValue(start or "0"), TimeValue(end) if end else None
        )
    return parse_elan_line(line) if len(cells) == len(line.cells) and line.separator == "\t" else None
