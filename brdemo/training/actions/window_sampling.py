"""Random training windows and their slot targets."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from brdemo.models.bridge_prompt.fusion import FusionConfig
from brdemo.models.bridge_prompt.losses import IGNORE_INDEX
from brdemo.utils.viterbi import find_runs


def sample_window(labels: np.ndarray, config: FusionConfig) -> slice:
    """Return a random slice of at most `window_size` frames, truncated to at most `num_slots` runs of `labels`."""
    start = int(torch.randint(max(len(labels) - config.window_size, 0) + 1, ()))
    _, _, length = find_runs(labels[start : start + config.window_size])[: config.num_slots][-1]
    return slice(start, start + length)


def build_slot_targets(windows: Sequence[np.ndarray], num_slots: int, label_count: int) -> tuple[Tensor, Tensor]:
    """Return each frame's slot (windows, frames) and each slot's label (windows, num_slots).

    `windows` holds per-frame label indices. A background run takes a slot too, with the label `label_count`. Both
    tensors are padded with `IGNORE_INDEX`.
    """
    slot_labels = torch.full((len(windows), num_slots), IGNORE_INDEX)
    frame_slots = []
    for window_index, labels in enumerate(windows):
        runs = find_runs(labels % (label_count + 1))
        slot_labels[window_index, : len(runs)] = torch.tensor([label for label, _, _ in runs])
        frame_slots.append(torch.repeat_interleave(torch.tensor([end - start for _, start, end in runs])))
    return pad_sequence(frame_slots, batch_first=True, padding_value=IGNORE_INDEX), slot_labels
