"""Tests of the boundary features."""

import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import normalize

from brdemo.models.bridge_prompt.zero_shot.boundary_features import BoundaryFeatureConfig, compute_boundary_features

CONFIG = BoundaryFeatureConfig()


@given(st.integers(0, 10_000), st.integers(1, 40))
def test_features_are_finite_and_invariant_to_label_order(seed, num_frames):
    torch.manual_seed(seed)
    embeddings, scores = normalize(torch.randn(num_frames, 8), dim=1), 3 * torch.randn(num_frames, 5)
    embeddings[num_frames // 2] = 0
    features = compute_boundary_features(embeddings, scores, CONFIG)
    assert features.shape == (num_frames, CONFIG.num_features)
    assert torch.allclose(features, compute_boundary_features(embeddings, scores.flip(1), CONFIG), atol=1e-4)
