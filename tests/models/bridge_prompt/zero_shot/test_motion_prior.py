"""Tests of the motion prior."""

import torch

from brdemo.models.bridge_prompt.zero_shot.motion_prior import MotionPriorConfig, apply_motion_prior


def test_motion_prior_separates_similar_labels():
    label_embeddings, motion = torch.tensor([[1, -0.1], [1, 0.1]]), torch.tensor([0, 0.02, 0.2, 0.9])
    scores = apply_motion_prior(
        torch.zeros(4, 1, 2), motion, label_embeddings, torch.tensor([0, 10.0]), MotionPriorConfig()
    )
    assert scores[:, 0].argmax(1).tolist() == [0, 0, 1, 1]
