"""Cross-validation results of a supervised head: overall metrics and per-label error counts."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from brdemo.actions.results import Action
from brdemo.evaluation.segmentation_metrics import actions_to_segments, compute_action_metrics, is_correct
from brdemo.segments import Segment, intersection_seconds

# With fewer videos, one more video can move a metric by several points.
MIN_RELIABLE_VIDEO_COUNT = 20
# Segment times are rounded to hundredths of a second.
JOIN_TOLERANCE_SECONDS = 0.02
NO_CROSS_VALIDATION_MESSAGE = (
    "Nothing could be held out to score it. To get scores, show each label in at least two videos or, with groups, "
    "in two groups."
)
LABEL_COLUMNS = ("Label", "Shown", "Found", "Missed", "Mistaken for", "False finds")


@dataclass(frozen=True)
class LabelScore:
    """Error counts of one label. Each ground-truth segment is detected, missed, or confused with one other label."""

    label: str
    segment_count: int
    detected_count: int
    missed_count: int
    confusion_counts: dict[str, int]
    """Number of this label's segments that were predicted as each other label."""
    false_positive_count: int
    """Predictions of this label that lie mostly outside its ground-truth segments."""
    video_count: int
    """Videos that contain the label. If 1, the label had no training example while that video was held out."""

    def to_table_row(self) -> list[str]:
        """Return the table cells for `LABEL_COLUMNS`."""
        confusions = "; ".join(f"{label} ({count})" for label, count in self.confusion_counts.items())
        counts = map(str, (self.segment_count, self.detected_count, self.missed_count))
        return [self.label, *counts, confusions or "-", str(self.false_positive_count)]

    def to_dict(self) -> dict[str, Any]:
        """Return the counts under their public JSON keys."""
        return {
            "label": self.label,
            "segments": self.segment_count,
            "found": self.detected_count,
            "missed": self.missed_count,
            "mistaken_for": dict(self.confusion_counts),
            "invented": self.false_positive_count,
            "videos": self.video_count,
        }


@dataclass(frozen=True)
class CrossValidation:
    """Metrics of the out-of-fold predictions, with the size of the dataset that they were computed on."""

    video_count: int
    """If 1, the folds were sections of that video."""
    segment_count: int
    scores: dict[str, float]
    labels: list[LabelScore]
    group_count: int = 0
    """The subjects or sites that the dataset names. If there are several, each stayed in one fold."""

    def format_summary(self) -> str:
        """Return a sentence with the edit score, F1@50 and frame accuracy, and one with the error of the count."""
        edit, f1, frame_accuracy = (self.scores[name] for name in ("edit", "f1@50", "frame_accuracy"))
        return (
            f"In cross-validation, out of 100: {edit:.0f} for the order of the actions (edit), {f1:.0f} for "
            f"their times (F1@50) and {frame_accuracy:.0f} for frame accuracy. The count of actions is off by "
            f"{self.scores['count_error']:.1f} on average."
        )

    def describe_sample_size(self) -> str:
        """Return sentences that state how much data the metrics are based on, and how reliable they are."""
        if self.video_count == 1:
            return (
                f"These scores are based on one video with {self.segment_count} actions, each section of it predicted "
                "by a model trained on the other sections. Expect lower scores on another video."
            )
        is_small = self.video_count < MIN_RELIABLE_VIDEO_COUNT
        description = (
            f"These scores are based on {'only ' if is_small else ''}{self.video_count} videos with "
            f"{self.segment_count} actions, each video predicted by a model that was trained without "
            + (f"its group, of which there are {self.group_count}." if self.group_count > 1 else "it.")
        )
        if is_small:
            description += " With so few, they can be off by 10 points."
        if self.group_count < 2:
            description += (
                " A new person or location can score lower. To measure that, give each video a group: its subject or "
                "site."
            )
        if single_video_labels := [score.label for score in self.labels if score.video_count == 1]:
            description += f" Present in one video only, and so counted as not found: {'; '.join(single_video_labels)}."
        return description

    def to_dict(self) -> dict[str, Any]:
        """Return the result under its public JSON keys."""
        return {
            "videos": self.video_count,
            "groups": self.group_count,
            "segments": self.segment_count,
            "scores": dict(self.scores),
            "labels": [score.to_dict() for score in self.labels],
            "basis": self.describe_sample_size(),
        }


def summarize_cross_validation(
    results: Sequence[tuple[Sequence[Action], Sequence[Segment]]],
    labels: Sequence[str],
    video_count: int,
    start_times: Sequence[float] = (),
    group_count: int = 0,
) -> CrossValidation:
    """Summarise `results`, the (predicted actions, target segments) of every held-out video.

    If `results` are sections of one video, `start_times` gives each section's offset in seconds, so that a segment that
    spans two sections counts once.
    """
    pairs = [(actions_to_segments(actions), targets) for actions, targets in results]
    if video_count == 1 and start_times:
        predicted_sections, target_sections = zip(*pairs, strict=True)
        pairs = [(_join_sections(predicted_sections, start_times), _join_sections(target_sections, start_times))]
    segment_count = sum(len(targets) for _, targets in pairs)
    label_scores = [_score_label(label, pairs) for label in labels]
    return CrossValidation(video_count, segment_count, compute_action_metrics(results), label_scores, group_count)


def _join_sections(sections: Iterable[Sequence[Segment]], start_times: Sequence[float]) -> list[Segment]:
    joined: list[Segment] = []
    for offset, section in sorted(zip(start_times, sections, strict=True), key=lambda pair: pair[0]):
        shifted = [Segment(segment.label, segment.start + offset, segment.end + offset) for segment in section]
        is_adjacent = joined and shifted and shifted[0].start - joined[-1].end < JOIN_TOLERANCE_SECONDS
        if is_adjacent and joined[-1].label == shifted[0].label:
            shifted[0] = replace(shifted[0], start=joined.pop().start)
        joined += shifted
    return joined


def _score_label(label: str, pairs: Sequence[tuple[Sequence[Segment], Sequence[Segment]]]) -> LabelScore:
    predicted_labels = Counter(
        _get_majority_label(target, predictions)
        for predictions, targets in pairs
        for target in targets
        if target.label == label
    )
    return LabelScore(
        label=label,
        segment_count=predicted_labels.total(),
        detected_count=predicted_labels[label],
        missed_count=predicted_labels[None],
        confusion_counts={
            other: count for other, count in predicted_labels.most_common() if other is not None and other != label
        },
        false_positive_count=sum(
            prediction.label == label and not is_correct(prediction, targets)
            for predictions, targets in pairs
            for prediction in predictions
        ),
        video_count=sum(any(target.label == label for target in targets) for _, targets in pairs),
    )


def _get_majority_label(target: Segment, predictions: Sequence[Segment]) -> str | None:
    """Return the predicted label that covers most of `target`, or None if more of it has no prediction."""
    seconds_by_label: dict[str | None, float] = {}
    for prediction in predictions:
        seconds = intersection_seconds(prediction.time_range, target.time_range)
        seconds_by_label[prediction.label] = seconds_by_label.get(prediction.label, 0) + seconds
    seconds_by_label[None] = target.end - target.start - sum(seconds_by_label.values())
    return max(seconds_by_label, key=lambda label: seconds_by_label[label])
