"""The fusion module's outputs for each sliding window, before the windows are merged. They explain a result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from brdemo.models.bridge_prompt.fusion import FusionConfig
from brdemo.models.bridge_prompt.sliding_window import BATCH_SIZE, get_window_indices


@dataclass(frozen=True)
class WindowOutputs:
    """The output of `ActionsHead.explain_windows`. All tensors are on the CPU."""

    token_indices: Tensor
    """(windows, tokens): the positions of each window's frame tokens in the video, in time order."""
    count_probs: Tensor
    """(windows, slots): the count token's softmax over the statistical prompts. Column i stands for i + 1 actions."""
    slot_assignments: Tensor
    """(windows, slots, tokens): the probability that a frame token is in a slot."""
    label_probs: Tensor
    """(windows, slots, labels + 1): the semantic prompts' vote for each slot, with background last."""
    decides_labels: bool = True
    """Whether `label_probs` contribute to the logits of `ActionsHead.predict`."""
    has_text_prompts: bool = True
    """False if the prompt embeddings are learned parameters and not the text encoder's outputs."""


def collect_window_outputs(
    explain_batch: Callable[[Tensor], Sequence[Tensor]], num_tokens: int, config: FusionConfig, device: torch.device
) -> WindowOutputs:
    """Run `explain_batch` on the windows of `run_sliding_window`, and concatenate its outputs.

    `explain_batch` maps token indices (windows, tokens) to `count_probs`, `slot_assignments` and `label_probs`.
    """
    token_indices = get_window_indices(num_tokens, config, device)
    batches = [explain_batch(batch) for batch in token_indices.split(BATCH_SIZE)]
    count_probs, slot_assignments, label_probs = (
        torch.cat(outputs).float().cpu() for outputs in zip(*batches, strict=True)
    )
    return WindowOutputs(token_indices.cpu(), count_probs, slot_assignments, label_probs)
