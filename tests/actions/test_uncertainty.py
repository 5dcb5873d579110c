"""Least-confidence sampling of moments and videos."""

import pytest

from brdemo.actions.results import Action, Gap, Recognition, RunnerUp
from brdemo.actions.uncertainty import compute_mean_confidence, find_uncertain_moments
from brdemo.errors import InputError

RESULTS = [
    Recognition("a.mp4", 9, [Action("red", 0, 3, 0.9), Action("blue", 3, 4, 0.4, [RunnerUp("red", 0.3)])]),
    Recognition("b.mp4", 9, [Action("red", 0, 5, 0.4)], region="left", gaps=[Gap(5, 9, 0.6, "blue")]),
]


def test_moments_of_all_videos_are_ranked_by_confidence_and_then_duration():
    moments = find_uncertain_moments(RESULTS, 3)
    assert [(moment.video, moment.region, moment.start, moment.format_prediction()) for moment in moments] == [
        ("b.mp4", "left", 0, "red (40%)"),
        ("a.mp4", None, 3, "blue (40%), or red"),
        ("b.mp4", "left", 5, "no action (60%), or blue"),
    ]
    assert len(find_uncertain_moments(RESULTS, 99)) == 4


def test_negative_count_is_rejected():
    with pytest.raises(InputError, match="-1"):
        find_uncertain_moments(RESULTS, -1)


def test_mean_confidence_is_weighted_by_duration():
    assert (compute_mean_confidence(RESULTS[0].actions), compute_mean_confidence([])) == (pytest.approx(0.775), 0)
