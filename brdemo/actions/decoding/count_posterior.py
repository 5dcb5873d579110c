"""The posterior over the number of actions, by the forward algorithm on the linear chain that Viterbi decodes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from brdemo.actions.decoding.segmentation import compute_transition_penalties
from brdemo.models.bridge_prompt.config import TransitionPenaltyConfig
from brdemo.models.bridge_prompt.predictions import FramePredictions
from brdemo.utils.viterbi import HEARTBEAT_FRAMES, Heartbeat, no_heartbeat

# Counts below this probability are pruned, which keeps the time per frame small.
MIN_PROBABILITY = 1e-14


@dataclass(frozen=True)
class CountPosterior:
    """A distribution over consecutive counts."""

    min_count: int
    probabilities: np.ndarray
    """(counts,): entry i is the probability of `min_count + i` actions."""

    def convolve(self, other: Self) -> "CountPosterior":
        """Return the distribution of the sum of this count and an independent one."""
        probabilities = np.convolve(self.probabilities, other.probabilities)
        support = _find_support(probabilities)
        return CountPosterior(self.min_count + other.min_count + support.start, probabilities[support])

    def get_interval(self, mass: float) -> tuple[int, int]:
        """Return the inclusive bounds of the equal-tailed interval that holds at least `mass`."""
        low, high = self.probabilities.cumsum().searchsorted([(1 - mass) / 2, (1 + mass) / 2]).tolist()
        return self.min_count + low, self.min_count + high


def compute_count_posterior(
    predictions: FramePredictions,
    config: TransitionPenaltyConfig,
    action_columns: list[int],
    counted_rows: slice = slice(None),
    on_heartbeat: Heartbeat = no_heartbeat,
) -> CountPosterior:
    """Return the distribution of the number of runs of `action_columns` that start in `counted_rows`.

    A path's probability is proportional to the exponential of the score that `decode_labels` maximises.
    """
    logits = predictions.logits.mean(1).double()
    emissions = (logits - logits.amax(1, keepdim=True)).exp().numpy()
    penalties = compute_transition_penalties(predictions, config).astype(np.float64)
    num_frames, num_classes = emissions.shape
    is_action = np.isin(np.arange(num_classes), action_columns)[:, None]
    counted_frames = range(num_frames)[counted_rows]

    def sum_transitions(alpha: np.ndarray, frame: int) -> np.ndarray:
        """Return the mass that enters each label from the other labels."""
        if predictions.transition_matrix is None:
            return (alpha.sum(0) - alpha) * np.exp(-max(penalties[frame], config.min_penalty))
        weights = np.exp(-np.maximum(penalties[frame] + predictions.transition_matrix.numpy(), config.min_penalty))
        np.fill_diagonal(weights, 0)
        return weights.T @ alpha

    # The forward variables: alpha[label, i] is the mass of the prefixes that end in `label` with min_count + i runs.
    alpha, min_count = np.zeros((num_classes, 1)), 0
    for frame in range(num_frames):
        if frame % HEARTBEAT_FRAMES == 0:
            on_heartbeat()
        entering = sum_transitions(alpha, frame) if frame else np.ones_like(alpha)
        incremented = entering * (is_action & (frame in counted_frames))
        alpha = np.hstack([alpha + (entering - incremented), np.zeros((num_classes, 1))])
        alpha[:, 1:] += incremented
        alpha *= emissions[frame, :, None]
        alpha /= alpha.sum()
        support = _find_support(alpha.sum(0))
        alpha, min_count = alpha[:, support], min_count + support.start
    return CountPosterior(min_count, alpha.sum(0))


def _find_support(probabilities: np.ndarray) -> slice:
    indices = np.flatnonzero(probabilities >= MIN_PROBABILITY)
    return slice(int(indices[0]), int(indices[-1]) + 1)
