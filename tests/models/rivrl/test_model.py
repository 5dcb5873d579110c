"""Query-weighted frame pooling."""

import pytest
import torch

from brdemo.models.rivrl.encodings import EncodedSpans
from brdemo.models.rivrl.model import query_weighted_similarity


def test_pooling_selects_matching_frame_unless_masked():
    span = EncodedSpans(torch.eye(4)[None], torch.tensor([[True, True, True, False]]), None, None, None)
    assert query_weighted_similarity(torch.eye(4), span, 0.08).flatten().tolist() == pytest.approx(
        [1, 1, 1, 0], abs=0.01
    )
