"""Tests of the beam search over step sequences."""

from itertools import groupby, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from brdemo.actions.decoding.segmentation import NON_STEP
from brdemo.actions.procedures.beam_search import StepIndices, search_step_sequences
from brdemo.models.bridge_prompt.config import ProcedurePenaltyConfig


@given(st.integers(0, 10_000), st.integers(1, 5))
def test_beam_search_equals_brute_force(seed, num_frames):
    rng = np.random.default_rng(seed)
    scores, transition_penalties, penalties = (
        3 * rng.normal(size=(num_frames, 3)),
        rng.uniform(0, 2, num_frames),
        ProcedurePenaltyConfig(repeated=3),
    )

    def score_path(path):
        detected = [column for column, _ in groupby(path) if column != NON_STEP]
        distinct = list(dict.fromkeys(detected))
        deviation_penalty = penalties.repeated * (len(detected) - len(distinct)) + penalties.out_of_order * (
            distinct == [1, 0]
        )
        transition_penalty = transition_penalties[1:][np.diff(path) != 0].sum()
        return (
            scores[range(num_frames), path].sum()
            - transition_penalty
            - deviation_penalty
            + penalties.missed * len(distinct)
        )

    hypotheses = search_step_sequences(scores, transition_penalties, StepIndices([0, 1], [False, False]), penalties)
    assert score_path(hypotheses[0].to_path(num_frames)) == pytest.approx(
        max(map(score_path, product((0, 1, NON_STEP), repeat=num_frames)))
    )
    assert sum(hypothesis.probability for hypothesis in hypotheses) == pytest.approx(1)


@pytest.mark.parametrize(
    ("top_columns", "margin", "expected"),
    [
        ("0000110011112222", 4, [0, 1, 2]),
        ("0000111100002222", 5, [0, 1, 0, 2]),
        ("0000000022222222", 1, [0, 2]),
        ("1111000022222222", 3, [1, 0, 2]),
    ],
)
def test_beam_search_ignores_flicker_and_reports_clear_deviations(top_columns, margin, expected):
    scores = margin * np.eye(4)[list(map(int, top_columns))]
    hypotheses = search_step_sequences(
        scores, np.full(len(scores), 3), StepIndices([0, 1, 2], [False] * 3), ProcedurePenaltyConfig()
    )
    assert hypotheses[0].detected_columns == expected
