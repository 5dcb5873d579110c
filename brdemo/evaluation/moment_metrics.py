"""Precision, recall and F1 of moment retrieval at a temporal IoU threshold."""

from collections.abc import Iterable, Sequence

from brdemo.segments import TimeRange, temporal_iou

MIN_IOU = 0.3


def count_matched_moments(predictions: Sequence[TimeRange], targets: Sequence[TimeRange]) -> int:
    """Return the number of one-to-one matches with an IoU of at least `MIN_IOU`, paired greedily by IoU."""
    candidates = [
        (temporal_iou(prediction, target), prediction_index, target_index)
        for prediction_index, prediction in enumerate(predictions)
        for target_index, target in enumerate(targets)
    ]
    matched_predictions: set[int] = set()
    matched_targets: set[int] = set()
    for iou, prediction_index, target_index in sorted(candidates, reverse=True):
        if iou >= MIN_IOU and prediction_index not in matched_predictions and target_index not in matched_targets:
            matched_predictions.add(prediction_index)
            matched_targets.add(target_index)
    return len(matched_targets)


def compute_moment_metrics(cases: Iterable[tuple[Sequence[TimeRange], Sequence[TimeRange]]]) -> dict[str, float]:
    """Return precision, recall and F1 in percent. Each case is (predictions, targets) for one query in one video."""
    match_count = prediction_count = target_count = 0
    for predictions, targets in cases:
        match_count += count_matched_moments(predictions, targets)
        prediction_count += len(predictions)
        target_count += len(targets)
    fractions = {
        "precision": match_count / max(prediction_count, 1),
        "recall": match_count / max(target_count, 1),
        "f1": 2 * match_count / max(prediction_count + target_count, 1),
    }
    return {name: round(100 * fraction, 2) for name, fraction in fractions.items()}
