"""Selection of the frame ranges that match a query."""

import numpy as np
import pytest
import torch

from brdemo.models.rivrl.config import MomentConfig, SpanConfig
from brdemo.retrieval.localization import find_matching_ranges, select_best_frames
from brdemo.retrieval.video_embeddings import VideoEmbeddings

CONFIGS = MomentConfig(), SpanConfig()


def test_scene_filling_excludes_masked_frames():
    margins = np.array([0.1, 0.1, 0.1, -1, -np.inf, -np.inf])
    assert find_matching_ranges(VideoEmbeddings.from_frames(torch.ones(6, 2), 6), margins, *CONFIGS) == [slice(0, 4)]


@pytest.mark.parametrize(("second_margin", "expected"), [(0.09, [(0, 6)]), (0.02, [(0, 3), (3, 6)]), (-0.01, [(0, 3)])])
def test_moment_crosses_cut_only_if_margins_are_similar(second_margin, expected):
    video, margins = (
        VideoEmbeddings.from_frames(torch.ones(6, 2), 6, {3: 3.1}),
        np.array([0.1] * 3 + [second_margin] * 3),
    )
    assert [(frames.start, frames.stop) for frames in find_matching_ranges(video, margins, *CONFIGS)] == expected


@pytest.mark.parametrize(("cuts", "second_margin"), [({}, -0.2), ({4: 4.0}, -0.005)])
def test_moment_ends_at_an_unrelated_shot_whether_or_not_the_cut_was_detected(cuts, second_margin):
    video = VideoEmbeddings.from_frames(torch.eye(2)[[0, 0, 0, 0, 1, 1, 1]], 7, cuts)
    assert find_matching_ranges(video, np.array([0.01] * 4 + [second_margin] * 3), *CONFIGS) == [slice(0, 4)]


def test_best_frames_bridge_weak_frame_but_not_weak_scene():
    similarities = np.array([[0.2, 0.2, 0.15, 0.2, 0.2]])
    assert select_best_frames(similarities, np.full_like(similarities, 0.2), MomentConfig()).all()
    assert select_best_frames(similarities, similarities, MomentConfig()).tolist() == [[True, True, False, True, True]]


@pytest.mark.parametrize(
    ("similarities", "expected"),
    [
        pytest.param([0, 0.2, 0.15, 0.21, 0.2, 0.05, 0], range(1, 5), id="weak frame is bridged"),
        pytest.param([0.13, 0.18, 0.13, -np.inf], range(1, 2), id="blank frame adds no contrast"),
        pytest.param([0.01, 0.13, 0.18, 0.13, 0.01], range(1, 4), id="contrast widens the tolerance"),
    ],
)
def test_select_best_frames(similarities, expected):
    (mask,) = select_best_frames(
        np.array([similarities]), np.full((1, len(similarities)), max(similarities)), MomentConfig()
    )
    assert np.flatnonzero(mask).tolist() == list(expected)
