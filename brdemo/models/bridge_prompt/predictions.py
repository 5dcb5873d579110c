"""Per-frame predictions of an action head, which `actions.decoding` turns into segments."""

from dataclasses import dataclass

from torch import Tensor

from brdemo.models.bridge_prompt.config import CalibrationFeatures


@dataclass(frozen=True)
class ReferenceScores:
    """The values with which a zero-shot head compares a label's score, to calibrate its confidence."""

    no_match_score: float
    best_vocabulary_scores: Tensor
    """(time,): the highest score among the built-in labels, whether or not they were requested."""
    mean_uncertainty: float

    def get_calibration_features(self, score: float, start: int, end: int) -> CalibrationFeatures:
        """Return the features of a label whose mean score on the frames `start:end` is `score`."""
        vocabulary_gap = float(self.best_vocabulary_scores[start:end].mean()) - score
        return CalibrationFeatures(score - self.no_match_score, max(vocabulary_gap, 0), self.mean_uncertainty)


@dataclass(frozen=True)
class FramePredictions:
    """The output of `ActionsHead.predict`. All tensors are on the CPU."""

    logits: Tensor
    """(time, templates, labels + 1), with background last. Only the zero-shot head has more than one template."""
    boundary_probs: Tensor | None = None
    """(time,): the probability that an action starts on each frame, from the fusion module."""
    transition_matrix: Tensor | None = None
    """(labels + 1, labels + 1): added to the transition penalty from the row's label to the column's."""
    is_ood: Tensor | None = None
    """(time,): whether each frame is out of the training distribution."""
    probe_logits: Tensor | None = None
    """(time, labels + 1): the linear probe's term of `logits`, to which domain shift adds a per-video offset."""
    reference_scores: ReferenceScores | None = None
    substep_logits: Tensor | None = None
    """(time * SUBSTEPS_PER_SAMPLE, labels + 1): finer logits, which only move the decoded boundaries."""


def force_background(logits: Tensor, mask: Tensor, background_logit: float) -> Tensor:
    """On the frames in `mask`, set background to `background_logit` and all labels to 0. Modifies `logits` in place.

    `logits` is (time, templates, labels + 1), and `mask` is (time,).
    """
    logits[mask] = 0
    logits[mask, ..., -1] = background_logit
    return logits
