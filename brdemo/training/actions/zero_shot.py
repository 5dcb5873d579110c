"""Training a zero-shot head's fusion module on a frozen backbone."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize
from torch.nn.utils.rnn import pad_sequence

from brdemo.backbones.clip import ClipBackbone
from brdemo.datasets.encoded_dataset import LabelledFeatures
from brdemo.datasets.labels import load_vocabulary
from brdemo.models.bridge_prompt import prompts
from brdemo.models.bridge_prompt.fusion import center_and_normalize
from brdemo.models.bridge_prompt.losses import (
    IGNORE_INDEX,
    PromptTargets,
    compute_prompt_losses,
    compute_slot_assignment_loss,
)
from brdemo.models.bridge_prompt.zero_shot.head import ZeroShotConfig, ZeroShotHead
from brdemo.training.actions.sequence_synthesis import SequenceSynthesizer, TrainingSequence
from brdemo.training.actions.window_sampling import build_slot_targets, sample_window
from brdemo.training.loop import run_training_loop, seed_context
from brdemo.utils.progress import ProgressCallback, track_progress

BATCH_SIZE = 32
LEARNING_RATE = 3e-3
SEQUENCES_PER_STEP = 6
PROMPT_LOGIT_SCALE = 30
NO_MATCH_QUANTILE = 0.9
# The backbone already classifies actions, so the prompt losses are auxiliary. The fusion module's task is to find
# boundaries.
PROMPT_LOSS_WEIGHTS = {"statistical": 0.5, "semantic": 0.2, "integrated": 0.2}


def train_zero_shot_head(
    backbone: ClipBackbone,
    labels: Sequence[str],
    videos: Sequence[LabelledFeatures],
    steps: int,
    progress: ProgressCallback,
) -> ZeroShotHead:
    """Train an open-vocabulary head from scratch. Its fusion module is class-agnostic, not tied to `labels`."""
    with seed_context(0):
        config = ZeroShotConfig(
            backbone=backbone.backbone_id,
            embed_dim=backbone.embed_dim,
            templates=prompts.get_templates(backbone.backbone_id.repo_id),
            no_match_score=0,
            labels=tuple(load_vocabulary()),
        )
        head = ZeroShotHead(config)
        head.encode_prompts(backbone, progress)
        head.config = config.model_copy(update={"no_match_score": _estimate_no_match_score(head, videos)})
        train_fusion(head, backbone, labels, videos, steps=steps, learning_rate=LEARNING_RATE, progress=progress)
    return head


def train_fusion(
    head: ZeroShotHead,
    backbone: ClipBackbone,
    labels: Sequence[str],
    videos: Sequence[LabelledFeatures],
    *,
    steps: int,
    learning_rate: float,
    progress: ProgressCallback,
) -> None:
    """Train `head.fusion` in place on sequences synthesised from `videos`, whose frame labels index `labels`.

    The head's built-in vocabulary supplies further distractor labels.
    """
    all_labels = list(dict.fromkeys([*labels, *head.config.labels]))
    label_prompts = head.encode_semantic_prompts(backbone, all_labels, progress)
    synthesizer = SequenceSynthesizer(videos, head, label_prompts, seed=0)
    sequences = [
        synthesizer.sample_sequence()
        for _ in track_progress(range(SEQUENCES_PER_STEP * steps), "Building training sequences", progress)
    ]
    compute_batch_loss = _build_loss_function(head, backbone, sequences, label_prompts)
    run_training_loop({head.fusion: learning_rate}, compute_batch_loss, steps, progress)


def _build_loss_function(
    head: ZeroShotHead, backbone: ClipBackbone, sequences: Sequence[TrainingSequence], label_prompts: Tensor
) -> Callable[[], Tensor]:
    """Return a function that samples a batch of windows from `sequences` and returns its loss."""
    config = head.config.fusion
    background_prompts = head.encode_semantic_prompts(backbone, [prompts.BACKGROUND_LABEL])
    class_embeddings = normalize(torch.cat([label_prompts, background_prompts], 1).mean(0), dim=-1)
    empty_slots = backbone.encode_texts([prompts.EmptySlotPrompt(slot).text for slot in range(config.num_slots)])
    statistical = center_and_normalize(head.statistical_prompts)
    sampling_weights = torch.tensor([float(max(len(sequence.labels), config.window_size)) for sequence in sequences])

    def compute_batch_loss() -> Tensor:
        batch = [sequences[index] for index in torch.multinomial(sampling_weights, BATCH_SIZE, True).tolist()]
        windows = [(sequence, sample_window(sequence.labels, config)) for sequence in batch]
        frame_slots, slot_labels = build_slot_targets(
            [sequence.labels[window] for sequence, window in windows], config.num_slots, len(class_embeddings) - 1
        )
        embeddings = pad_sequence([sequence.embeddings[window] for sequence, window in windows], batch_first=True)
        boundary_features = pad_sequence(
            [sequence.boundary_features[window] for sequence, window in windows], batch_first=True
        )
        mask = frame_slots != IGNORE_INDEX
        output = head.fusion(
            embeddings.float(), boundary_features, mask, head.ordinal_prompts, head.statistical_prompts
        )
        is_occupied = (slot_labels != IGNORE_INDEX)[..., None]
        semantic = torch.where(is_occupied, class_embeddings[slot_labels], empty_slots)
        # Encoding an integrated prompt for every window would dominate the training time, so it is approximated by the
        # mean of the window's semantic prompts.
        integrated = normalize((class_embeddings[slot_labels] * is_occupied).sum(1), dim=-1)
        targets = PromptTargets(frame_slots, slot_labels, statistical, semantic, integrated)
        losses = compute_prompt_losses(output, targets, config.count_logit_scale, PROMPT_LOGIT_SCALE)
        prompt_loss = sum(PROMPT_LOSS_WEIGHTS[name] * loss for name, loss in losses.items())
        return compute_slot_assignment_loss(output, frame_slots) + prompt_loss

    return compute_batch_loss


def _estimate_no_match_score(head: ZeroShotHead, videos: Sequence[LabelledFeatures]) -> float:
    """Return the `NO_MATCH_QUANTILE` of the vocabulary's logits on up to 2,000 random frames."""
    embeddings = torch.cat([video.features.embeddings[~video.features.blank] for video in videos])
    logits = head.score_frames(embeddings[torch.randperm(len(embeddings))[:2000]], head.label_prompts)[:, :-1]
    return round(float(logits.quantile(NO_MATCH_QUANTILE)), 1)
