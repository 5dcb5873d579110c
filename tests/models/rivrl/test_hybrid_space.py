"""Similarity in the concept space."""

import torch
from hypothesis import given
from hypothesis import strategies as st

from brdemo.models.rivrl.hybrid_space import generalized_jaccard


@given(st.integers(0, 10_000))
def test_generalized_jaccard_matches_definition(seed):
    torch.manual_seed(seed)
    texts, videos = torch.rand(3, 7), torch.rand(4, 7)
    assert torch.allclose(
        generalized_jaccard(texts, videos),
        texts[:, None].minimum(videos).sum(2) / texts[:, None].maximum(videos).sum(2),
        atol=1e-5,
    )
