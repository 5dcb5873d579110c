"""The three contrastive losses of Bridge-Prompt (https://arxiv.org/abs/2203.14104), and our two alignment losses."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, kl_div, normalize, one_hot, pad

from brdemo.models.bridge_prompt.alignment import compute_log_partition
from brdemo.models.bridge_prompt.fusion import FusionOutput

IGNORE_INDEX = -1


@dataclass(frozen=True)
class PromptTargets:
    """The ground truth of a batch of windows, and the embeddings of the prompts that describe it."""

    frame_slots: Tensor  # (windows, frames): each frame's slot, or IGNORE_INDEX for padding
    slot_labels: Tensor  # (windows, slots): each slot's class, or IGNORE_INDEX if it is empty
    statistical_prompts: Tensor  # (slots, embed_dim): row i describes i + 1 actions
    semantic_prompts: Tensor  # (windows, slots, embed_dim)
    integrated_prompts: Tensor  # (windows, embed_dim)


class ContrastiveLoss(nn.Module):
    """The symmetric video-text KL loss that the paper's three losses share. `logit_scale` multiplies the cosines."""

    def __init__(self, logit_scale: float) -> None:
        super().__init__()
        self.logit_scale = logit_scale

    def contrast_embeddings(self, video_embeddings: Tensor, text_embeddings: Tensor, keys: Tensor) -> Tensor:
        """Return the loss of paired embeddings (batch, embed_dim). Items with equal rows of `keys` are positives."""
        positives = (keys[:, None] == keys[None]).all(-1).float()
        target = positives / positives.sum(1, keepdim=True)
        logits = self.logit_scale * video_embeddings.float() @ text_embeddings.float().T
        return (
            kl_div(logits.log_softmax(1), target, reduction="batchmean")
            + kl_div(logits.T.log_softmax(1), target, reduction="batchmean")
        ) / 2


class StatisticalLoss(ContrastiveLoss):
    """Matches each window's count embedding (windows, embed_dim) with the statistical prompt of its true count."""

    def forward(self, output: FusionOutput, targets: PromptTargets) -> Tensor:
        last_slots = (targets.slot_labels != IGNORE_INDEX).sum(1) - 1
        count_prompts = targets.statistical_prompts[last_slots]
        return self.contrast_embeddings(output.count_embeddings, count_prompts, last_slots[:, None])


class SemanticLoss(ContrastiveLoss):
    """Matches the slot embeddings (windows, slots, embed_dim) with their semantic prompts, averaged over slots."""

    def forward(self, output: FusionOutput, targets: PromptTargets) -> Tensor:
        slots = zip(
            output.slot_embeddings.unbind(1), targets.semantic_prompts.unbind(1), targets.slot_labels.T, strict=True
        )
        losses = [self.contrast_embeddings(videos, texts, labels[:, None]) for videos, texts, labels in slots]
        return torch.stack(losses).mean()


class IntegratedLoss(ContrastiveLoss):
    """Matches the mean of each window's non-empty slot embeddings (windows, embed_dim) with its integrated prompt."""

    def forward(self, output: FusionOutput, targets: PromptTargets) -> Tensor:
        is_occupied = targets.slot_labels != IGNORE_INDEX
        window_embeddings = normalize((output.slot_embeddings * is_occupied[..., None]).sum(1), dim=-1)
        return self.contrast_embeddings(window_embeddings, targets.integrated_prompts, targets.slot_labels)


def compute_prompt_losses(
    output: FusionOutput, targets: PromptTargets, count_logit_scale: float, logit_scale: float
) -> dict[str, Tensor]:
    """Return the paper's three losses by name, unweighted."""
    # Evaluation order sets the order in which gradients are summed, and so the rounding of seeded runs.
    integrated_loss = IntegratedLoss(logit_scale)(output, targets)
    return {
        "statistical": StatisticalLoss(count_logit_scale)(output, targets),
        "semantic": SemanticLoss(logit_scale)(output, targets),
        "integrated": integrated_loss,
    }


def compute_alignment_loss(output: FusionOutput, frame_slots: Tensor) -> Tensor:
    """Return the negative log-likelihood of the true alignment `frame_slots` (windows, frames), as in a CRF."""
    valid = frame_slots != IGNORE_INDEX
    count_logits = output.count_logits
    assignments = one_hot(frame_slots.clamp_min(0), count_logits.shape[1]).mT * valid[:, None]
    boundaries = assignments * pad(frame_slots.diff() > 0, (1, 0))[:, None]
    target_scores = (assignments * output.assignment_logits + boundaries * output.boundary_logits).sum((1, 2))
    target_scores = target_scores + count_logits.gather(1, frame_slots.amax(1, keepdim=True))[:, 0]
    log_partition = compute_log_partition(output.assignment_logits, output.boundary_logits, count_logits, valid)
    return (log_partition - target_scores).mean()


def compute_slot_assignment_loss(output: FusionOutput, frame_slots: Tensor) -> Tensor:
    """Return the alignment loss plus the per-frame cross-entropy of `frame_slots` (windows, frames)."""
    return compute_alignment_loss(output, frame_slots) + cross_entropy(
        output.assignment_logits, frame_slots, ignore_index=IGNORE_INDEX
    )
