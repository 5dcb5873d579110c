"""Tests of the negative labels."""

import pytest
import torch
from torch.nn.functional import normalize

from brdemo.models.bridge_prompt.zero_shot.negative_labels import NegativeLabelConfig, score_negative_labels


@pytest.mark.parametrize(
    ("vocabulary_scores", "is_background"),
    [([13, 9, 9], False), ([10, 13, 9], True), ([12, 13, 9], False), ([10, 9, 13], False), ([10, 9, 17], True)],
)
def test_hard_negatives_need_a_smaller_margin_than_other_negatives(vocabulary_scores, is_background):
    # A synonym of the label, a hard negative and an unrelated label.
    vocabulary = normalize(torch.tensor([[1, 0.1], [1, 0.5], [0, 1]]), dim=1)
    scores, vocabulary_row = torch.tensor([[10.0]]), torch.tensor([vocabulary_scores]).float()
    negative_score = score_negative_labels(
        scores, vocabulary_row, torch.tensor([[1.0, 0]]), vocabulary, NegativeLabelConfig(num_hard_negatives=1)
    )
    assert bool(negative_score > 10) == is_background
