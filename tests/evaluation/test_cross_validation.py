"""Per-label error counts and the JSON form of a cross-validation result."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from brdemo.actions.results import Action
from brdemo.evaluation.cross_validation import summarize_cross_validation
from brdemo.segments import Segment


def to_actions(segments):
    return [Action(segment.label, segment.start, segment.end, 0.9) for segment in segments]


def test_segment_across_two_sections_of_one_video_counts_once():
    targets_by_offset = {
        20: [Segment("stir", 0, 3), Segment("pour", 3, 10)],
        0: [Segment("pour", 0, 4), Segment("stir", 4, 10)],
        10: [Segment("stir", 0, 2), Segment("pour", 2, 6), Segment("stir", 6, 9)],
    }
    results = [(to_actions(targets), targets) for targets in targets_by_offset.values()]
    summary = summarize_cross_validation(results, ["pour", "stir"], 1, list(targets_by_offset))
    assert "one video with 6 actions" in summary.describe_sample_size()
    assert [(score.segment_count, score.detected_count) for score in summary.labels] == [(3, 3), (3, 3)]


@given(st.integers(0, 10_000))
def test_each_target_is_detected_missed_or_confused(seed):
    rng = np.random.default_rng(seed)

    def sample_segments():
        times = np.sort(rng.uniform(0, 30, (rng.integers(1, 6), 2)), None).reshape(-1, 2)
        return [Segment("abc"[rng.integers(3)], start, end) for start, end in times.tolist()]

    targets, predictions = sample_segments(), sample_segments()
    for score in summarize_cross_validation([(to_actions(predictions), targets)], "abc", 2).labels:
        assert score.detected_count + score.missed_count + sum(score.confusion_counts.values()) == score.segment_count
        assert score.segment_count == sum(target.label == score.label for target in targets)
    for score in summarize_cross_validation([(to_actions(targets), targets)], "abc", 2).labels:
        assert (score.detected_count, score.false_positive_count) == (score.segment_count, 0)


def test_to_dict_keeps_public_keys():
    targets = [Segment("pour", 0, 2), Segment("pour", 4, 6), Segment("pour", 8, 10)]
    predictions = to_actions([Segment("pour", 0, 2), Segment("stir", 4, 6)])
    summary = summarize_cross_validation([(predictions, targets)], ["pour"], 2)
    counts = {"segments": 3, "found": 1, "missed": 1, "mistaken_for": {"stir": 1}, "invented": 0, "videos": 1}
    assert summary.to_dict() == {
        "groups": 0,
        "videos": 2,
        "segments": 3,
        "scores": summary.scores,
        "labels": [{"label": "pour", **counts}],
        "basis": summary.describe_sample_size(),
    }
