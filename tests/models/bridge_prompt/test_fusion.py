"""Tests of the three heads' fusion modules."""

import pytest
import torch

from brdemo.checkpoints.serialization import BackboneId
from brdemo.models.bridge_prompt.fusion import FusionConfig
from brdemo.models.bridge_prompt.original import BridgePromptConfig, BridgePromptFusion
from brdemo.models.bridge_prompt.supervised.temporal_model import SupervisedFusion
from brdemo.models.bridge_prompt.zero_shot.boundary_features import BoundaryFeatureConfig
from brdemo.models.bridge_prompt.zero_shot.fusion import ZeroShotFusion

BACKBONE = BackboneId("a/b", "0")


@pytest.mark.parametrize("kind", ["zero_shot", "supervised", "original"])
def test_fusion_output_is_invariant_to_padding(kind):
    torch.manual_seed(0)
    num_features = BoundaryFeatureConfig().num_features
    embeddings, features, prompts = torch.randn(1, 16, 64), torch.randn(1, 16, num_features), torch.randn(2, 6, 64)
    valid = torch.arange(16)[None] < 9
    zero_shot, supervised = ZeroShotFusion(FusionConfig(), num_features, 64, 4), SupervisedFusion(FusionConfig())
    original = BridgePromptFusion(BridgePromptConfig.for_finetuning(BACKBONE, 64, ["a"]))
    run_fusion = {
        "zero_shot": lambda length: zero_shot(
            embeddings[:, :length], features[:, :length], valid[:, :length], *prompts
        ),
        "supervised": lambda length: supervised(embeddings[:, :length], valid[:, :length])[0],
        "original": lambda length: original(embeddings[:, :length], valid[:, :length], *prompts),
    }[kind]
    padded, unpadded = run_fusion(16), run_fusion(9)
    assert torch.allclose(padded.slot_embeddings, unpadded.slot_embeddings, atol=1e-4)
    assert torch.allclose(padded.count_embeddings, unpadded.count_embeddings, atol=1e-4)


def test_finetuning_config_has_the_published_architecture():
    fusion = BridgePromptFusion(BridgePromptConfig.for_finetuning(BACKBONE, 512, ["a"]))
    layer = fusion.encoder.layers[0]
    assert (len(fusion.encoder.layers), layer.self_attn.num_heads, layer.norm_first) == (6, 8, False)
    assert (layer.linear1.weight.shape, fusion.positions.shape) == ((2048, 512), (3 + 16, 512))
