"""Sequence layers that mask padding.

Sequences have shape (batch, time, dim). The boolean mask `valid` has shape (batch, time) and is false on padding.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence


def pad_with_mask(sequences: Sequence[Tensor], device: torch.device) -> tuple[Tensor, Tensor]:
    """Return `sequences`, each (time, dim), as a zero-padded batch and its `valid` mask, both on `device`."""
    batch = pad_sequence(list(sequences), batch_first=True)
    valid = torch.arange(batch.shape[1]) < torch.tensor([len(sequence) for sequence in sequences])[:, None]
    return batch.to(device), valid.to(device)


def masked_mean(sequence: Tensor, valid: Tensor) -> Tensor:
    """Mean-pool over the valid time steps: (batch, time, dim) -> (batch, dim)."""
    return (sequence * valid[..., None]).sum(1) / valid.sum(1, keepdim=True)


def masked_max(sequence: Tensor, valid: Tensor) -> Tensor:
    """Max-pool over the valid time steps: (batch, time, dim) -> (batch, dim)."""
    return sequence.masked_fill(~valid[..., None], float("-inf")).amax(1)


class BiGRU(nn.Module):
    """Bidirectional GRU: (batch, time, input_dim) -> (batch, time, 2 * hidden_dim)."""

    def __init__(self, input_dim: int, hidden_dim: int) -> None:
        super().__init__()
        self.gru = nn.GRU(input_dim, hidden_dim, batch_first=True, bidirectional=True)

    def forward(self, sequence: Tensor, valid: Tensor) -> Tensor:
        packed = pack_padded_sequence(sequence, valid.sum(1).cpu(), batch_first=True, enforce_sorted=False)
        return pad_packed_sequence(self.gru(packed)[0], batch_first=True, total_length=valid.shape[1])[0]


class MultiScaleConv1d(nn.Module):
    """Parallel 1-D convolutions with ReLU: (batch, time, input_dim) -> a (batch, time, output_dim) per kernel size."""

    def __init__(self, input_dim: int, output_dim: int, kernel_sizes: tuple[int, ...]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Conv1d(input_dim, output_dim, size, padding=size // 2) for size in kernel_sizes)

    def forward(self, sequence: Tensor, valid: Tensor) -> list[Tensor]:
        channels_first = (sequence * valid[..., None]).mT
        return [layer(channels_first)[..., : valid.shape[1]].relu().mT for layer in self.layers]
