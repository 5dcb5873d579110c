"""Export a `Recognition` as JSON, CSV, WebVTT or a chapter list."""

import html
import json
import logging
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from itertools import count
from pathlib import Path, PurePosixPath

from brdemo.actions.chapters import build_chapters, get_chapter_warning
from brdemo.actions.results import Procedure, Recognition
from brdemo.errors import InputError
from brdemo.utils.filesystem import atomic_write, get_output_subdirectory, sanitize_name, truncate_name
from brdemo.utils.tables import format_csv

# File names are limited to 255 bytes. The rest is reserved for a copy number and the longest suffix.
MAX_STEM_BYTES = 230
MAX_REGION_BYTES = 40

logger = logging.getLogger("brdemo")


def to_json(result: Recognition) -> str:
    """Return `result.to_dict()` as indented JSON."""
    return json.dumps(result.to_dict(), indent=2, ensure_ascii=False) + "\n"


def to_csv(result: Recognition) -> str:
    """Return one row per action, with the columns of segments.csv, so that a corrected copy can train a model."""
    header, rows = result.get_columns(), result.to_rows()
    if (procedure := result.procedure) is None:
        return format_csv(header, rows)
    statuses = {(step.label.casefold(), time): step.status for step in procedure.steps for time in step.times}
    # Undetected steps have no row, so they are listed next to the verdict.
    not_found = "; ".join(f"{step.label}: {step.format_status()}" for step in procedure.steps if not step.times)
    procedure_rows = [
        (*row, statuses.get((action.label.casefold(), (action.start, action.end)), ""), procedure.verdict, not_found)
        for row, action in zip(rows, result.actions, strict=True)
    ]
    identity = {"video": result.video, "region": result.region}
    verdict_row = (*(identity.get(column, "") for column in header), "", procedure.verdict, not_found)
    return format_csv([*header, "status", "verdict", "steps_not_found"], procedure_rows or [verdict_row])


def to_webvtt(result: Recognition) -> str:
    """Return one cue per action, after a NOTE block with the procedure's verdict if there is one."""
    cues = (
        f"{_format_timestamp(action.start)} --> {_format_timestamp(action.end)}\n"
        f"{html.escape(action.label, quote=False)}\n"
        for action in result.actions
    )
    notes = [_format_webvtt_note(result.procedure)] if result.procedure else []
    return "\n".join(["WEBVTT\n", *notes, *cues])


def _format_webvtt_note(procedure: Procedure) -> str:
    """Return a NOTE block, which players do not display. It is escaped, because '-->' would terminate it."""
    lines = [
        f"NOTE Verdict: {procedure.verdict}",
        *(f"{step.label}: {step.format_status()}" for step in procedure.steps),
    ]
    return html.escape("\n".join(lines), quote=False) + "\n"


def to_chapters(result: Recognition) -> str:
    """Return a chapter list for a video's description, with times as MM:SS or HH:MM:SS."""
    return "".join(
        f"{_format_timestamp(chapter.start)[:-4].removeprefix('00:')} {chapter.title}\n"
        for chapter in build_chapters(result)
    )


FORMATS: dict[str, tuple[str, Callable[[Recognition], str]]] = {
    "json": (".json", to_json),
    "csv": (".csv", to_csv),
    "vtt": (".vtt", to_webvtt),
    "chapters": (".chapters.txt", to_chapters),
}


def parse_formats(names: str | Iterable[str] | None) -> list[str]:
    """Return the keys of `FORMATS` that `names` lists, as in 'csv' or 'csv, vtt', or all keys if it is empty."""
    text = names if isinstance(names, str) else ",".join(names or ())
    requested_names = [name.lstrip(".") for name in text.replace(",", " ").lower().split()]
    if unknown_names := [name for name in requested_names if name not in FORMATS]:
        raise InputError(f"There is no format '{unknown_names[0]}'. Choose from: {', '.join(FORMATS)}.")
    return [name for name in FORMATS if name in requested_names or not requested_names]


def write_exports(result: Recognition, folder: str | Path, formats: str | Iterable[str] | None = None) -> list[Path]:
    """Write `result` in each of `formats` under the directory `folder`, and return the paths.

    The files take the video's name, its region and its relative directory. An existing file is never overwritten:
    an identical one is reused, and a different one makes the new names end in -2, -3 and so on.
    """
    format_names = parse_formats(formats)
    paths = write_export_files(result, folder, format_names)
    if "chapters" in format_names and (warning := get_chapter_warning(result)):
        logger.warning("%s: %s", result.video, warning)
    return paths


def write_export_files(
    result: Recognition, output_directory: str | Path, format_names: Iterable[str] = FORMATS
) -> list[Path]:
    """Like `write_exports`, without logging. No file gets its final name until all are written."""
    formatters = dict(FORMATS[name] for name in format_names)
    contents = {suffix: formatter(result).encode(errors="replace") for suffix, formatter in formatters.items()}
    directory = get_output_subdirectory(Path(output_directory), result.video)
    directory.mkdir(parents=True, exist_ok=True)
    region_suffix = f"_{truncate_name(sanitize_name(result.region), MAX_REGION_BYTES)}" if result.region else ""
    stem = truncate_name(PurePosixPath(result.video).stem, MAX_STEM_BYTES - len(region_suffix.encode())) + region_suffix
    for copy_index in count(1):
        name = stem if copy_index == 1 else f"{stem}-{copy_index}"
        files = {directory / (name + suffix): content for suffix, content in contents.items()}
        if all(_is_absent_or_identical(path, content) for path, content in files.items()):
            break
    with ExitStack() as atomic_writes:
        for path, content in files.items():
            if not path.exists():
                atomic_writes.enter_context(atomic_write(path)).write_bytes(content)
    return list(files)


def _is_absent_or_identical(path: Path, content: bytes) -> bool:
    return not path.exists() or (
        path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content
    )


def _format_timestamp(seconds: float) -> str:
    """Return HH:MM:SS.mmm."""
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
