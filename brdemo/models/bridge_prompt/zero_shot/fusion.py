"""The zero-shot head's fusion module, which predicts counts and boundaries and leaves the labels to the backbone."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from brdemo.models.bridge_prompt.fusion import FusionConfig, FusionModule, FusionOutput, center_and_normalize


class ZeroShotFusion(FusionModule):
    """A fusion module whose frame tokens are boundary features instead of embeddings."""

    def __init__(self, config: FusionConfig, num_boundary_features: int, embed_dim: int, ordinal_norm: float) -> None:
        super().__init__(config, position_init_std=0.3)
        self.ordinal_norm = ordinal_norm
        self.frame_in = nn.Linear(num_boundary_features, config.hidden_dim)
        self.prompt_in = nn.Linear(embed_dim, config.hidden_dim)
        self.count_out = nn.Linear(config.hidden_dim, embed_dim)
        self.empty_slot = nn.Parameter(0.01 * torch.randn(embed_dim))

    def forward(
        self,
        embeddings: Tensor,
        boundary_features: Tensor,
        valid: Tensor,
        ordinal_prompts: Tensor,
        statistical_prompts: Tensor,
    ) -> FusionOutput:
        """Encode `boundary_features` (windows, frames, features) with the prompts (slots, embed_dim).

        A slot's embedding is the weighted sum of `embeddings` (windows, frames, embed_dim) over its frames.
        """
        ordinal_tokens = self.prompt_in(self.ordinal_norm * center_and_normalize(ordinal_prompts))
        count_output, frame_outputs = self.encode_per_ordinal(self.frame_in(boundary_features), valid, ordinal_tokens)
        count_embeddings = normalize(self.count_out(count_output), dim=-1)
        count_logits = self.compute_count_logits(count_embeddings, center_and_normalize(statistical_prompts))
        assignment_logits, boundary_logits = self.compute_alignment_logits(frame_outputs)
        assignments = assignment_logits.softmax(1) * valid[:, None]
        slot_embeddings = normalize(assignments @ embeddings + self.empty_slot, dim=-1)
        return FusionOutput(count_embeddings, count_logits, slot_embeddings, assignment_logits, boundary_logits)
