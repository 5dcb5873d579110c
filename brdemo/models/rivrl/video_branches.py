"""RIVRL's two video branches (https://arxiv.org/abs/2201.09168, section III-A).

The mask `valid` has shape (batch, time) and is false on padding.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn

from brdemo.models.rivrl.layers import BiGRU, MultiScaleConv1d, masked_max, masked_mean


class PreviewingBranch(nn.Module):
    """A biGRU, mean-pooled to the paper's `p`: (batch, time, input_dim) -> (batch, 2 * hidden_dim)."""

    def __init__(self, input_dim: int, hidden_dim: int) -> None:
        super().__init__()
        self.output_dim = 2 * hidden_dim
        self.gru = BiGRU(input_dim, hidden_dim)

    def forward(self, frame_features: Tensor, valid: Tensor) -> Tensor:
        return masked_mean(self.gru(frame_features, valid), valid)


class MultiGranularitySegments(MultiScaleConv1d):
    """The paper's segment sequences `C`, from one convolution per granularity (a segment length in frames).

    (batch, time, hidden_dim) -> a (batch, time, hidden_dim) per granularity.
    """

    def __init__(self, hidden_dim: int, granularities: tuple[int, ...]) -> None:
        super().__init__(hidden_dim, hidden_dim, granularities)


class PreviewingAwareAttention(nn.Module):
    """Attention over one granularity's segments, with `preview` as the query and a max-pooled skip connection.

    `preview` (batch, preview_dim) and `segments` (batch, time, hidden_dim) -> (batch, hidden_dim).
    """

    def __init__(self, preview_dim: int, hidden_dim: int) -> None:
        super().__init__()
        self.query = nn.Linear(preview_dim, hidden_dim)
        self.key = nn.Linear(hidden_dim, hidden_dim)
        self.value = nn.Linear(hidden_dim, hidden_dim)
        self.out = nn.Linear(hidden_dim, hidden_dim)
        self.attention_norm = nn.LayerNorm(hidden_dim)
        self.mlp = nn.Sequential(nn.Linear(hidden_dim, hidden_dim), nn.ReLU(), nn.Linear(hidden_dim, hidden_dim))
        self.mlp_norm = nn.LayerNorm(hidden_dim)

    def compute_weights(self, preview: Tensor, segments: Tensor, valid: Tensor) -> Tensor:
        """Return the attention weights (batch, time)."""
        logits = torch.einsum("bw,btw->bt", self.query(preview), self.key(segments)) / math.sqrt(segments.shape[2])
        return logits.masked_fill(~valid, float("-inf")).softmax(1)

    def forward(self, preview: Tensor, segments: Tensor, valid: Tensor) -> Tensor:
        attended = torch.einsum("bt,btw->bw", self.compute_weights(preview, segments, valid), self.value(segments))
        pooled = self.attention_norm(self.out(attended) + masked_max(segments, valid))
        return self.mlp_norm(pooled + self.mlp(pooled))


class IntensiveReadingBranch(nn.Module):
    """Previewing-aware attention at each granularity, concatenated to the paper's `g`.

    `frame_features` (batch, time, input_dim) and `preview` (batch, preview_dim) -> (batch, output_dim).
    """

    def __init__(self, input_dim: int, preview_dim: int, hidden_dim: int, granularities: tuple[int, ...]) -> None:
        super().__init__()
        self.output_dim = hidden_dim * len(granularities)
        self.project = nn.Linear(input_dim, hidden_dim)
        self.segments = MultiGranularitySegments(hidden_dim, granularities)
        self.attentions = nn.ModuleList(PreviewingAwareAttention(preview_dim, hidden_dim) for _ in granularities)

    def forward(self, frame_features: Tensor, valid: Tensor, preview: Tensor) -> Tensor:
        levels = self._get_levels(frame_features, valid)
        return torch.cat([attention(preview, segments, valid) for attention, segments in levels], 1)

    def compute_attention(self, frame_features: Tensor, valid: Tensor, preview: Tensor) -> Tensor:
        """Return the attention weights (batch, granularities, time) that `forward` applies."""
        levels = self._get_levels(frame_features, valid)
        return torch.stack([attention.compute_weights(preview, segments, valid) for attention, segments in levels], 1)

    def _get_levels(self, frame_features: Tensor, valid: Tensor) -> list[tuple[Any, Tensor]]:
        """Pair each granularity's attention module with its segments."""
        return list(zip(self.attentions, self.segments(self.project(frame_features), valid), strict=True))
