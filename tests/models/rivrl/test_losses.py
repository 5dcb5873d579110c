"""RIVRL's losses."""

import pytest
import torch

from brdemo.models.rivrl.losses import triplet_loss


def test_captions_of_same_video_are_not_negatives():
    similarity, videos = torch.tensor([[1.0, 1, 0], [1, 1, 0], [0, 0, 1]]), torch.tensor([0, 0, 1])
    assert triplet_loss(similarity, videos[:, None] == videos) == 0
    assert triplet_loss(similarity, torch.eye(3, dtype=torch.bool)) == pytest.approx(0.8 / 3)
