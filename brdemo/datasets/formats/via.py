"""Parses VIA 3's two CSV exports: temporal segments alone, and the project with its attribute definitions."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from brdemo.datasets.formats.records import AnnotationRecord, TimeValue
from brdemo.utils.tables import Row, Sheet

ATTRIBUTE_LINE = re.compile(r"# ATTRIBUTE = (\{.*\})")
# VIA numbers options by default. A checkbox attribute joins its selected ids with commas.
OPTION_IDS = re.compile(r"\d+(?:,\d+)*")


def is_via_header(header: Sequence[str]) -> bool:
    """Return whether `header` is that of either CSV export."""
    has_times = "temporal_coordinates" in header or "temporal_segment_start" in header
    return has_times and "file_list" in header and "metadata" in header


def read_via_rows(rows: Sequence[Row], sheet: Sheet) -> Iterator[AnnotationRecord]:
    """Label each segment with its first non-empty attribute, with option ids resolved to their text."""
    row = rows[0]
    try:
        attributes = json.loads(
            next((match[1] for line in sheet.preamble if (match := ATTRIBUTE_LINE.match(line))), "{}")
        )
        segments = []
        for row in rows:
            if times := _parse_times(row):
                values = json.loads(row.cells["metadata"]).items()
                key, value = next(((key, str(value)) for key, value in values if value != ""), ("", ""))
                segments.append((row, times, key, value))
        text_attributes = {key for _, _, key, value in segments if not OPTION_IDS.fullmatch(value)}
        for row, times, key, value in segments:
            if key not in attributes and key not in text_attributes:
                raise row.make_error(
                    f"'{value}' is the id of an option of VIA's attribute '{key}', and this file lacks the options' "
                    "names. Use VIA's other CSV export, of the whole project, which lists them."
                )
            label = _resolve_options(row, value, attributes.get(key, {}).get("options") or {})
            video = json.loads(row.cells["file_list"])[0]
            yield AnnotationRecord(row.source_location, str(video), label, TimeValue(times[0]), TimeValue(times[-1]))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise row.make_error("this is not a valid VIA row. Export the file again.") from error


def _parse_times(row: Row) -> list[str]:
    """Return no times for a row that describes a whole file, and one for a single frame."""
    if "temporal_coordinates" in row.cells:
        return [str(time) for time in json.loads(row.cells["temporal_coordinates"])]
    times = [row.get_optional("temporal_segment_start"), row.get_optional("temporal_segment_end")]
    return times if any(times) else []


def _resolve_options(row: Row, value: str, options: Mapping[str, Any]) -> str:
    option_ids = [value] if value in options else value.split(",")
    if all(option_id in options for option_id in option_ids):
        return ", ".join(str(options[option_id]) for option_id in option_ids)
    if options and OPTION_IDS.fullmatch(value):
        raise row.make_error(
            f"the attribute has no option with the id '{value}'. Choose an option for this segment in VIA."
        )
    return value
