"""The active-learning loop: training data, model proposals, and least-confidence sampling of the next video."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from brdemo.actions.recognizer import Recognizer
from brdemo.actions.results import Action
from brdemo.actions.uncertainty import compute_mean_confidence
from brdemo.annotation.schema import AnnotationProject, ProjectVideo, StoredSegment, TrainingRound
from brdemo.errors import InputError, VideoError
from brdemo.evaluation.cross_validation import LABEL_COLUMNS, NO_CROSS_VALIDATION_MESSAGE, CrossValidation
from brdemo.segments import LabelledVideos
from brdemo.utils.progress import ProgressCallback, no_progress

# Zero-shot predictions below this confidence take more edits to correct than they save.
ZERO_SHOT_CONFIDENCE_THRESHOLD = 0.9


def build_training_dataset(project: AnnotationProject, project_directory: Path) -> LabelledVideos:
    """Return the entries marked as done. In any other, unlabelled actions would be learned as background.

    If only some entries have a group, each other recording is a group of its own.
    """
    entries = {require_video_path(video, project_directory): video for video in project.videos if video.done}
    videos = {path: project.get_named_segments(video) for path, video in entries.items()}
    present_labels = {segment.label for segments in videos.values() for segment in segments}
    if not present_labels:
        raise InputError("Label a video and mark it as done first.")
    has_groups = any(video.group for video in entries.values())
    groups = {path: video.group or video.name for path, video in entries.items() if has_groups}
    return LabelledVideos([label.name for label in project.labels if label.name in present_labels], videos, groups)


def compute_annotations_digest(project: AnnotationProject) -> str:
    """Return the SHA-256 of everything that training reads. It is stored, and depends on the `repr` of `Segment`.

    A setting is omitted while it has its default value, so that the digests of format 2 remain valid.
    """
    annotations: list[object] = []
    for video in project.videos:
        if video.done:
            options = [video.region and video.region.format_rectangle(), video.group]
            annotations.append((video.id, project.get_named_segments(video), *filter(None, options)))
    if project.base_model != "default":
        annotations.append(project.base_model)
    return hashlib.sha256(repr(annotations).encode()).hexdigest()


def summarize_round(video_count: int, cross_validation: CrossValidation | None) -> TrainingRound:
    """Summarise a training round on `video_count` videos. `cross_validation` is None if it was not run."""
    if cross_validation is None:
        return TrainingRound(videos=video_count, scores=None, sample_description=NO_CROSS_VALIDATION_MESSAGE)
    table = [list(LABEL_COLUMNS), *(label.to_table_row() for label in cross_validation.labels)]
    return TrainingRound(
        videos=video_count,
        scores=cross_validation.scores,
        sample_description=cross_validation.describe_sample_size(),
        by_label=table,
    )


def require_video_path(video: ProjectVideo, project_directory: Path) -> Path:
    """Return the path of `video`, or raise InputError if a file is missing."""
    path = video.get_path(project_directory)
    if not video.has_files(project_directory):
        raise InputError(f"{video.name} is not at {path} any more. Add it again, and it keeps its segments.")
    return path


def propose_actions(
    model: Recognizer, paths: Sequence[Path], labels: list[str], progress: ProgressCallback = no_progress
) -> Iterator[list[Action]]:
    """Yield the actions to propose for each of `paths`, and raise the first `VideoError`.

    Only a zero-shot model uses `labels`, and its predictions are thresholded.
    """
    threshold = 0 if model.has_fixed_labels else ZERO_SHOT_CONFIDENCE_THRESHOLD
    for result in model.recognize_many(paths, None if model.has_fixed_labels else labels, progress=progress):
        if isinstance(result, VideoError):
            raise result
        yield [action for action in result.actions if action.confidence >= threshold]


def convert_to_segments(
    actions: Iterable[Action], label_ids: Mapping[str, int], video: ProjectVideo
) -> list[StoredSegment]:
    """Convert `actions` to segments clipped to `video`, skipping case-folded labels that are not in `label_ids`."""
    segments = []
    for action in actions:
        label_id, end = label_ids.get(action.label.casefold()), min(action.end, video.duration)
        if label_id is not None and action.start < end:
            segments.append(StoredSegment(label=label_id, start=action.start, end=end, confidence=action.confidence))
    return segments


def select_next_video(project: AnnotationProject) -> ProjectVideo | None:
    """Return the unfinished video with the least confident proposal from the project's current model, if any."""
    if not project.model_digest:
        return None
    candidates = [video for video in project.videos if not video.done and video.proposed_by == project.model_digest]
    return min(candidates, key=lambda video: compute_mean_confidence(video.proposal or []), default=None)
