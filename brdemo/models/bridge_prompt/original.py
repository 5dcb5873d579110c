"""Bridge-Prompt as published (Li et al., CVPR 2022, https://arxiv.org/abs/2203.14104): forward pass and inference.

The paper classifies one window and gives no times. `BridgePrompt.predict` adds them and merges the windows.
"""

import math
from collections.abc import Sequence
from typing import Literal, Self

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from brdemo.checkpoints.serialization import BackboneId
from brdemo.features.video_features import VideoFeatures
from brdemo.models.bridge_prompt import prompts
from brdemo.models.bridge_prompt.alignment import LOG_ZERO, SlotAlignment, align_frames_to_slots
from brdemo.models.bridge_prompt.base import ActionsHead
from brdemo.models.bridge_prompt.config import ActionsConfig, TransitionPenaltyConfig
from brdemo.models.bridge_prompt.fusion import FusionConfig, FusionModule, FusionOutput
from brdemo.models.bridge_prompt.predictions import FramePredictions, force_background
from brdemo.models.bridge_prompt.sliding_window import run_sliding_window
from brdemo.models.bridge_prompt.window_outputs import WindowOutputs, collect_window_outputs

SCORE_SCALE = 100.0


class BridgePromptConfig(ActionsConfig):
    """The config of `BridgePrompt`. The defaults are those of the authors' checkpoints."""

    kind: Literal["original"] = "original"
    transition_penalty: TransitionPenaltyConfig = TransitionPenaltyConfig(base_penalty=5.0, boundary_weight=1.2)
    templates: tuple[str, ...] = Field(min_length=1)
    score_scale: float = SCORE_SCALE
    """Converts a cosine similarity to a logit."""
    frame_norm: float | None = None
    """The L2 norm to which frame embeddings are rescaled. None keeps CLIP's own norms."""
    slot_similarity_weight: float = SCORE_SCALE
    """The weight of frame-slot cosine similarity in the assignment logits, which the authors' fusion does not learn."""
    frame_weight: float = 0.0
    """The weight of each frame's own label logits, which are added to those of its slot."""

    @classmethod
    def for_finetuning(cls, backbone: BackboneId, embed_dim: int, labels: Sequence[str]) -> Self:
        """Return the paper's architecture, set up for fine-tuning that also trains alignment and frame labels."""
        return cls(
            backbone=backbone,
            embed_dim=embed_dim,
            fusion=FusionConfig(num_layers=6, hidden_dim=embed_dim, num_heads=8, feedforward_dim=2048),
            templates=prompts.SEMANTIC_TEMPLATES,
            # Close to CLIP's own norm. Unit embeddings would be negligible next to layer-normalised outputs.
            frame_norm=embed_dim**0.5 / 2,
            slot_similarity_weight=0,
            frame_weight=1,
            vote_temperature=0.55,
            labels=tuple(labels),
        )


class BridgePromptFusion(FusionModule):
    """The paper's fusion module, whose tokens are CLIP's frame embeddings and ordinal prompt embeddings."""

    def __init__(self, config: BridgePromptConfig) -> None:
        super().__init__(config.fusion, position_init_std=0.02)
        self.frame_norm, self.slot_similarity_weight = config.frame_norm, config.slot_similarity_weight

    def forward(
        self, embeddings: Tensor, valid: Tensor, ordinal_prompts: Tensor, statistical_prompts: Tensor
    ) -> FusionOutput:
        """Fuse unnormalised `embeddings` (windows, frames, embed_dim) with prompts (slots, embed_dim)."""
        unit_embeddings = normalize(embeddings, dim=-1)
        if self.frame_norm is not None:
            embeddings = self.frame_norm * unit_embeddings
        count_output, frame_outputs = self.encode_per_ordinal(embeddings, valid, ordinal_prompts)
        count_embeddings = normalize(count_output, dim=-1)
        # The i-th action's embedding pools the frame outputs of the i-th run, with a residual connection.
        slot_embeddings = normalize(((frame_outputs + embeddings[:, None]) * valid[:, None, :, None]).sum(2), dim=-1)
        assignment_logits, boundary_logits = self.compute_alignment_logits(frame_outputs)
        similarities = (slot_embeddings @ unit_embeddings.mT).float()
        assignment_logits = assignment_logits + self.slot_similarity_weight * similarities
        count_logits = self.compute_count_logits(count_embeddings, statistical_prompts)
        return FusionOutput(count_embeddings, count_logits, slot_embeddings, assignment_logits, boundary_logits)


