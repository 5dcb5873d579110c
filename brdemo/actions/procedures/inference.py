"""Procedure-constrained inference: the timeline and the step report both come from the best beam hypothesis."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from brdemo.actions.decoding.segmentation import NON_STEP, DecodingConstraints, compute_transition_penalties
from brdemo.actions.inference import SectionPredictions, decode_actions, get_label_columns
from brdemo.actions.procedures.beam_search import BeamHypothesis, StepIndices, search_step_sequences
from brdemo.actions.procedures.domain_shift import is_new_domain
from brdemo.actions.procedures.label_bias import estimate_label_bias
from brdemo.actions.procedures.parser import ParsedProcedure
from brdemo.actions.procedures.step_order import align_steps
from brdemo.actions.procedures.verification import StepUncertainty, verify_steps
from brdemo.actions.results import Recognition
from brdemo.features.video_features import VideoFeatures
from brdemo.models.bridge_prompt.base import ActionsHead
from brdemo.segments import Segment
from brdemo.utils.progress import ProgressCallback, no_progress


def predict_with_procedure(
    head: ActionsHead,
    name: str,
    video: VideoFeatures,
    labels: Sequence[str],
    procedure: ParsedProcedure,
    progress: ProgressCallback = no_progress,
) -> Recognition:
    """Return the actions in `video` with a report on `procedure`. `labels` includes every step the head can predict."""
    columns = {label.casefold(): column for column, label in get_label_columns(head, labels).items()}
    unknown_labels = {step.label for step in procedure.steps if step.label.casefold() not in columns}
    known_steps = {index: step for index, step in enumerate(procedure.steps) if step.label not in unknown_labels}
    sections = SectionPredictions(head, video, labels, progress=progress)
    constraints, status_probs = None, {}
    if known_steps:
        constraints, probabilities = _search_procedure(
            sections,
            [columns[step.label.casefold()] for step in known_steps.values()],
            [step.optional for step in known_steps.values()],
            procedure.any_order,
        )
        status_probs = dict(zip(known_steps, probabilities, strict=True))
    result = decode_actions(name, sections, constraints)
    step_labels = {label.casefold() for label in procedure.labels}
    step_segments = [
        Segment(action.label, action.start, action.end)
        for action in result.actions
        if action.label.casefold() in step_labels
    ]
    uncertainty = StepUncertainty(
        result.near_misses,
        status_probs,
        unknown_labels,
        result.has_unusable_frames,
        learned_labels=head.config.labels,
        lookalike_notes=head.find_lookalikes(video, step_segments, progress),
        is_new_domain=is_new_domain(head, video),
    )
    report = verify_steps(procedure, result.actions, uncertainty, head.config.verdicts)
    return replace(result, procedure=report, warnings=[*result.warnings, *procedure.warnings])


def _search_procedure(
    sections: SectionPredictions, expected_columns: list[int], optional: list[bool], any_order: bool
) -> tuple[DecodingConstraints, list[float]]:
    """Return the best hypothesis as constraints, and the probability of each step's status in it.

    `expected_columns` holds each step's column in the head's logits. The beam search sees only the distinct ones.
    """
    step_columns = list(dict.fromkeys(expected_columns))
    steps = StepIndices(list(map(step_columns.index, expected_columns)), optional, any_order)
    label_bias = _estimate_video_bias(sections)
    scores, transition_penalties = _collect_step_scores(sections, step_columns, label_bias)
    hypotheses = search_step_sequences(scores, transition_penalties, steps, sections.head.config.procedure_penalties)
    detected = hypotheses[0].detected_columns
    completed_columns = [
        column for index, column in enumerate(step_columns) if detected.count(index) == steps.columns.count(index)
    ]
    path = np.array([*step_columns, NON_STEP])[hypotheses[0].to_path(len(sections.video.embeddings))]
    constraints = DecodingConstraints(step_columns, path, completed_columns, label_bias)
    return constraints, _compute_status_probs(steps, hypotheses)


def _estimate_video_bias(sections: SectionPredictions) -> Tensor:
    """Return the label bias (labels + 1,) over the visible, in-distribution frames, or zeros without a probe."""
    probe_logits = []
    for section, predictions in sections:
        if predictions.probe_logits is None:
            return torch.zeros(predictions.logits.shape[2])
        is_usable = ~sections.video.blank[section.input_frames]
        if predictions.is_ood is not None:
            is_usable &= ~predictions.is_ood
        probe_logits.append(predictions.probe_logits[section.output_rows][is_usable[section.output_rows]])
    return estimate_label_bias(torch.cat(probe_logits), sections.head.config.label_bias)


def _collect_step_scores(
    sections: SectionPredictions, step_columns: list[int], label_bias: Tensor
) -> tuple[np.ndarray, np.ndarray]:
    """Return scores (time, len(step_columns) + 1), with the best other class last, and transition penalties (time,)."""
    config = sections.head.config.transition_penalty
    scores, penalties = [], []
    for section, predictions in sections:
        logits = predictions.logits.mean(1)[section.output_rows] - label_bias
        non_step_logits = logits.index_fill(1, torch.tensor(step_columns), -torch.inf).amax(1, keepdim=True)
        scores.append(torch.cat([logits[:, step_columns], non_step_logits], 1).numpy())
        penalties.append(compute_transition_penalties(predictions, config)[section.output_rows])
    return np.concatenate(scores), np.concatenate(penalties).clip(min=config.min_penalty)


def _compute_status_probs(steps: StepIndices, hypotheses: Sequence[BeamHypothesis]) -> list[float]:
    """Return, for each step, the total probability of the hypotheses that give it the same status as the best one."""
    alignments = [align_steps(steps.columns, hypothesis.detected_columns, steps.any_order) for hypothesis in hypotheses]
    statuses = np.array([list(map(alignment.get_status, range(len(steps.columns)))) for alignment in alignments])
    return (np.array([hypothesis.probability for hypothesis in hypotheses]) @ (statuses == statuses[0])).tolist()
