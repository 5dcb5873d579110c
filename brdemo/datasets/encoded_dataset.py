"""Frame embeddings of labelled videos, with a label index for each frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from brdemo.backbones.frame_encoder import FrameEncoder
from brdemo.errors import InputError, VideoError
from brdemo.features.extraction import extract_streams
from brdemo.features.sampler import SamplingOptions
from brdemo.features.streams import FeatureStream, merge_streams
from brdemo.features.video_features import VideoFeatures
from brdemo.segments import LabelledVideos, Segment
from brdemo.sources import with_region
from brdemo.utils.progress import ProgressCallback
from brdemo.utils.viterbi import find_runs
from brdemo.video.frames import SAMPLES_PER_SECOND, SUBSTEPS_PER_SAMPLE

NO_ACTION = -1


@dataclass(frozen=True)
class LabelledFeatures:
    """A video's frame embeddings and per-frame labels."""

    features: VideoFeatures
    labels: np.ndarray  # (time,): an index into the list of labels, or NO_ACTION
    start_seconds: float = 0
    """The offset in the source video, if this is a temporal crop."""
    substep_labels: np.ndarray | None = None
    """(time, SUBSTEPS_PER_SAMPLE): finer labels, whose middle column is `labels`."""
    recording: Path | None = None
    """The source video, which its regions share."""
    group: str = ""
    """The subject or site, if the dataset names one."""

    def get_substep_labels(self) -> np.ndarray:
        """Return `substep_labels` or, without them, `labels` repeated to that shape."""
        if self.substep_labels is None:
            return self.labels[:, None].repeat(SUBSTEPS_PER_SAMPLE, 1)
        return self.substep_labels

    def slice_frames(self, frames: slice) -> "LabelledFeatures":
        """Return the temporal crop `frames`."""
        start_seconds = self.start_seconds + frames.start * self.features.step_seconds
        return replace(
            self,
            features=self.features.slice_frames(frames),
            labels=self.labels[frames],
            start_seconds=start_seconds,
            substep_labels=None if self.substep_labels is None else self.substep_labels[frames],
        )

    def to_segments(self, label_names: Sequence[str]) -> list[Segment]:
        """Return each run of a label as a segment, without the runs of `NO_ACTION`."""

        def to_seconds(substep: int) -> float:
            frame = round(substep / SUBSTEPS_PER_SAMPLE)
            return self.features.get_start_seconds(frame, substep - frame * SUBSTEPS_PER_SAMPLE)

        return [
            Segment(label_names[label], to_seconds(start), to_seconds(end))
            for label, start, end in find_runs(self.get_substep_labels().flatten())
            if label != NO_ACTION and to_seconds(start) < to_seconds(end)
        ]


def get_substep_labels(dataset: LabelledVideos, video: Path, sample_count: int, duration: float) -> np.ndarray:
    """Return indices into `dataset.labels`, or `NO_ACTION`, for `video`: (sample_count, SUBSTEPS_PER_SAMPLE)."""
    segments = dataset.videos[video]
    if segments and segments[-1].start >= duration:
        raise InputError(
            f"{video.name} lasts {duration:.1f} s, but has a segment that starts at {segments[-1].start:g} s. "
            "Times must be in seconds."
        )
    label_indices = {label: index for index, label in enumerate(dataset.labels)}
    times = (np.arange(sample_count * SUBSTEPS_PER_SAMPLE) + 0.5) / (SUBSTEPS_PER_SAMPLE * SAMPLES_PER_SECOND)
    labels = [label_indices.get(name, NO_ACTION) for name in get_labels_at(times, segments)]
    return np.array(labels).reshape(sample_count, SUBSTEPS_PER_SAMPLE)


def get_frame_labels(dataset: LabelledVideos, video: Path, sample_count: int, duration: float) -> np.ndarray:
    """Return the middle column (sample_count,) of `get_substep_labels`."""
    return get_substep_labels(dataset, video, sample_count, duration)[:, SUBSTEPS_PER_SAMPLE // 2].copy()


def extract_labelled_features(
    encoders: Sequence[FrameEncoder], dataset: LabelledVideos, progress: ProgressCallback
) -> list[LabelledFeatures]:
    """Encode every video of `dataset` densely and without int8, as `merge_streams` joins `encoders`.

    Raise the first VideoError.
    """
    paths, videos = list(dataset.videos), []
    streams = [FeatureStream(encoder, SamplingOptions(disable_int8=True)) for encoder in encoders]
    for outcome, path in zip(extract_streams(streams, paths, "Reading videos", progress), paths, strict=True):
        if isinstance(outcome, VideoError):
            raise outcome
        features = merge_streams(streams, outcome)
        substep_labels = get_substep_labels(dataset, path, len(features.embeddings), features.duration)
        labels, group = substep_labels[:, SUBSTEPS_PER_SAMPLE // 2].copy(), dataset.groups.get(path, "")
        videos.append(LabelledFeatures(features, labels, 0, substep_labels, with_region(path, None), group))
    return videos


def get_labels_at(times: np.ndarray, segments: Sequence[Segment]) -> np.ndarray:
    """Return the label at each of the ascending `times`, in seconds, or "" outside all segments."""
    labels = np.full(len(times), "", dtype=object)
    for segment in segments:
        labels[np.searchsorted(times, segment.start) : np.searchsorted(times, segment.end)] = segment.label
    return labels
