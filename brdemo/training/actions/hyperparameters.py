"""Tuning a supervised head's ensemble weights, thresholds and calibration on out-of-fold predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from brdemo.actions.decoding.boundary_refinement import refine_boundaries
from brdemo.actions.decoding.segmentation import FrameSegment, decode_segments
from brdemo.actions.inference import segments_to_actions
from brdemo.actions.results import Action
from brdemo.datasets.encoded_dataset import LabelledFeatures
from brdemo.evaluation.segmentation_metrics import compute_segmentation_metrics, is_correct
from brdemo.features.subsampling import simulate_subsampling
from brdemo.models.bridge_prompt.config import Calibration, vote_to_log_odds
from brdemo.models.bridge_prompt.supervised.config import SupervisedConfig
from brdemo.models.bridge_prompt.supervised.head import EnsembleOutputs, SupervisedHead
from brdemo.runtime.devices import device_guard
from brdemo.segments import Segment
from brdemo.training.actions.folds import Fold
from brdemo.training.actions.frame_dataset import compute_class_weights
from brdemo.utils.viterbi import Heartbeat
from brdemo.video.frames import SUBSTEPS_PER_SAMPLE

FUSION_WEIGHTS = (0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0)
PROBE_WEIGHTS = (0, 1, 2, 3, 4, 6, 8)
# In nats per frame. The linear probe is more robust to domain shift, which the training videos may not reveal, so the
# temporal models get more than the minimum weight only if that lowers the loss by this much.
MIN_LOSS_GAIN = 0.15
TRANSITION_PENALTIES = (0.5, 1, 2, 3, 4.5, 6, 9)
# In points of the mean of edit score and F1@50: the gain that a transition penalty needs to replace the default.
MIN_METRIC_GAIN = 1.0
# The out-of-distribution threshold is this quantile of the held-out prototype similarities, minus the margin.
OOD_QUANTILE, OOD_MARGIN = 0.02, 0.1
# Strength of the prior around the default calibration, in equivalent actions.
CALIBRATION_PRIOR = 2.0
SUBSTEP_WEIGHTS = (0, 3, 10, 30, 100)


@dataclass(frozen=True)
class OutOfFoldPrediction:
    """A validation video, with the outputs of the head that was trained without it."""

    video: LabelledFeatures
    targets: list[Segment]
    outputs: EnsembleOutputs
    scorable_mask: Tensor
    """(frames,): true for non-blank frames whose class occurs in the fold's training videos."""
    on_heartbeat: Heartbeat
    """Called before and during each decoding of the video, so that tuning can be cancelled."""

    def decode_foreground(self, config: SupervisedConfig) -> list[FrameSegment]:
        """Decode `outputs` under `config`, and return the segments that are not background."""
        self.on_heartbeat()
        segments = decode_segments(self.outputs.to_predictions(config), config, on_heartbeat=self.on_heartbeat)
        return [segment for segment in segments if segment.label < len(config.labels)]

    def decode_actions(self, config: SupervisedConfig) -> list[Action]:
        """Return the actions that a head with `config` reports, with calibrated confidences."""
        labels = dict(enumerate(config.labels))
        return segments_to_actions(self.decode_foreground(config), self.video.features, labels, config.calibration)

    def to_timed_segment(self, segment: FrameSegment, config: SupervisedConfig) -> Segment:
        """Convert a segment's frame indices to seconds, and its label index to the label."""
        return Segment(config.labels[segment.label], *segment.get_time_range(self.video.features))


