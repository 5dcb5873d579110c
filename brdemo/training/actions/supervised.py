"""Training a supervised head on a few labelled videos, with cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from brdemo.actions.input_quality import estimate_min_brightness
from brdemo.backbones.flow_encoder import get_flow_encoder
from brdemo.backbones.frame_encoder import FrameEncoder
from brdemo.backbones.motion_encoder import MotionTowerLoader
from brdemo.checkpoints.serialization import OPTICAL_FLOW
from brdemo.datasets.encoded_dataset import NO_ACTION, LabelledFeatures, extract_labelled_features
from brdemo.errors import InputError
from brdemo.evaluation.cross_validation import CrossValidation, summarize_cross_validation
from brdemo.models.bridge_prompt.config import Calibration, TransitionPenaltyConfig
from brdemo.models.bridge_prompt.fusion import FusionConfig
from brdemo.models.bridge_prompt.supervised.config import SupervisedConfig
from brdemo.models.bridge_prompt.supervised.head import SupervisedHead
from brdemo.models.bridge_prompt.supervised.temporal_model import TemporalModelConfig
from brdemo.runtime.devices import device_guard, get_device
from brdemo.segments import LabelledVideos
from brdemo.training.actions.appearance_rate import reduce_appearance_rate, remove_appearance_config
from brdemo.training.actions.ensemble import Ensemble
from brdemo.training.actions.folds import make_folds
from brdemo.training.actions.frame_dataset import FrameDataset
from brdemo.training.actions.hyperparameters import predict_out_of_fold, tune_hyperparameters
from brdemo.training.actions.input_blocks import list_input_blocks
from brdemo.training.actions.supervised_components import create_head
from brdemo.training.actions.temporal_model import train_temporal_model
from brdemo.training.loop import run_with_autograd, train_in_parallel
from brdemo.utils.progress import ProgressCallback
from brdemo.utils.viterbi import find_runs

# The default step count is REFERENCE_STEPS at REFERENCE_FRAMES (15 minutes), and scales with the root of the length.
REFERENCE_STEPS, REFERENCE_FRAMES = 300, 1800
MIN_STEPS, MAX_STEPS = 120, 1500
HIDDEN_DIM = 32
# Each model gets up to this many augmented copies of the flow, and fewer if they would exceed this many frames.
MAX_AUGMENTED_COPIES, MAX_AUGMENTED_FRAMES = 5, 30_000
# With this many folds, their models cover the data well enough that none is trained on all of it.
MIN_FOLDS_FOR_ENSEMBLE = 4
MIN_SLOTS, MAX_SLOTS = 4, 6
# With a single label, background frames are the only negatives.
MIN_BACKGROUND_FRACTION = 0.05


@dataclass(frozen=True)
class SupervisedTrainingResult:
    """A trained head and its cross-validation result."""

    head: SupervisedHead
    cross_validation: CrossValidation | None
    """None if too few labels occur in more than one fold."""


def extract_supervised_features(
    encoder: FrameEncoder, dataset: LabelledVideos, progress: ProgressCallback
) -> list[LabelledFeatures]:
    """Return the dense features of `dataset` from `encoder` and, if that is another one, from the flow encoder."""
    encoders = [encoder] if encoder.backbone_id == OPTICAL_FLOW else [encoder, get_flow_encoder()]
    return extract_labelled_features(encoders, dataset, progress)


def train_supervised_head(
    encoder: FrameEncoder,
    labels: Sequence[str],
    videos: Sequence[LabelledFeatures],
    steps: int | None,
    progress: ProgressCallback,
) -> SupervisedTrainingResult:
    """Train a temporal model on each fold of `videos`, and return a head that ensembles them.

    `videos` come from `extract_supervised_features(encoder, ...)`, with indices into `labels`. `steps` is per
    temporal model, and None scales it with the dataset's length.
    """
    return run_with_autograd(partial(_train_and_cross_validate, encoder, labels, videos, steps), progress)


def _train_and_cross_validate(
    encoder: FrameEncoder,
    labels: Sequence[str],
    videos: Sequence[LabelledFeatures],
    steps: int | None,
    progress: ProgressCallback,
) -> SupervisedTrainingResult:
    labels, videos = _drop_absent_labels(labels, videos)
    config = _build_default_config(encoder, labels, videos)
    folds = make_folds(videos)
    train_sets = [fold.train_videos for fold in folds] + [videos] * (len(folds) < MIN_FOLDS_FOR_ENSEMBLE)
    ensemble = Ensemble(config, videos, folds, _train_heads(config, train_sets, steps, progress))
    if not folds:
        return SupervisedTrainingResult(ensemble.merge_heads(), None)

    on_heartbeat = partial(progress, "Checking on held-out videos", 0, 0)
    predictions = predict_out_of_fold(ensemble.fold_heads, folds, on_heartbeat)
    ensemble = replace(ensemble, config=tune_hyperparameters(config, predictions))
    if config.uses_appearance:
        ensemble, predictions = reduce_appearance_rate(ensemble, predictions, on_heartbeat)
    cross_validation = summarize_cross_validation(
        [(prediction.decode_actions(ensemble.config), prediction.targets) for prediction in predictions],
        labels,
        len(videos),
        [prediction.video.start_seconds for prediction in predictions],
        group_count=len({video.group for video in videos if video.group}),
    )
    return SupervisedTrainingResult(ensemble.merge_heads(), cross_validation)


def _train_heads(
    config: SupervisedConfig,
    train_sets: Sequence[Sequence[LabelledFeatures]],
    steps: int | None,
    progress: ProgressCallback,
) -> list[SupervisedHead]:
    """Return a head with one temporal model for each of `train_sets`. The set's index is the seed."""
    device, blocks, heads = get_device(), list_input_blocks(config), {}

    def train_head(index: int, head_progress: ProgressCallback) -> None:
        frame_count = sum(len(video.labels) for video in train_sets[index])
        default_steps = round(np.clip(REFERENCE_STEPS * (frame_count / REFERENCE_FRAMES) ** 0.5, MIN_STEPS, MAX_STEPS))
        copy_count = min(MAX_AUGMENTED_COPIES, MAX_AUGMENTED_FRAMES // frame_count)
        dataset = FrameDataset.from_videos(train_sets[index], config, copy_count, seed=index)
        head = create_head(config, dataset, seed=index)
        with device_guard(device):
            heads[index] = head.to(device)
            train_temporal_model(head.ensemble[0], dataset, blocks, steps or default_steps, index, head_progress)

    train_in_parallel(train_head, len(train_sets), device, progress)
    return [heads[index] for index in range(len(train_sets))]


def _drop_absent_labels(
    labels: Sequence[str], videos: Sequence[LabelledFeatures]
) -> tuple[list[str], list[LabelledFeatures]]:
    """Drop blank videos and labels without a non-blank frame, and renumber the remaining labels."""
    videos = [video for video in videos if not video.features.blank.all()]
    frame_labels = np.concatenate(
        [np.empty(0, int), *(video.labels[~video.features.blank.numpy()] for video in videos)]
    )
    present = sorted(set(frame_labels.tolist()) - {NO_ACTION})
    if not present or (len(present) == 1 and (frame_labels == NO_ACTION).mean() < MIN_BACKGROUND_FRACTION):
        raise InputError("Training needs examples of two labels, or of one label and of unlabelled video.")
    new_indices = np.full(len(labels) + 1, NO_ACTION)
    new_indices[present] = range(len(present))
    renumbered_videos = [
        replace(video, labels=new_indices[video.labels], substep_labels=new_indices[video.get_substep_labels()])
        for video in videos
    ]
    return [labels[index] for index in present], renumbered_videos


def _build_default_config(
    encoder: FrameEncoder, labels: Sequence[str], videos: Sequence[LabelledFeatures]
) -> SupervisedConfig:
    """Return the config before tuning. Its weights, penalties and calibration are final if there are no folds."""
    motion = encoder.loader.config if isinstance(encoder.loader, MotionTowerLoader) else None
    fusion = FusionConfig(
        num_slots=_estimate_num_slots(videos, FusionConfig().window_size),
        num_layers=1,
        hidden_dim=HIDDEN_DIM,
        feedforward_dim=2 * HIDDEN_DIM,
        count_logit_scale=6,
    )
    config = SupervisedConfig(
        backbone=encoder.backbone_id,
        embed_dim=encoder.embed_dim,
        labels=tuple(labels),
        motion=motion,
        uses_flow=True,
        fusion=fusion,
        num_temporal_models=1,
        num_prototypes=1,
        fusion_weight=0.3,
        probe_weight=5,
        substep_weight=10,
        transition_penalty=TransitionPenaltyConfig(base_penalty=3, boundary_weight=0.5, min_penalty=0.2),
        blank_score=6,
        ood_score=3,
        min_brightness=estimate_min_brightness([video.features for video in videos]),
        ood_threshold=0.45 if motion else 0.6,
        calibration=Calibration(vote_slope=0.6, length_slope=0.5, bias=-0.8),
    )
    num_components = sum(block.output_size for block in list_input_blocks(config))
    temporal_model = TemporalModelConfig(num_components=num_components)
    config = config.model_copy(update={"temporal_model": temporal_model})
    return config if config.uses_appearance else remove_appearance_config(config)


def _estimate_num_slots(videos: Sequence[LabelledFeatures], window_size: int) -> int:
    """Return enough slots for the label runs of 97% of windows. Each slot costs one pass of the fusion module."""
    run_counts = [
        len(find_runs(video.labels[start : start + window_size]))
        for video in videos
        for start in range(0, len(video.labels), 4)
    ]
    return int(np.clip(np.ceil(np.quantile(run_counts, 0.97)), MIN_SLOTS, MAX_SLOTS))
