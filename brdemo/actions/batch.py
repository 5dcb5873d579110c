"""Batch recognition of files and directories, with each result under the video's display name."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from brdemo.actions.recognizer import PreviewCallback, Recognizer
from brdemo.actions.recordings import VideoInputs, list_recordings
from brdemo.actions.results import Recognition
from brdemo.datasets.labels import parse_labels
from brdemo.errors import VideoError
from brdemo.regions import Region, parse_regions
from brdemo.utils.progress import ProgressCallback, no_progress
from brdemo.video.files import rename_video_error

CANCELLED_MESSAGE = "Not processed: the run was cancelled."


def recognize_all(
    recognizer: Recognizer,
    videos: VideoInputs,
    labels: str | Iterable[str] | None = None,
    *,
    procedure: str | Iterable[str] | None = None,
    regions: str | Iterable[str | Region] | None = None,
    join: bool = False,
    explain: bool = False,
    ray: str | None = None,
    progress: ProgressCallback = no_progress,
    on_preview: PreviewCallback | None = None,
) -> Iterator[tuple[str, Recognition | VideoError]]:
    """Yield each video's name with its result, or with its `VideoError` if it fails.

    `videos` are files and directories, or a mapping from names to files. `join` reads them as one recording, under the
    first one's name. With `regions`, a name is yielded once for each region, but only once with an error. The other
    arguments are those of `Recognizer.recognize_many`.
    """
    parsed_regions = parse_regions(regions)
    results_per_video = max(len(parsed_regions), 1)
    recordings = list_recordings(videos, join, progress)
    rows = [(name, path) for name, path in recordings for _ in range(results_per_video)]
    finished_count, last_failed_index = 0, None

    def send_preview(seconds: float, partial_result: Recognition) -> None:
        if on_preview:
            on_preview(seconds, replace(partial_result, video=rows[finished_count][0]))

    outcomes = recognizer.recognize_many(
        [path for _, path in recordings],
        labels,
        procedure=procedure,
        regions=parsed_regions,
        explain=explain,
        ray=ray,
        progress=progress,
        on_preview=send_preview if on_preview else None,
    )
    for outcome, (name, path) in zip(outcomes, rows, strict=True):
        recording_index = finished_count // results_per_video
        finished_count += 1
        if not isinstance(outcome, VideoError):
            yield name, replace(outcome, video=name)
        elif recording_index != last_failed_index:
            last_failed_index = recording_index
            error = rename_video_error(name, outcome, path)
            error.video = name
            yield name, error


def select_table_labels(recognizer: Recognizer, labels: str | Iterable[str] | None) -> list[str]:
    """Return the labels that get a summary row even if never detected. A built-in vocabulary is too long for that."""
    requested_labels = parse_labels(labels)
    return recognizer.resolve_labels(requested_labels) if requested_labels or recognizer.has_fixed_labels else []