def predict_out_of_fold(
    heads: Sequence[SupervisedHead], folds: Sequence[Fold], on_heartbeat: Heartbeat, appearance_interval: int = 1
) -> list[OutOfFoldPrediction]:
    """Run each fold's head on its validation videos, as if only every `appearance_interval`-th sample were encoded."""
    predictions = []
    for head, fold in zip(heads, folds, strict=True):
        train_labels = np.concatenate([video.labels[~video.features.blank.numpy()] for video in fold.train_videos])
        for video in fold.validation_videos:
            on_heartbeat()
            features = video.features
            with device_guard(head.device):
                is_dense = appearance_interval == 1
                outputs = head.run_ensemble(
                    features if is_dense else simulate_subsampling(features, appearance_interval)
                )
            scorable_mask = torch.from_numpy(np.isin(video.labels, train_labels)) & ~features.blank
            targets = video.to_segments(head.config.labels)
            predictions.append(OutOfFoldPrediction(video, targets, outputs, scorable_mask, on_heartbeat))
    return predictions


def tune_hyperparameters(config: SupervisedConfig, predictions: Sequence[OutOfFoldPrediction]) -> SupervisedConfig:
    """Return `config` with its inference settings tuned on `predictions`. Each stage uses the earlier ones' results."""
    config = _tune_ood_threshold(config, predictions)
    config = _tune_ensemble_weights(config, predictions)
    config = _tune_transition_penalty(config, predictions)
    config = _tune_substep_weight(config, predictions)
    return _fit_calibration(config, predictions)


def _tune_ood_threshold(config: SupervisedConfig, predictions: Sequence[OutOfFoldPrediction]) -> SupervisedConfig:
    """Lower the threshold if the training videos differ widely, because new videos may differ as much."""
    similarities = np.concatenate(
        [prediction.outputs.prototype_similarity[~prediction.outputs.blank] for prediction in predictions]
    )
    threshold = float(np.quantile(similarities, OOD_QUANTILE)) - OOD_MARGIN
    return config.model_copy(update={"ood_threshold": round(min(config.ood_threshold, threshold), 3)})


def compute_frame_loss(config: SupervisedConfig, predictions: Sequence[OutOfFoldPrediction]) -> float:
    """Return the class-weighted cross-entropy per frame, in nats, of `predictions` under the weights in `config`."""
    predictions[0].on_heartbeat()
    class_count = len(config.labels) + 1
    targets = torch.cat([torch.from_numpy(item.video.labels % class_count)[item.scorable_mask] for item in predictions])
    logits = torch.cat([item.outputs.combine_logits(config)[item.scorable_mask] for item in predictions])
    return float(cross_entropy(logits, targets, compute_class_weights(targets, class_count)))


def _tune_ensemble_weights(config: SupervisedConfig, predictions: Sequence[OutOfFoldPrediction]) -> SupervisedConfig:
    """Grid-search the weights by frame-level cross-entropy, which is far less noisy than segment metrics."""
    compute_loss = partial(compute_frame_loss, predictions=predictions)

    def search_grid(fusion_weights: Sequence[float]) -> SupervisedConfig:
        candidates = (
            config.model_copy(update={"fusion_weight": fusion_weight, "probe_weight": float(probe_weight)})
            for fusion_weight, probe_weight in product(fusion_weights, PROBE_WEIGHTS)
        )
        return min(candidates, key=compute_loss)

    best, best_at_min_fusion = search_grid(FUSION_WEIGHTS), search_grid(FUSION_WEIGHTS[:1])
    return best if compute_loss(best) < compute_loss(best_at_min_fusion) - MIN_LOSS_GAIN else best_at_min_fusion


