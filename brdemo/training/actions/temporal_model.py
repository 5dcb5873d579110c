"""Training one temporal model of a supervised head: its input projection, convolutions and fusion module."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, nll_loss, normalize, one_hot, pad

from brdemo.models.bridge_prompt.losses import (
    IGNORE_INDEX,
    PromptTargets,
    compute_alignment_loss,
    compute_prompt_losses,
)
from brdemo.models.bridge_prompt.supervised.temporal_model import TemporalModel
from brdemo.training.actions.frame_dataset import FrameDataset
from brdemo.training.actions.input_blocks import NUM_FLOW_COMPONENTS, InputBlock
from brdemo.training.loop import run_training_loop
from brdemo.utils.progress import ProgressCallback

BATCH_SIZE, CROP_LENGTH = 14, 40
LEARNING_RATE = 6e-3
# Gaussian input noise, in standard deviations of the inputs. The per-crop offset simulates another room or person.
FRAME_NOISE_STD, CROP_OFFSET_STD = 0.45, 0.45
# Noise vectors are drawn once and then indexed, which is much faster than drawing them for each step.
NUM_NOISE_VECTORS = 4096
# The fractions of crops that lack each stream, if there are two. So a model learns to use either, and cross-validation
# can test it on flow alone.
APPEARANCE_DROPOUT, FLOW_DROPOUT = 0.2, 0.3
ALIGNMENT_LOSS_WEIGHT, PROMPT_LOSS_WEIGHT = 0.25, 0.3


def train_temporal_model(
    model: TemporalModel,
    dataset: FrameDataset,
    blocks: Sequence[InputBlock],
    steps: int,
    seed: int,
    progress: ProgressCallback,
) -> None:
    """Train `model` in place on its device. It uses a private generator, so concurrent runs stay reproducible."""
    device, generator = model.input_mean.device, torch.Generator().manual_seed(seed)
    inputs = _fit_input_projection(model, dataset, blocks)
    classes, class_weights = dataset.classes.to(device), dataset.class_weights.to(device)
    num_views, _, input_dim = inputs.shape
    noise_scale = torch.cat([torch.full((block.output_size,), block.noise_scale) for block in blocks])
    noise = (noise_scale * torch.randn(NUM_NOISE_VECTORS, input_dim, generator=generator)).to(device)
    is_flow, window_size = torch.arange(input_dim) >= input_dim - NUM_FLOW_COMPONENTS, model.fusion.config.window_size

    def sample_indices(stop: int, *shape: int) -> Tensor:
        return torch.randint(stop, (BATCH_SIZE, *shape), generator=generator).to(device)

    def compute_batch_loss() -> Tensor:
        indices, mask = dataset.sample_crops(BATCH_SIZE, CROP_LENGTH, generator)
        # The fusion module trains on one random window of each crop.
        start_counts = (mask.sum(1, keepdim=True) - window_size + 1).clamp_min(0)
        windows = (torch.rand(BATCH_SIZE, 1, generator=generator) * start_counts).long() + torch.arange(window_size)
        draws = torch.rand(BATCH_SIZE, 1, 1, generator=generator)
        is_kept = torch.where(is_flow, (draws < 1 - FLOW_DROPOUT) | is_flow.all(), draws >= APPEARANCE_DROPOUT)
        indices, mask, windows, is_kept = (tensor.to(device) for tensor in (indices, mask, windows, is_kept))
        crops = inputs[sample_indices(num_views, 1), indices]
        crops += FRAME_NOISE_STD * noise[sample_indices(NUM_NOISE_VECTORS, CROP_LENGTH)]
        crops += CROP_OFFSET_STD * noise[sample_indices(NUM_NOISE_VECTORS, 1)]
        features = model.temporal(crops * is_kept, mask)
        targets = classes[indices].where(mask, IGNORE_INDEX)
        logits = model.compute_label_logits(features).flatten(0, 1)
        frame_loss = cross_entropy(logits, targets.flatten(), class_weights, ignore_index=IGNORE_INDEX)
        window_features = features.take_along_dim(windows[..., None], 1)
        window_targets = targets.take_along_dim(windows, 1)
        return frame_loss + _compute_fusion_loss(model, window_features, window_targets, class_weights)

    run_training_loop({model: LEARNING_RATE}, compute_batch_loss, steps, progress, mixed_precision=False)


def _fit_input_projection(model: TemporalModel, dataset: FrameDataset, blocks: Sequence[InputBlock]) -> Tensor:
    """Fit the projection of each block, and return the projected inputs (views, frames, num_components).

    View 0 has the original flow, and each other view an augmented copy.
    """
    appearance_dim = dataset.inputs.shape[1] - dataset.augmented_flow.shape[2]
    appearance, original_flow = dataset.inputs.tensor_split([appearance_dim], 1)
    flow = torch.cat([original_flow[None], dataset.augmented_flow.transpose(0, 1)])
    appearance_mean, flow_mean = appearance.mean(0), flow.mean((0, 1))
    appearance, flow = appearance - appearance_mean, flow.sub_(flow_mean)
    projections, start = [], 0
    for block in blocks:
        columns = appearance[:, start:] if start < appearance_dim else flow.flatten(0, 1)[:, start - appearance_dim :]
        projections.append(block.fit_projection(columns[:, : block.size]))
        start += block.size
    projection = torch.block_diag(*projections)
    model.input_mean.copy_(torch.cat([appearance_mean, flow_mean]))
    model.input_projection.copy_(projection)
    projected = appearance @ projection[:appearance_dim] + flow @ projection[appearance_dim:]
    return projected.to(model.input_mean.device)


def _compute_fusion_loss(model: TemporalModel, features: Tensor, classes: Tensor, class_weights: Tensor) -> Tensor:
    """Return Bridge-Prompt's three prompt losses plus two for localisation: slot alignment and per-frame labels.

    `features` has shape (batch, window_size, hidden_dim) and `classes` (batch, window_size).
    """
    config = model.fusion.config
    frame_slots = pad(classes.diff() != 0, (1, 0)).cumsum(1)
    mask = (classes != IGNORE_INDEX) & (frame_slots < config.num_slots)
    in_slot = one_hot(frame_slots.clamp_max(config.num_slots - 1), config.num_slots).bool().mT & mask[:, None]
    slot_labels = classes[:, None].where(in_slot, IGNORE_INDEX).amax(2)
    output, alignment = model.fusion(features, mask)

    is_occupied = (slot_labels != IGNORE_INDEX)[..., None]
    semantic = normalize(model.semantic_prompts, dim=1)[slot_labels]
    # The paper's integrated prompt concatenates the semantic prompts' texts. Learned embeddings are averaged instead.
    integrated = normalize((semantic * is_occupied).sum(1), dim=1)
    statistical = normalize(model.fusion.statistical_prompts, dim=1)
    semantic = semantic.where(is_occupied, normalize(model.fusion.absent_prompt, dim=0))
    targets = PromptTargets(frame_slots.where(mask, IGNORE_INDEX), slot_labels, statistical, semantic, integrated)
    prompt_loss = sum(
        compute_prompt_losses(output, targets, config.count_logit_scale, model.config.logit_scale).values()
    )

    log_probs = (model.compute_frame_probs(output, alignment) + 1e-6).log()
    label_loss = nll_loss(log_probs.mT, classes.where(mask, IGNORE_INDEX), class_weights, ignore_index=IGNORE_INDEX)
    return (
        label_loss
        + ALIGNMENT_LOSS_WEIGHT * compute_alignment_loss(output, targets.frame_slots)
        + PROMPT_LOSS_WEIGHT * prompt_loss
    )
