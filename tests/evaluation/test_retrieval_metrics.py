"""Rank and moment metrics of retrieval."""

import torch
from hypothesis import given
from hypothesis import strategies as st

from brdemo.evaluation.moment_metrics import compute_moment_metrics, count_matched_moments
from brdemo.evaluation.retrieval_baselines import compute_rank_metrics, compute_ranks


def test_rank_metrics_count_tie_against_target():
    scores = compute_rank_metrics(compute_ranks(torch.tensor([[3.0, 2, 1], [3, 2, 1], [1, 1, 1]]), torch.arange(3)), 3)
    assert scores == {"r@1": 33.33, "r@5": 100, "r@10": 100, "median_rank": 2, "map": 61.11}


def test_moment_metrics_match_worked_example():
    cases = [([(0, 4), (4, 8), (20, 21)], [(0, 8), (18, 30)]), ([], [(1, 2)])]
    assert compute_moment_metrics(cases) == {"precision": 33.33, "recall": 33.33, "f1": 33.33}


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(1, 9)).map(lambda pair: (pair[0], sum(pair))), max_size=6))
def test_repeated_prediction_adds_no_match(spans):
    assert count_matched_moments(spans, spans) == count_matched_moments(spans * 2, spans) == len(spans)