def _tune_transition_penalty(config: SupervisedConfig, predictions: Sequence[OutOfFoldPrediction]) -> SupervisedConfig:
    """Keep the default unless another penalty gains `MIN_METRIC_GAIN` without the video on which it gains most."""

    def replace_penalty(penalty: float) -> SupervisedConfig:
        penalty_config = config.transition_penalty.model_copy(update={"base_penalty": float(penalty)})
        return config.model_copy(update={"transition_penalty": penalty_config})

    def score_video(prediction: OutOfFoldPrediction, candidate: SupervisedConfig) -> float:
        segments = [prediction.to_timed_segment(segment, config) for segment in prediction.decode_foreground(candidate)]
        metrics = compute_segmentation_metrics([(segments, prediction.targets)])
        return (metrics["edit"] + metrics["f1@50"]) / 2

    def score_videos(candidate: SupervisedConfig) -> np.ndarray:
        return np.array([score_video(prediction, candidate) for prediction in predictions])

    default_scores = score_videos(config)
    gains = {
        penalty: np.sort(score_videos(replace_penalty(penalty)) - default_scores)[:-1].mean()
        for penalty in TRANSITION_PENALTIES
    }
    best_penalty = max(TRANSITION_PENALTIES, key=lambda penalty: gains[penalty])
    return replace_penalty(best_penalty) if gains[best_penalty] >= MIN_METRIC_GAIN else config


def _tune_substep_weight(config: SupervisedConfig, predictions: Sequence[OutOfFoldPrediction]) -> SupervisedConfig:
    """Choose the weight with which boundary refinement labels the most substeps correctly."""
    class_count = len(config.labels) + 1
    timelines = [decode_segments(item.outputs.to_predictions(config), config) for item in predictions]

    def count_correct(candidate: SupervisedConfig) -> int:
        correct_count = 0
        for prediction, timeline in zip(predictions, timelines, strict=True):
            prediction.on_heartbeat()
            runs = [(segment.label, segment.start, segment.end) for segment in timeline]
            substep_logits = prediction.outputs.to_predictions(candidate).substep_logits
            assert substep_logits is not None
            lengths = SUBSTEPS_PER_SAMPLE * np.array([end - start for _, start, end in runs])
            lengths += np.diff(refine_boundaries(runs, substep_logits.numpy()))
            labels = np.repeat([segment.label for segment in timeline], lengths)
            correct_count += int((labels == prediction.video.get_substep_labels().flatten() % class_count).sum())
        return correct_count

    candidates = (config.model_copy(update={"substep_weight": float(weight)}) for weight in SUBSTEP_WEIGHTS)
    return max(candidates, key=count_correct)


def _fit_calibration(config: SupervisedConfig, predictions: Sequence[OutOfFoldPrediction]) -> SupervisedConfig:
    """Fit a logistic regression from a segment's vote and length to its correctness, regularised to the default."""
    feature_rows, correct = [], []
    for prediction in predictions:
        for segment in prediction.decode_foreground(config):
            if prediction.scorable_mask[segment.start : segment.end].float().mean() >= 0.5:
                feature_rows.append([vote_to_log_odds(segment.vote), np.log(segment.end - segment.start), 1])
                correct.append(is_correct(prediction.to_timed_segment(segment, config), prediction.targets))
    if not feature_rows:
        return config
    features, targets = torch.tensor(feature_rows).double(), torch.tensor(correct).double()
    default = config.calibration
    prior_mean = torch.tensor([default.vote_slope, default.length_slope, default.bias]).double()
    # The bias has the weakest prior, because overall accuracy is what varies most between datasets.
    prior_precision = CALIBRATION_PRIOR * torch.tensor([4.0, 4.0, 0.25]).double()
    coefficients = prior_mean.clone().requires_grad_()
    optimizer = torch.optim.LBFGS([coefficients], max_iter=50, line_search_fn="strong_wolfe")

    def compute_loss() -> Tensor:
        optimizer.zero_grad()
        loss = binary_cross_entropy_with_logits(features @ coefficients, targets, reduction="sum")
        loss = loss + (prior_precision * (coefficients - prior_mean).square()).sum() / 2
        loss.backward()
        return loss

    optimizer.step(compute_loss)
    vote_slope, length_slope, bias = (round(coefficient, 3) for coefficient in coefficients.tolist())
    calibration = Calibration(vote_slope=vote_slope, length_slope=length_slope, bias=bias)
    return config.model_copy(update={"calibration": calibration})
