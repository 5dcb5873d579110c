"""Segmentation metrics on small timelines with known values."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from brdemo.evaluation.segmentation_metrics import compute_segmentation_metrics, expected_calibration_error
from brdemo.segments import Segment
from brdemo.utils.viterbi import find_runs


def parse_timeline(text):
    """Return the segments of `text`, which has one label character per second and "." for background."""
    return [Segment(chr(code), start, end) for code, start, end in find_runs([*map(ord, text)]) if chr(code) != "."]


@pytest.mark.parametrize(
    ("predicted", "target", "expected"),
    [
        ("aabbaa", "aaaaaa", {"count_error": 2, "edit": 33.33, "f1@25": 50, "f1@50": 0, "frame_accuracy": 66.67}),
        ("abbb", "aaab", {"exact_count": 100, "edit": 100, "f1@25": 100, "f1@50": 0, "frame_accuracy": 50}),
        ("aabb", "aa..", {"exact_count": 0, "edit": 50, "f1@50": 66.67, "frame_accuracy": 50}),
        ("....", "aabb", {"edit": 0, "f1@10": 0, "frame_accuracy": 0}),
    ],
)
def test_metrics_match_known_values(predicted, target, expected):
    metrics = compute_segmentation_metrics([(parse_timeline(predicted), parse_timeline(target))])
    assert {name: metrics[name] for name in expected} == expected


@given(st.text("abc.", min_size=1, max_size=20), st.text("abc.", min_size=1, max_size=20))
def test_metrics_are_bounded_and_perfect_only_for_exact_predictions(predicted, target):
    metrics = compute_segmentation_metrics([(parse_timeline(predicted), parse_timeline(target))])
    assert 0 <= metrics["f1@50"] <= metrics["f1@25"] <= metrics["f1@10"] <= 100
    assert (metrics["frame_accuracy"] == 100) == (parse_timeline(predicted) == parse_timeline(target))
    assert compute_segmentation_metrics([(parse_timeline(target), parse_timeline(target))])["f1@50"] == 100


def test_expected_calibration_error_matches_known_values():
    assert expected_calibration_error([0.5, 0.5, 1.0], [True, False, True]) == 0
    assert expected_calibration_error([0.9, 0.9], [True, False]) == 40
