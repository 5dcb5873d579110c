"""Sliding-window inference, which applies a fusion module to a video of any length. Not in the paper."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from brdemo.models.bridge_prompt.fusion import FusionConfig

BATCH_SIZE = 256  # windows


def get_window_indices(num_frames: int, config: FusionConfig, device: torch.device) -> Tensor:
    """Return the frame indices (windows, frames) of overlapping windows. The last window ends on the last frame."""
    window_size = min(config.window_size, num_frames)
    last_start = num_frames - window_size
    starts = torch.tensor([*range(0, last_start, config.stride), last_start], device=device)
    return starts[:, None] + torch.arange(window_size, device=device)


def run_sliding_window(
    predict_batch: Callable[[Tensor], Sequence[Tensor]], num_frames: int, config: FusionConfig, device: torch.device
) -> list[Tensor]:
    """Return each output of `predict_batch` as (num_frames, ...), a weighted mean over overlapping windows.

    `predict_batch` maps frame indices (windows, frames) to tensors (windows, frames, ...).
    """
    frame_indices = get_window_indices(num_frames, config, device)
    num_windows, window_size = frame_indices.shape
    offsets = torch.arange(window_size, device=device)
    # Triangular weights: context is best at the centre, and a boundary on the first frame cannot be detected.
    weights = torch.minimum(offsets, window_size - offsets) + 1e-3
    weight_sums = torch.zeros(num_frames, device=device)
    weight_sums.index_add_(0, frame_indices.flatten(), weights.repeat(num_windows))
    means: list[Tensor] = []
    for batch in frame_indices.split(BATCH_SIZE):
        outputs = predict_batch(batch)
        means = means or [output.new_zeros(num_frames, *output.shape[2:]) for output in outputs]
        for mean, output in zip(means, outputs, strict=True):
            weighted = torch.einsum("wt,wt...->wt...", weights / weight_sums[batch], output)
            mean.index_add_(0, batch.flatten(), weighted.flatten(0, 1))
    return means
