"""Action segmentation metrics (Lea et al., CVPR 2017): edit score, F1@k and frame accuracy, plus calibration."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np
from rapidfuzz.distance import Levenshtein

from brdemo.actions.results import Action
from brdemo.datasets.encoded_dataset import get_labels_at
from brdemo.segments import Segment, intersection_seconds, temporal_iou

IOU_THRESHOLDS_PERCENT = (10, 25, 50)
# Frame accuracy is sampled at 25 frames a second.
FRAME_SECONDS = 0.04


def compute_edit_score(predictions: Sequence[Segment], targets: Sequence[Segment]) -> float:
    """Return the normalised Levenshtein similarity of the two label sequences, from 0 to 100."""
    predicted_labels, target_labels = ([segment.label for segment in segments] for segments in (predictions, targets))
    return 100 * Levenshtein.normalized_similarity(predicted_labels, target_labels)


def count_true_positives(predictions: Sequence[Segment], targets: Sequence[Segment], min_iou: float) -> int:
    """Match each prediction to the same-label target with the highest IoU, and count the distinct targets matched."""
    matched_targets = set()
    for prediction in predictions:
        # The index is negated so that the earliest target wins a tie.
        candidates = [
            (temporal_iou(prediction.time_range, target.time_range), -index)
            for index, target in enumerate(targets)
            if target.label == prediction.label
        ]
        if candidates and (best := max(candidates))[0] >= min_iou:
            matched_targets.add(best[1])
    return len(matched_targets)


def compute_segmentation_metrics(videos: Sequence[tuple[Sequence[Segment], Sequence[Segment]]]) -> dict[str, float]:
    """Return metrics from each video's (predictions, targets), in percent except for `count_error`.

    F1 and frame accuracy are pooled over all videos. The others are averaged per video.
    """
    count_errors = [abs(len(predictions) - len(targets)) for predictions, targets in videos]
    metrics = {
        "exact_count": 100 * fmean(error == 0 for error in count_errors),
        "count_error": fmean(count_errors),
        "edit": fmean(compute_edit_score(*video) for video in videos),
    }
    segment_count = sum(len(predictions) + len(targets) for predictions, targets in videos)
    for percent in IOU_THRESHOLDS_PERCENT:
        true_positives = sum(count_true_positives(*video, percent / 100) for video in videos)
        metrics[f"f1@{percent}"] = 200 * true_positives / segment_count if segment_count else 100
    frame_matches = []
    for predictions, targets in videos:
        end = max((segment.end for segment in (*predictions, *targets)), default=0)
        times = np.arange(FRAME_SECONDS / 2, max(end, FRAME_SECONDS), FRAME_SECONDS)
        frame_matches.append(get_labels_at(times, predictions) == get_labels_at(times, targets))
    metrics["frame_accuracy"] = 100 * float(np.concatenate(frame_matches).mean())
    return {name: round(value, 2) for name, value in metrics.items()}


def compute_action_metrics(
    videos: Sequence[tuple[Sequence[Action], Sequence[Segment]]], ignore_names: bool = False
) -> dict[str, float]:
    """Return `compute_segmentation_metrics` plus the calibration error of the actions' confidences.

    With `ignore_names`, return only the class-agnostic count and F1 metrics.
    """
    pairs = [(actions_to_segments(actions), targets) for actions, targets in videos]
    if ignore_names:
        metrics = compute_segmentation_metrics(
            [(_erase_labels(predictions), _erase_labels(targets)) for predictions, targets in pairs]
        )
        return {name: value for name, value in metrics.items() if name not in ("edit", "frame_accuracy")}
    confidences = [action.confidence for actions, _ in videos for action in actions]
    correct = [is_correct(prediction, targets) for predictions, targets in pairs for prediction in predictions]
    return compute_segmentation_metrics(pairs) | {"calibration_error": expected_calibration_error(confidences, correct)}


def actions_to_segments(actions: Sequence[Action]) -> list[Segment]:
    """Return each action's label and times, without its confidence."""
    return [Segment(action.label, action.start, action.end) for action in actions]


def _erase_labels(segments: Sequence[Segment]) -> list[Segment]:
    return [replace(segment, label="action") for segment in segments]


def expected_calibration_error(confidences: Sequence[float], correct: Sequence[bool], bin_count: int = 5) -> float:
    """Return the expected calibration error (ECE) in percentage points, over `bin_count` equal-width bins."""
    residuals = np.array(confidences, float) - np.array(correct, float)
    bin_indices = np.minimum(np.array(confidences, float) * bin_count, bin_count - 1).astype(int)
    return round(100 * float(np.abs(np.bincount(bin_indices, residuals)).sum()) / max(len(residuals), 1), 2)


def is_correct(prediction: Segment, targets: Sequence[Segment]) -> bool:
    """Return whether targets with the same label cover at least half of `prediction`."""
    covered_seconds = sum(
        intersection_seconds(prediction.time_range, target.time_range)
        for target in targets
        if target.label == prediction.label
    )
    return covered_seconds >= (prediction.end - prediction.start) / 2
