"""Viterbi decoding of per-frame predictions into labelled segments. A label is a column of the logits."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
import torch
from torch import Tensor

from brdemo.actions.decoding.boundary_refinement import refine_boundaries
from brdemo.features.video_features import VideoFeatures
from brdemo.models.bridge_prompt.config import ActionsConfig, Calibration, CalibrationFeatures, TransitionPenaltyConfig
from brdemo.models.bridge_prompt.predictions import FramePredictions
from brdemo.segments import TimeRange
from brdemo.utils.viterbi import Heartbeat, find_runs, no_heartbeat, viterbi_decode, viterbi_decode_with_transitions

NUM_RUNNERS_UP = 2
NON_STEP = -1
"""Stands for any label that is not a step of the procedure, including background."""
MASKED_LOGIT = -1e4


@dataclass(frozen=True)
class DecodingConstraints:
    """The result of a procedure's beam search, which the decoded timeline must agree with."""

    step_columns: list[int]
    """The labels that are steps."""
    path: np.ndarray
    """(time,): each frame's step label, or `NON_STEP`."""
    completed_columns: list[int]
    """The step labels that were detected as often as they were expected."""
    label_bias: Tensor
    """(labels + 1,): subtracted from every frame's logits."""

    def slice_frames(self, frames: slice) -> Self:
        """Return the constraints on a range of frames."""
        return replace(self, path=self.path[frames])

    def get_allowed_mask(self, num_classes: int) -> Tensor:
        """Return a mask (time, num_classes) of the labels that each frame may have."""
        path, columns = torch.from_numpy(self.path)[:, None], torch.arange(num_classes)
        is_step = torch.isin(columns, torch.tensor(self.step_columns))
        return torch.where(path == NON_STEP, ~is_step, path == columns)


@dataclass(frozen=True)
class FrameSegment:
    """The frames `start:end` with one label. The last column of the logits is background."""

    label: int
    start: int
    end: int
    vote: float
    """The label's softmax probability for the segment, averaged over the templates."""
    runners_up: dict[int, float]
    """The votes of the next best labels, highest first."""
    calibration_features: CalibrationFeatures | None = None
    start_shift: int = 0
    """The substeps from the start of frame `start` to the segment's boundary."""
    end_shift: int = 0

    def get_time_range(self, video: VideoFeatures) -> TimeRange:
        """Return the segment's times in `video`, in seconds."""
        start, end = (self.start, self.start_shift), (self.end, self.end_shift)
        return video.get_start_seconds(*start), video.get_start_seconds(*end)

    def compute_confidence(self, calibration: Calibration) -> float:
        """Return the calibrated probability that `label` is correct."""
        return calibration.compute_confidence(self.vote, self.end - self.start, self.calibration_features)


def compute_transition_penalties(predictions: FramePredictions, config: TransitionPenaltyConfig) -> np.ndarray:
    """Return the penalty (time,) for changing label on each frame, before `min_penalty` is applied."""
    if predictions.boundary_probs is None:
        return np.full(len(predictions.logits), config.base_penalty, np.float32)
    return (config.base_penalty - config.boundary_weight * predictions.boundary_probs.logit(1e-4)).numpy()


def decode_labels(
    predictions: FramePredictions, config: TransitionPenaltyConfig, on_heartbeat: Heartbeat = no_heartbeat
) -> np.ndarray:
    """Return the Viterbi path: one label per frame."""
    logits, penalties = predictions.logits.mean(1).numpy(), compute_transition_penalties(predictions, config)
    if predictions.transition_matrix is None:
        return viterbi_decode(logits, np.maximum(penalties, config.min_penalty), on_heartbeat)
    return viterbi_decode_with_transitions(
        logits, penalties, predictions.transition_matrix.numpy(), config.min_penalty, on_heartbeat
    )


def decode_segments(
    predictions: FramePredictions,
    config: ActionsConfig,
    constraints: DecodingConstraints | None = None,
    on_heartbeat: Heartbeat = no_heartbeat,
) -> list[FrameSegment]:
    """Return segments that partition the frames. Without `constraints`, a vote of the templates labels each one."""
    _, num_templates, num_classes = predictions.logits.shape
    if constraints:
        logits = predictions.logits.masked_fill(~constraints.get_allowed_mask(num_classes)[:, None], MASKED_LOGIT)
        path = decode_labels(replace(predictions, logits=logits), config.transition_penalty, on_heartbeat)
    else:
        path = decode_labels(predictions, config.transition_penalty, on_heartbeat)
        if num_templates > 1:
            for _, start, end in find_runs(path):
                path[start:end] = int(_compute_votes(_pool_logits(predictions, config, start, end)).argmax())
    runs = find_runs(path)
    segments = [_build_segment(predictions, config, constraints, *run) for run in runs]
    if predictions.substep_logits is None:
        return segments
    shifts = pairwise(refine_boundaries(runs, predictions.substep_logits.numpy()))
    return [
        replace(segment, start_shift=start_shift, end_shift=end_shift)
        for segment, (start_shift, end_shift) in zip(segments, shifts, strict=True)
    ]


def _build_segment(
    predictions: FramePredictions,
    config: ActionsConfig,
    constraints: DecodingConstraints | None,
    label: int,
    start: int,
    end: int,
) -> FrameSegment:
    logits = _pool_logits(predictions, config, start, end)
    if constraints and label in constraints.completed_columns:
        other_steps = [column for column in constraints.completed_columns if column != label]
        logits[:, other_steps] -= config.procedure_penalties.completed_step_discount
    votes = _compute_votes(logits)
    top_columns = votes[:-1].topk(min(NUM_RUNNERS_UP + 1, len(votes) - 1)).indices.tolist()
    runner_up_columns = [column for column in top_columns if column != label][:NUM_RUNNERS_UP]
    runners_up = {column: float(votes[column]) for column in runner_up_columns}
    score, reference = float(predictions.logits[start:end, :, label].mean()), predictions.reference_scores
    features = reference.get_calibration_features(score, start, end) if reference else None
    return FrameSegment(label, start, end, float(votes[label]), runners_up, features)


def _pool_logits(predictions: FramePredictions, config: ActionsConfig, start: int, end: int) -> Tensor:
    """Return the temperature-scaled mean logits (templates, labels + 1) of the frames `start:end`."""
    return predictions.logits[start:end].mean(0) / config.vote_temperature


def _compute_votes(logits: Tensor) -> Tensor:
    return logits.softmax(1).mean(0)