def make_zero_membership_weights(hidden_dim: int) -> dict[str, Tensor]:
    """Return all-zero weights of `FusionModule.membership`, for a checkpoint that was trained without that layer."""
    return {"membership.weight": torch.zeros(2, hidden_dim), "membership.bias": torch.zeros(2)}


class BridgePrompt(ActionsHead):
    """The paper's whole model: its fusion module and its prompts, on top of the backbone's image encoder.

    The prompts are stored as embeddings, so inference needs no text encoder.
    """

    has_fixed_labels = True
    config: BridgePromptConfig

    ordinal_prompts: Tensor  # (slots, embed_dim)
    statistical_prompts: Tensor  # (slots, embed_dim)
    label_prompts: Tensor  # (slots, templates, labels + 1, embed_dim): the semantic prompts, with background last

    def __init__(self, config: BridgePromptConfig) -> None:
        super().__init__(config)
        num_slots, num_classes, embed_dim = config.fusion.num_slots, len(config.labels) + 1, config.embed_dim
        self.fusion = BridgePromptFusion(config)
        self.register_buffer("ordinal_prompts", torch.zeros(num_slots, embed_dim))
        self.register_buffer("statistical_prompts", torch.zeros(num_slots, embed_dim))
        self.register_buffer("label_prompts", torch.zeros(num_slots, len(config.templates), num_classes, embed_dim))

    def predict_windows(self, output: FusionOutput) -> tuple[Tensor, Tensor]:
        """Run the paper's inference: count the actions, then classify each slot, averaging over the templates.

        Return the counts (windows,) and the log-probabilities (windows, slots, labels + 1).
        """
        counts = output.count_logits.argmax(1) + 1
        logits = self.config.score_scale * torch.einsum("wsf,sklf->wskl", output.slot_embeddings, self.label_prompts)
        log_probs = logits.log_softmax(-1).logsumexp(2) - math.log(len(self.config.templates))
        return counts, log_probs

    def predict(self, video: VideoFeatures, labels: Sequence[str], with_fusion: bool = True) -> FramePredictions:
        """Give each frame the log-probabilities of its slot, averaged over the windows that contain it.

        `labels` is ignored, because the head's labels are fixed. Without `with_fusion`, frames are classified alone.
        """
        config, embeddings = self.config, video.raw_embeddings.to(self.device)
        frame_logits = config.score_scale * video.embeddings.to(self.device) @ self.label_prompts.mean((0, 1)).T
        logits, boundary_probs = frame_logits.cpu(), None

        def predict_batch(frame_indices: Tensor) -> list[Tensor]:
            _, alignment, log_probs = self._fuse_windows(embeddings[frame_indices])
            return [alignment.slot_assignments.mT @ log_probs, alignment.boundary_probs]

        if with_fusion:
            slot_logits, mean_probs = run_sliding_window(predict_batch, len(embeddings), config.fusion, self.device)
            logits, boundary_probs = (slot_logits + config.frame_weight * frame_logits).cpu(), mean_probs.cpu()
        return FramePredictions(force_background(logits[:, None], video.blank, config.blank_score), boundary_probs)

    def explain_windows(self, video: VideoFeatures, labels: Sequence[str]) -> WindowOutputs:
        """Return the paper's outputs for each window, with the alignment of its frames."""
        embeddings = video.raw_embeddings.to(self.device)

        def explain_batch(frame_indices: Tensor) -> list[Tensor]:
            output, alignment, log_probs = self._fuse_windows(embeddings[frame_indices])
            return [output.count_logits.softmax(1), alignment.slot_assignments, log_probs.exp()]

        return collect_window_outputs(explain_batch, len(embeddings), self.config.fusion, self.device)

    def _fuse_windows(self, embeddings: Tensor) -> tuple[FusionOutput, SlotAlignment, Tensor]:
        """Return the output, the alignment to the predicted count and the slots' log-probabilities, for windows."""
        valid = embeddings.new_ones(embeddings.shape[:2], dtype=torch.bool)
        output = self.fusion(embeddings, valid, self.ordinal_prompts, self.statistical_prompts)
        counts, log_probs = self.predict_windows(output)
        counts = counts.clamp_max(embeddings.shape[1])  # Each slot needs at least one frame.
        count_mask = LOG_ZERO * (1.0 - one_hot(counts - 1, self.config.fusion.num_slots))
        alignment = align_frames_to_slots(output.assignment_logits, output.boundary_logits, count_mask, valid)
        return output, alignment, log_probs
