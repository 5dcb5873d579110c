"""Estimate the per-label logit offset that a new domain causes, which makes a supervised head confuse steps."""

import torch
from torch import Tensor

from brdemo.models.bridge_prompt.config import LabelBiasConfig


def estimate_label_bias(logits: Tensor, config: LabelBiasConfig) -> Tensor:
    """Return zero-mean label offsets (labels + 1,) from `logits` (time, labels + 1). Background's offset is 0."""
    num_labels = logits.shape[1] - 1
    bias, action_logits = torch.zeros(num_labels + 1), logits[logits.argmax(1) < num_labels]
    top_labels = action_logits.argmax(1)
    fractions = top_labels.bincount(minlength=num_labels) / max(len(action_logits), 1)
    if (fractions >= config.min_fraction).sum() < config.min_labels:
        return bias
    for label in range(num_labels):
        rows = action_logits if fractions[label] <= config.max_fraction else action_logits[top_labels != label]
        bias[label] = rows[:, label].quantile(config.absent_quantile)
    bias[:num_labels] -= bias[:num_labels].mean()
    return bias
