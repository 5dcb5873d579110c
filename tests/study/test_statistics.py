from collections import Counter
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from brdemo.errors import InputError
from brdemo.study.statistics import (
    LabelStatistics,
    compute_doubtful_seconds,
    compute_mean_and_deviation,
    compute_time_bins,
    compute_time_budget,
    compute_unlabelled_seconds,
    count_transitions,
    select_bin_seconds,
)
from tests.study.helpers import FIRST_RESULT, SECOND_RESULT, make_result

TICKS_PER_SECOND = 10


def test_time_budget_of_one_recording():
    budget = compute_time_budget([FIRST_RESULT])
    assert budget == {"groom": LabelStatistics(3, 30, 0.5, 5, 0, 1), "rear": LabelStatistics(1, 3, 0.05, 15, 3, 1)}
    assert budget["groom"].mean_seconds == 10
    assert (compute_doubtful_seconds(FIRST_RESULT), compute_unlabelled_seconds(FIRST_RESULT)) == (13, 27)


def test_pooled_latency_ignores_recordings_without_the_label():
    budget = compute_time_budget([FIRST_RESULT, SECOND_RESULT, make_result("idle.mp4", 100)])
    assert budget["groom"] == LabelStatistics(4, 32, 0.16, 18, 0, 2)
    assert (budget["rear"].mean_seconds, budget["rear"].latency_seconds) == (5.5, 7.5)


def test_transitions_cross_gaps_but_not_recordings():
    expected = {("groom", "rear"): 1, ("rear", "groom"): 2, ("groom", "groom"): 1}
    assert count_transitions([FIRST_RESULT, SECOND_RESULT]) == expected


def test_bout_counts_in_its_first_bin_and_its_time_is_split():
    bins = compute_time_bins([FIRST_RESULT, SECOND_RESULT], 25)
    assert [(item.start, item.end, item.observed_seconds) for item in bins] == [(0, 25, 50), (25, 50, 40), (50, 60, 10)]
    assert [item.counts for item in bins] == [{"groom": 1, "rear": 2}, {"groom": 2}, {"groom": 1}]
    assert [item.seconds["groom"] for item in compute_time_bins([FIRST_RESULT], 30)] == [12, 18]


def test_deviation_is_the_sample_deviation():
    assert compute_mean_and_deviation([1, 3, 5]) == (3, 2)
    assert (compute_mean_and_deviation([4]), compute_mean_and_deviation([])) == ((4, None), (None, None))


@pytest.mark.parametrize(("duration", "expected"), [(0, 1), (12, 1), (12.1, 2), (600, 60), (86_400, 7200)])
def test_default_bin_width(duration, expected):
    assert select_bin_seconds(duration) == expected


@pytest.mark.parametrize("bin_seconds", [0, -1, float("nan"), float("inf"), 1])
def test_invalid_bin_width_is_refused(bin_seconds):
    with pytest.raises(InputError, match="at least"):
        select_bin_seconds(86_400, bin_seconds)


@given(st.lists(st.tuples(st.sampled_from(["", "a", "b"]), st.integers(1, 40)), min_size=1), st.integers(5, 50))
def test_statistics_match_counting_ticks(runs, bin_ticks):
    tick_labels, onsets = [], []
    for label, tick_count in runs:
        onsets += [(label, len(tick_labels), tick_count)] if label else []
        tick_labels += [label] * tick_count
    actions = [(label, start / TICKS_PER_SECOND, (start + count) / TICKS_PER_SECOND) for label, start, count in onsets]
    result = make_result("a.mp4", len(tick_labels) / TICKS_PER_SECOND, *actions)

    budget, bins = compute_time_budget([result]), compute_time_bins([result], bin_ticks / TICKS_PER_SECOND)

    assert budget.keys() == set(tick_labels) - {""}
    assert len(bins) == len(range(0, len(tick_labels), bin_ticks))
    for label, statistics in budget.items():
        assert statistics.fraction == pytest.approx(tick_labels.count(label) / len(tick_labels))
        assert statistics.latency_seconds == tick_labels.index(label) / TICKS_PER_SECOND
        expected_counts = Counter(start // bin_ticks for onset_label, start, _ in onsets if onset_label == label)
        assert statistics.count == expected_counts.total()
        for index, time_bin in enumerate(bins):
            expected_ticks = tick_labels[index * bin_ticks : (index + 1) * bin_ticks].count(label)
            assert time_bin.seconds[label] == pytest.approx(expected_ticks / TICKS_PER_SECOND, abs=1e-9)
            assert time_bin.counts[label] == expected_counts[index]
    expected_pairs = ["".join(pair) for pair in pairwise("".join(label for label, _ in runs))]
    assert sorted(map("".join, count_transitions([result]).elements())) == sorted(expected_pairs)
