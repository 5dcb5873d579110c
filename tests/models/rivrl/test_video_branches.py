"""RIVRL's video branches."""

import torch

from brdemo.models.rivrl.video_branches import PreviewingAwareAttention


def test_attention_depends_on_preview():
    torch.manual_seed(0)
    attention, segments, valid = (
        PreviewingAwareAttention(4, 8),
        torch.randn(1, 5, 8),
        torch.ones(1, 5, dtype=torch.bool),
    )
    first, second = (attention(5 * torch.randn(1, 4), segments, valid) for _ in range(2))
    assert not torch.allclose(first, second, atol=0.01)
