"""Time ranges and labelled segments of a video, and their temporal IoU."""

from dataclasses import dataclass, field
from pathlib import Path

# The header of a segment table.
SEGMENT_COLUMNS = ("video", "start", "end", "label")

TimeRange = tuple[float, float]
"""(start, end) in seconds."""


@dataclass(frozen=True)
class Segment:
    """A time range in seconds, with an action label or a caption."""

    label: str
    start: float
    end: float

    @property
    def time_range(self) -> TimeRange:
        """(start, end) in seconds."""
        return self.start, self.end


@dataclass(frozen=True)
class LabelledVideos:
    """A dataset: the label vocabulary, and the annotated segments of each video."""

    labels: list[str]
    videos: dict[Path, list[Segment]]
    """A region of a video has its own key, from `sources.with_region`."""
    # Not in the repr, which stored digests hash.
    groups: dict[Path, str] = field(default_factory=dict, repr=False)
    """Empty, or the subject or site of every key of `videos`. Cross-validation keeps a group in one fold."""


def intersection_seconds(first: TimeRange, second: TimeRange) -> float:
    """Return the duration of the overlap of two time ranges."""
    (first_start, first_end), (second_start, second_end) = first, second
    return max(0.0, min(first_end, second_end) - max(first_start, second_start))


def temporal_iou(first: TimeRange, second: TimeRange) -> float:
    """Return the intersection over union of two time ranges, in [0, 1]."""
    union = max(*first, *second) - min(*first, *second)
    return intersection_seconds(first, second) / max(union, 1e-9)
