"""Tests of the scorer that the zero-shot head passes to the sampler."""

import pickle

import torch
from torch.nn.functional import normalize

from brdemo.checkpoints.serialization import BackboneId
from brdemo.models.bridge_prompt.zero_shot.head import ZeroShotConfig, ZeroShotHead
from brdemo.utils.progress import no_progress


def test_pickled_scorer_matches_the_head_and_excludes_its_weights():
    torch.manual_seed(0)
    config = ZeroShotConfig(backbone=BackboneId("a/b", "0"), embed_dim=8, labels=tuple("abcdefgh"), no_match_score=5)
    head = ZeroShotHead(config)
    head.label_prompts = normalize(torch.randn_like(head.label_prompts), dim=-1)
    embeddings = normalize(torch.randn(20, 8), dim=1)
    pickled_scorer = pickle.dumps(head.get_sampling_options(["c", "a"], no_progress).scorer)
    expected = head.score_frames(embeddings, head.label_prompts[:, [2, 0]])
    assert torch.equal(pickle.loads(pickled_scorer)(embeddings), expected)
    assert len(pickled_scorer) < len(pickle.dumps(head)) / 50
