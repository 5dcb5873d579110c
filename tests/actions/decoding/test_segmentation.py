"""Tests of decoding frame predictions into segments."""

from itertools import pairwise

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from brdemo.actions.decoding.segmentation import decode_segments
from brdemo.models.bridge_prompt.config import ActionsConfig, TransitionPenaltyConfig
from brdemo.models.bridge_prompt.predictions import FramePredictions
from brdemo.utils.viterbi import HEARTBEAT_FRAMES

CONFIG = ActionsConfig.model_construct(transition_penalty=TransitionPenaltyConfig(base_penalty=1, boundary_weight=1))


@pytest.mark.parametrize("transition_matrix", [None, torch.zeros(3, 3)])
def test_heartbeat_cancels_decoding(transition_matrix):
    def cancel_decoding():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        decode_segments(
            FramePredictions(torch.zeros(2 * HEARTBEAT_FRAMES, 1, 3), transition_matrix=transition_matrix),
            CONFIG,
            on_heartbeat=cancel_decoding,
        )


@given(st.integers(0, 10_000), st.integers(1, 60))
def test_segments_partition_the_video_and_adjacent_labels_differ(seed, num_frames):
    torch.manual_seed(seed)
    segments = decode_segments(FramePredictions(3 * torch.randn(num_frames, 3, 4), torch.rand(num_frames)), CONFIG)
    assert (segments[0].start, segments[-1].end) == (0, num_frames)
    assert all(a.end == b.start and a.label != b.label for a, b in pairwise(segments))
