"""Parses Label Studio's JSON, JSON-MIN and CSV exports."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from brdemo.datasets.formats.records import FRAMES, AnnotationRecord, ParsedAnnotations, TimeUnit, TimeValue
from brdemo.utils.tables import Row
from brdemo.video.discovery import VIDEO_SUFFIXES

Task = Mapping[str, Any]
FRAME_RATE_KEYS = ("fps", "framerate", "frameRate", "frame_rate")
ASSUMED_FRAME_RATE_NOTE = (
    "Label Studio's frames were read at each video's frame rate. That is correct if the project's Video tag has the "
    "same frameRate; if not, add an 'fps' field with the project's rate (24 by default) to each task's data."
)


def is_label_studio_header(header: Sequence[str]) -> bool:
    """Return whether `header` is that of Label Studio's CSV export."""
    return "annotation_id" in header and "lead_time" in header


def read_label_studio_rows(rows: Sequence[Row]) -> ParsedAnnotations:
    """Parse the CSV export, in which each row is a task and regions are JSON cells."""
    tasks = {}
    for row in rows:
        try:
            tasks[row.source_location] = {
                key: json.loads(cell) if cell[:2] == "[{" else cell for key, cell in row.cells.items()
            }
        except ValueError as error:
            raise row.make_error("this is not a valid Label Studio row. Export the file again.") from error
    return read_tasks(tasks)


def read_tasks(tasks: Mapping[str, Task]) -> ParsedAnnotations:
    """Parse `tasks`, keyed by source location. If a video has several annotations, the last is used."""
    result, records_by_url = ParsedAnnotations(), {}
    for source_location, task in tasks.items():
        data = task.get("data", task)
        frame_rate = next((float(data[key]) for key in FRAME_RATE_KEYS if data.get(key)), None)
        url = _find_video_url(data)
        for regions in _get_annotations(task):
            if url in records_by_url:
                result.notes.append(
                    f"{source_location}: {_get_file_name(url)} was labelled more than once; the last is used."
                )
            unit = TimeUnit(1 / frame_rate) if frame_rate else FRAMES
            records_by_url[url] = [
                record for region in regions for record in _parse_region(source_location, url, region, unit)
            ]
    result.records = [record for records in records_by_url.values() for record in records]
    if any(record.start.unit == FRAMES for record in result.records):
        result.notes.append(ASSUMED_FRAME_RATE_NOTE)
    return result


def _get_annotations(task: Task) -> list[list[Task]]:
    """Return the regions of each annotation that was not cancelled."""
    if "annotations" in task:
        annotations = [annotation for annotation in task["annotations"] if not annotation.get("was_cancelled")]
        return [[result.get("value", {}) for result in annotation["result"]] for annotation in annotations]
    lists = [value for value in task.values() if isinstance(value, list)]
    return [[region for regions in lists for region in regions if isinstance(region, dict)]]


def _parse_region(source_location: str, url: str, region: Task, frame_unit: TimeUnit) -> Iterator[AnnotationRecord]:
    video = _get_file_name(url)
    for label in region.get("timelinelabels", ()):
        for span in region["ranges"]:  # Frames count from 1, and the last one belongs to the range.
            start, end = TimeValue(str(max(span["start"] - 1, 0)), frame_unit), TimeValue(str(span["end"]), frame_unit)
            yield AnnotationRecord(source_location, video, str(label), start, end)
    if "start" in region:  # Labelled on the audio track, in seconds.
        for label in region.get("labels", ()):
            yield AnnotationRecord(
                source_location, video, str(label), TimeValue(str(region["start"])), TimeValue(str(region["end"]))
            )


def _find_video_url(data: Task) -> str:
    texts = [value for value in data.values() if isinstance(value, str)]
    videos = [text for text in texts if PurePosixPath(_get_file_name(text)).suffix.lower() in VIDEO_SUFFIXES]
    return videos[0] if videos else data["video"]


def _get_file_name(url: str) -> str:
    parts = urlsplit(url)
    if local_paths := parse_qs(parts.query).get("d"):
        return local_paths[0]
    # Label Studio adds a random prefix to the name of an upload.
    return re.sub(r".*upload/\d+/[0-9a-f]{4,}-", "", unquote(parts.path))
