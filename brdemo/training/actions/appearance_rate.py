"""Chooses by cross-validation how often a supervised head's image encoder must run, down to never."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from brdemo.backbones.flow_encoder import FLOW_EMBED_DIM
from brdemo.checkpoints.serialization import OPTICAL_FLOW
from brdemo.datasets.encoded_dataset import LabelledFeatures
from brdemo.evaluation.segmentation_metrics import compute_action_metrics
from brdemo.models.bridge_prompt.supervised.config import SupervisedConfig
from brdemo.models.bridge_prompt.supervised.head import SupervisedHead
from brdemo.runtime.devices import device_guard
from brdemo.training.actions.ensemble import Ensemble
from brdemo.training.actions.frame_dataset import FrameDataset
from brdemo.training.actions.hyperparameters import (
    FUSION_WEIGHTS,
    OutOfFoldPrediction,
    compute_frame_loss,
    predict_out_of_fold,
    tune_hyperparameters,
)
from brdemo.training.actions.input_blocks import NUM_FLOW_COMPONENTS
from brdemo.training.actions.supervised_components import create_head
from brdemo.utils.viterbi import Heartbeat

# A head that its probe leads gets only the first. It averages single frames, and needs more of them at a new site than
# cross-validation shows.
APPEARANCE_INTERVALS = (2, 4, 8)
# In points: the most that a lower rate may cost in any of the metrics.
MAX_METRIC_DROP = 1.0
# In nats per frame: the most that flow alone may add to the loss. Metrics near 100 hide what appearance contributes.
MAX_LOSS_INCREASE = 0.03
METRICS = ("frame_accuracy", "edit", "f1@50")
# Without appearance, the scene is a 16x12 luma image, whose correlations are lower than an embedding's similarities.
FLOW_OOD_THRESHOLD, FLOW_MIN_DOMAIN_SIMILARITY = 0.55, 0.65


def reduce_appearance_rate(
    ensemble: Ensemble, predictions: list[OutOfFoldPrediction], on_heartbeat: Heartbeat
) -> tuple[Ensemble, list[OutOfFoldPrediction]]:
    """Return the cheapest variant that keeps the metrics of the dense `predictions`, with its own predictions."""
    min_metrics = _compute_metrics(ensemble.config, predictions) - MAX_METRIC_DROP
    flow_ensemble = _remove_appearance(ensemble)
    candidates = predict_out_of_fold(flow_ensemble.fold_heads, ensemble.folds, on_heartbeat)
    config = tune_hyperparameters(flow_ensemble.config, candidates)
    loss_increase = compute_frame_loss(config, candidates) - compute_frame_loss(ensemble.config, predictions)
    if loss_increase <= MAX_LOSS_INCREASE and (_compute_metrics(config, candidates) >= min_metrics).all():
        return replace(flow_ensemble, config=config), candidates

    is_led_by_probe = ensemble.config.fusion_weight == min(FUSION_WEIGHTS)
    for interval in APPEARANCE_INTERVALS[:1] if is_led_by_probe else APPEARANCE_INTERVALS:
        candidates = predict_out_of_fold(ensemble.fold_heads, ensemble.folds, on_heartbeat, interval)
        if (_compute_metrics(ensemble.config, candidates) < min_metrics).any():
            break
        config = ensemble.config.model_copy(update={"appearance_interval": interval})
        ensemble, predictions = replace(ensemble, config=config), candidates
    return ensemble, predictions


def remove_appearance_config(config: SupervisedConfig) -> SupervisedConfig:
    """Return `config` for a head that reads flow alone. It still classifies unfamiliar scenes, at a low confidence."""
    changes = {
        "backbone": OPTICAL_FLOW,
        "embed_dim": FLOW_EMBED_DIM,
        "motion": None,
        "appearance_interval": 1,
        "temporal_model": config.temporal_model.model_copy(update={"num_components": NUM_FLOW_COMPONENTS}),
        "fusion_weight": 0.6,
        "probe_weight": 2.0,
        "ood_threshold": FLOW_OOD_THRESHOLD,
        "ood_score": None,
        "verdicts": config.verdicts.model_copy(update={"min_domain_similarity": FLOW_MIN_DOMAIN_SIMILARITY}),
    }
    return config.model_copy(update=changes)


def _remove_appearance(ensemble: Ensemble) -> Ensemble:
    config = remove_appearance_config(ensemble.config)
    train_sets = [*(fold.train_videos for fold in ensemble.folds), ensemble.videos]
    heads = [_create_flow_head(head, videos, config) for head, videos in zip(ensemble.heads, train_sets, strict=False)]
    return replace(ensemble, config=config, heads=heads)


def _create_flow_head(
    head: SupervisedHead, train_videos: Sequence[LabelledFeatures], config: SupervisedConfig
) -> SupervisedHead:
    """Return a head for `config` whose temporal model is that of `head` with its appearance inputs at zero."""
    flow_head = create_head(config, FrameDataset.from_videos(train_videos, config), seed=0)
    with device_guard(head.device):
        state_dict = head.ensemble[0].state_dict()
        state_dict["input_mean"] = state_dict["input_mean"][-config.input_dim :]
        state_dict["input_projection"] = state_dict["input_projection"][-config.input_dim :, -NUM_FLOW_COMPONENTS:]
        state_dict["temporal.frame_in.weight"] = state_dict["temporal.frame_in.weight"][:, -NUM_FLOW_COMPONENTS:]
        flow_head.to(head.device).ensemble[0].load_state_dict(state_dict)
    return flow_head


def _compute_metrics(config: SupervisedConfig, predictions: Sequence[OutOfFoldPrediction]) -> np.ndarray:
    metrics = compute_action_metrics([(item.decode_actions(config), item.targets) for item in predictions])
    return np.array([metrics[name] for name in METRICS])
