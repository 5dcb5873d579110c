"""Parses WebVTT, SRT and chapter lists. These formats do not name their video."""

import html
import re
from itertools import pairwise

from brdemo.datasets.formats.records import AnnotationRecord, ParsedAnnotations, TimeValue

CUE_TIMES = re.compile(r"[ \t]*([\d:.,]+)[ \t]*-->[ \t]*([\d:.,]+)")
MARKUP = re.compile(r"<[^<>]*>|\{\\[^{}]*\}")
CHAPTER = re.compile(r"(\d+(?::\d\d){1,2}) +(?:- +)?(\S.*)")
FIRST_CHAPTER_TITLE = "Start"
"""The title that brdemo's chapter export gives to the time before the first action."""


def has_cues(text: str) -> bool:
    """Return whether `text` looks like WebVTT or SRT."""
    return text.startswith("WEBVTT") or any(map(CUE_TIMES.match, text.splitlines()[:10]))


def read_cues(text: str, file_name: str) -> ParsedAnnotations:
    """Parse each WebVTT or SRT cue as a segment, with its text as the label."""
    result, lines = ParsedAnnotations(), text.split("\n")
    for line_number, line in enumerate(lines, 1):
        if "-->" in line:
            start, _, end = line.partition("-->")
            end_index = line_number
            while end_index < len(lines) and lines[end_index].strip() and "-->" not in lines[end_index]:
                end_index += 1
            label = html.unescape(MARKUP.sub("", " ".join(lines[line_number:end_index])))
            end = next(iter(end.split()), "")  # The cue's settings follow it.
            result.records.append(
                AnnotationRecord(
                    f"{file_name}, line {line_number}", None, label, TimeValue(start.strip()), TimeValue(end)
                )
            )
    return result


def read_chapters(text: str, file_name: str) -> ParsedAnnotations | None:
    """Parse lines such as `1:23 title`. Return None if `text` is not a chapter list."""
    chapters = []
    for line_number, line in enumerate(text.split("\n"), 1):
        if chapter := CHAPTER.fullmatch(line.strip()):
            chapters.append(
                AnnotationRecord(f"{file_name}, line {line_number}", None, chapter[2], TimeValue(chapter[1]), None)
            )
        elif line.strip():
            return None
    if not chapters:
        return None
    records = [
        AnnotationRecord(current.source_location, None, current.label, current.start, following.start)
        for current, following in pairwise(chapters)
    ] + chapters[-1:]
    note = f"{file_name} lists chapters, which have no ends, so each was assumed to last until the next."
    return ParsedAnnotations(records[1:] if records[0].label == FIRST_CHAPTER_TITLE else records, [note])
