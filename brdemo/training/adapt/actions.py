"""Adapting a zero-shot actions head to another backbone.

The fusion module takes backbone-independent boundary features, so it needs no further training.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

from brdemo.backbones.clip import ClipBackbone
from brdemo.features.sampler import SamplerConfig
from brdemo.models.bridge_prompt.factory import load_actions_head
from brdemo.models.bridge_prompt.prompts import get_templates
from brdemo.models.bridge_prompt.zero_shot.head import ZeroShotHead
from brdemo.training.actions.zero_shot import NO_MATCH_QUANTILE
from brdemo.training.adapt.paired_embeddings import PairedEmbeddings, shift_threshold
from brdemo.utils.progress import ProgressCallback


@torch.no_grad()
def adapt_actions(
    source: ZeroShotHead, backbone: ClipBackbone, images: PairedEmbeddings, progress: ProgressCallback
) -> ZeroShotHead:
    """Return a copy of `source` for `backbone`, with new label prompts and with thresholds rescaled on `images`."""
    backbone_settings = {
        "backbone": backbone.backbone_id,
        "embed_dim": backbone.embed_dim,
        "templates": get_templates(backbone.backbone_id.repo_id),
    }
    target = ZeroShotHead(source.config.model_copy(update=backbone_settings))
    target.encode_prompts(backbone, progress)
    transfer_fusion(source, target)

    # Scale the logits down to the source's standard deviation, so that the config's penalties, margins and temperatures
    # stay valid. They are never scaled up, which would turn an uncertain backbone's noise into large margins.
    source_labels, target_labels = source.label_prompts.mean(0), target.label_prompts.mean(0)
    score_scale = source.config.score_scale / max(1, images.compute_std_ratio(source_labels, target_labels))
    source_logits = source.config.score_scale * images.source @ source_labels.T
    target_logits = score_scale * images.target @ target_labels.T
    no_match_score = shift_threshold(source.config.no_match_score, source_logits, target_logits, NO_MATCH_QUANTILE)
    rescaled_settings = {
        "score_scale": round(score_scale, 1),
        "no_match_score": round(no_match_score, 1),
        # The source's sampler was tuned to be as sparse as its backbone allows, so start from the defaults.
        "sampler": SamplerConfig().scale_distances(images.compute_distance_ratio()),
        # The source's calibration depends on its no-match threshold. That of `fast` does not, and is underconfident.
        "calibration": load_actions_head("fast").module.config.calibration,
    }
    target.config = target.config.model_copy(update=rescaled_settings)
    return target.eval()


def transfer_fusion(source: ZeroShotHead, target: ZeroShotHead) -> None:
    """Copy the fusion module of `source` into `target`, whose `embed_dim` may differ.

    The module was trained on fixed ordinal and statistical prompt embeddings, so those are not encoded again. Together
    with the count projection they span a small subspace, and every `embed_dim`-sized tensor is expressed in its basis.
    """
    count_out = source.fusion.count_out
    spanning_vectors = torch.cat(
        [source.ordinal_prompts, source.statistical_prompts, count_out.weight.T, count_out.bias[None]]
    )
    basis = torch.linalg.svd(spanning_vectors, full_matrices=False).Vh[: target.config.embed_dim]

    def change_basis(tensor: Tensor) -> Tensor:
        return pad(tensor @ basis.T, (0, target.config.embed_dim - len(basis)))

    target.ordinal_prompts = change_basis(source.ordinal_prompts)
    target.statistical_prompts = change_basis(source.statistical_prompts)
    projected_weights = {
        "prompt_in.weight": change_basis(source.fusion.prompt_in.weight),
        "count_out.weight": change_basis(count_out.weight.T).T,
        "count_out.bias": change_basis(count_out.bias),
        "empty_slot": change_basis(source.fusion.empty_slot),
    }
    target.fusion.load_state_dict(source.fusion.state_dict() | projected_weights)
