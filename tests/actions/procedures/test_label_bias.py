"""Tests of estimating label bias."""

import torch

from brdemo.actions.procedures.label_bias import estimate_label_bias
from brdemo.models.bridge_prompt.config import LabelBiasConfig


def test_bias_is_recovered_for_absent_labels_and_zero_with_few_labels():
    offsets = torch.tensor([1.5, -1.5, 0, 1, -1, 0])
    logits = 5 * torch.eye(6)[[0, 1, 2, 3, 5]].repeat_interleave(6, 0) + offsets
    assert torch.allclose(estimate_label_bias(logits, LabelBiasConfig()), offsets)
    assert not estimate_label_bias(logits[:12], LabelBiasConfig()).any()
