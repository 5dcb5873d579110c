"""The posterior over the number of actions, against enumeration of every path."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from brdemo.actions.decoding.count_posterior import CountPosterior, compute_count_posterior
from brdemo.models.bridge_prompt.config import TransitionPenaltyConfig
from brdemo.models.bridge_prompt.predictions import FramePredictions

CONFIG = TransitionPenaltyConfig(base_penalty=1, boundary_weight=0.8)


def enumerate_counts(predictions, action_columns, first_counted_frame):
    logits, weights = predictions.logits.mean(1).numpy(), Counter()
    penalties = 1 - 0.8 * predictions.boundary_probs.logit().numpy()
    matrix = np.zeros((3, 3)) if predictions.transition_matrix is None else predictions.transition_matrix.numpy()
    for path in product(range(3), repeat=len(logits)):
        changes = [frame for frame in range(1, len(path)) if path[frame] != path[frame - 1]]
        score = logits[range(len(path)), path].sum()
        score -= sum(max(penalties[frame] + matrix[path[frame - 1], path[frame]], 0.5) for frame in changes)
        count = sum(path[frame] in action_columns for frame in [0, *changes] if frame >= first_counted_frame)
        weights[count] += np.exp(score)
    return {count: weight / weights.total() for count, weight in weights.items()}


@given(st.integers(0, 999), st.integers(1, 5), st.booleans(), st.sampled_from([[0], [0, 1]]), st.integers(0, 2))
def test_posterior_matches_enumeration(seed, frame_count, has_matrix, action_columns, first_counted_frame):
    torch.manual_seed(seed)
    predictions = FramePredictions(
        torch.randn(frame_count, 2, 3), 0.05 + 0.9 * torch.rand(frame_count), torch.randn(3, 3) if has_matrix else None
    )
    posterior = compute_count_posterior(predictions, CONFIG, action_columns, slice(first_counted_frame, None))
    expected = enumerate_counts(predictions, action_columns, first_counted_frame)
    assert dict(enumerate(posterior.probabilities, posterior.min_count)) == pytest.approx(expected, abs=1e-5)


def test_extreme_logits_do_not_underflow():
    logits = 1e4 * torch.eye(3)[[0, 1] * 150][:, None]
    posterior = compute_count_posterior(FramePredictions(logits), CONFIG, [0, 1])
    assert (posterior.min_count, posterior.probabilities.tolist()) == (300, [1])


def test_sum_of_counts_and_its_interval():
    posterior = CountPosterior(2, np.array([0.2, 0.8])).convolve(CountPosterior(4, np.array([0.2, 0.8])))
    assert (posterior.min_count, posterior.probabilities) == (6, pytest.approx([0.04, 0.32, 0.64]))
    assert (posterior.get_interval(0.9), posterior.get_interval(0.95)) == ((7, 8), (6, 8))
