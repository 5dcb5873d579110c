"""Detects the format of an annotation file from its content, whatever its extension, and parses it."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from brdemo.datasets.formats.frame_table import read_frame_tables
from brdemo.datasets.formats.headerless import is_first_row, read_headerless
from brdemo.datasets.formats.label_studio import read_tasks
from brdemo.datasets.formats.records import AnnotationRecord, ParsedAnnotations, TimeValue, resolve_decimal_mark
from brdemo.datasets.formats.spreadsheets import is_header, read_sheet
from brdemo.datasets.formats.subtitles import has_cues, read_chapters, read_cues
from brdemo.errors import InputError
from brdemo.utils.tables import find_sheets, read_lines, read_text
from brdemo.utils.workbooks import is_workbook

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".json", ".jsonl", ".vtt", ".srt")
LABEL_LIST_FILE = "labels.txt"
MAX_MEGABYTES = 50
JSON_START = re.compile(r'\s*(?:\[\s*[\]{]|\{\s*")')
WHITESPACE = re.compile(r"[\s\ufeff]*")


def read_annotations(path: Path) -> ParsedAnnotations:
    """Parse an annotation file of any supported format, or a label list. Raise InputError for any other file."""
    result = _read_file(path)
    return replace(result, records=resolve_decimal_mark(result.records))


def _read_file(path: Path) -> ParsedAnnotations:
    if path.is_file() and path.stat().st_size > MAX_MEGABYTES << 20:
        raise InputError(f"{path.name} is larger than {MAX_MEGABYTES} MB, the limit for an annotation file.")
    if not is_workbook(path):
        text = read_text(path)
        if not text.strip():
            raise InputError(f"{path.name} is empty.")
        if JSON_START.match(text):
            return _read_json(text, path.name)
        if has_cues(text):
            return read_cues(text, path.name)
        if chapters := read_chapters(text, path.name):
            return chapters
    sheet_results = [read_sheet(sheet) for sheet in find_sheets(path, lambda line: is_header(line.column_names))]
    if not sheet_results:
        sheet_results = [parsed for sheet in find_sheets(path, is_first_row) if (parsed := read_headerless(sheet))]
    # The name is checked last, because Audacity exports a table as labels.txt.
    if not sheet_results and path.name.casefold() == LABEL_LIST_FILE:
        return ParsedAnnotations(labels=read_lines(path))
    if not (sheet_results := sheet_results or read_frame_tables(path)):
        raise InputError(
            f"{path.name} needs a header line with the columns video, start, end, label, or must be an export of "
            "BORIS, ELAN, VIA, Label Studio, LosslessCut, DeepEthogram or SimBA, or WebVTT or SRT."
        )
    records = [record for parsed in sheet_results for record in parsed.records]
    return ParsedAnnotations(records, [note for parsed in sheet_results for note in parsed.notes])


def _read_json(text: str, file_name: str) -> ParsedAnnotations:
    """Parse brdemo's recognition results, single or concatenated, or Label Studio's tasks."""
    try:
        items = {
            f"{file_name}, item {item_number}": item for item_number, item in enumerate(_iterate_json_items(text), 1)
        }
        results = {
            source_location: item for source_location, item in items.items() if "duration" in item and "actions" in item
        }
        if not results:
            return read_tasks(items)
        return ParsedAnnotations(
            [
                AnnotationRecord(
                    source_location,
                    str(result["video"]),
                    str(action["label"]),
                    TimeValue(str(action["start"])),
                    TimeValue(str(action["end"])),
                )
                for source_location, result in results.items()
                for action in result["actions"]
            ]
        )
    except json.JSONDecodeError as error:
        raise InputError(f"{file_name}, line {error.lineno}: this is not valid JSON ({error.msg}).") from error
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        raise InputError(f"{file_name} is JSON, but neither brdemo's nor Label Studio's export.") from error


def _iterate_json_items(text: str) -> Iterator[Any]:
    """Yield the values of concatenated JSON documents, with top-level lists flattened."""
    position = 0
    while (whitespace := WHITESPACE.match(text, position)) and whitespace.end() < len(text):
        value, position = json.JSONDecoder().raw_decode(text, whitespace.end())
        yield from value if isinstance(value, list) else [value]
