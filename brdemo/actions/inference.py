"""Run a head on a video's features, and decode its predictions into a `Recognition`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from brdemo.actions.decoding.near_misses import find_near_misses
from brdemo.actions.decoding.sections import Section, append_segments, split_into_sections
from brdemo.actions.decoding.segmentation import DecodingConstraints, FrameSegment, decode_segments
from brdemo.actions.input_quality import cap_confidences, find_dark_frames, get_quality_warning
from brdemo.actions.results import Action, Gap, NearMiss, Recognition, RunnerUp
from brdemo.features.video_features import VideoFeatures
from brdemo.models.bridge_prompt.base import ActionsHead
from brdemo.models.bridge_prompt.config import Calibration
from brdemo.models.bridge_prompt.predictions import FramePredictions
from brdemo.runtime.devices import device_guard
from brdemo.utils.progress import ProgressCallback, no_progress

MAX_CURVES = 32


class SectionPredictions:
    """An iterable of a video's sections with the head's predictions for each.

    The last section's predictions are cached. Most videos have one section, so iterating again costs nothing.
    """

    def __init__(
        self,
        head: ActionsHead,
        video: VideoFeatures,
        labels: Sequence[str],
        with_fusion: bool = True,
        progress: ProgressCallback = no_progress,
    ) -> None:
        self.head, self.video, self.labels = head, video, labels
        self._with_fusion, self._progress = with_fusion, progress
        self.scored_labels = head.config.labels if head.has_fixed_labels else labels
        self._cached: tuple[Section, FramePredictions] | None = None
        head.prepare_labels(self.scored_labels, progress)

    def __iter__(self) -> Iterator[tuple[Section, FramePredictions]]:
        for section in split_into_sections(len(self.video.embeddings)):
            if self._cached is None or self._cached[0] != section:
                self._cached = section, self._predict_section(section)
            yield self._cached

    def report_progress(self, section: Section) -> None:
        """Report that processing has reached the start of `section`."""
        self._progress("Finding the actions", section.output_frames.start, len(self.video.embeddings))

    def _predict_section(self, section: Section) -> FramePredictions:
        if section.output_frames.start:
            self.report_progress(section)
        with torch.no_grad(), device_guard(self.head.device):
            features = self.video.slice_frames(section.input_frames)
            return self.head.predict(features, self.scored_labels, self._with_fusion)


def predict_actions(
    head: ActionsHead, name: str, video: VideoFeatures, labels: Sequence[str], progress: ProgressCallback = no_progress
) -> Recognition:
    """Return the actions in `video`, without a procedure."""
    return decode_actions(name, SectionPredictions(head, video, labels, progress=progress))


def decode_actions(
    name: str, sections: SectionPredictions, constraints: DecodingConstraints | None = None
) -> Recognition:
    """Decode each section, under the `constraints` of a procedure if any, and merge them into one result."""
    video, config = sections.video, sections.head.config
    label_columns = get_label_columns(sections.head, sections.labels)
    timeline: list[FrameSegment] = []
    curves: dict[int, np.ndarray] = {}
    near_misses: list[NearMiss] = []
    is_ood = torch.zeros_like(video.blank)
    for section, predictions in sections:
        section_constraints = None
        if constraints:
            predictions = replace(predictions, logits=predictions.logits - constraints.label_bias)
            section_constraints = constraints.slice_frames(section.input_frames)
        segments = decode_segments(predictions, config, section_constraints, partial(sections.report_progress, section))
        append_segments(timeline, section, segments)
        if predictions.is_ood is not None:
            is_ood[section.output_frames] = predictions.is_ood[section.output_rows]

        probabilities = (predictions.logits.mean(1) / config.vote_temperature).softmax(1)
        detected_columns = dict.fromkeys(segment.label for segment in timeline if segment.label in label_columns)
        for column in list(detected_columns)[:MAX_CURVES]:
            curve = curves.setdefault(column, np.zeros(len(video.embeddings), np.float32))
            curve[section.output_frames] = probabilities[section.output_rows, column]

        confident_segments = [
            segment
            for segment in segments
            if segment.label in label_columns
            and segment.compute_confidence(config.calibration) >= config.verdicts.confidence_threshold
        ]
        candidates = find_near_misses(probabilities, segments, confident_segments, video, section.input_frames.start)
        near_misses = [
            max(pair, key=lambda near_miss: near_miss.probability)
            for pair in zip(near_misses or candidates, candidates, strict=True)
        ]
    background = len(sections.scored_labels)
    is_dark = find_dark_frames(video, config)
    warning = get_quality_warning(is_dark, is_ood, sections.head.classifies_ood_frames)
    actions = segments_to_actions(timeline, video, label_columns, config.calibration)
    return Recognition(
        video=name,
        duration=round(video.duration, 2),
        actions=cap_confidences(actions, video, is_dark | is_ood, config),
        warnings=[*video.warnings, warning] if warning else list(video.warnings),
        curves={label_columns[column]: curve for column, curve in curves.items()},
        step_seconds=video.step_seconds,
        gaps=[_build_gap(segment, video, label_columns, is_ood) for segment in timeline if segment.label == background],
        has_unusable_frames=warning is not None,
        near_misses={label: near_misses[column] for column, label in label_columns.items()},
    )


def _build_gap(segment: FrameSegment, video: VideoFeatures, label_columns: Mapping[int, str], is_ood: Tensor) -> Gap:
    confidence = segment.vote * (1 - float(is_ood[segment.start : segment.end].float().mean()))
    alternative = next((label_columns[column] for column in segment.runners_up if column in label_columns), None)
    start, end = segment.get_time_range(video)
    return Gap(start, end, round(confidence, 3), alternative)


def get_label_columns(head: ActionsHead, labels: Sequence[str]) -> dict[int, str]:
    """Map columns of the head's logits to `labels`.

    A head with fixed labels always scores all of them, so that an action which was not requested is omitted and not
    mislabelled.
    """
    if not head.has_fixed_labels:
        return dict(enumerate(labels))
    columns = {label.casefold(): column for column, label in enumerate(head.config.labels)}
    return {columns[label.casefold()]: label for label in labels if label.casefold() in columns}


def segments_to_actions(
    timeline: Sequence[FrameSegment], video: VideoFeatures, label_columns: Mapping[int, str], calibration: Calibration
) -> list[Action]:
    """Convert the segments whose label is in `label_columns` to actions, with seconds and calibrated confidences."""
    actions = []
    for segment in timeline:
        if segment.label not in label_columns:
            continue
        confidence = segment.compute_confidence(calibration)
        # The probability that another listed label is correct goes to the runners-up, in proportion to their votes.
        remainder = max(calibration.compute_match_probability(segment.calibration_features) - confidence, 0)
        vote_scale = remainder / max(1 - segment.vote, sum(segment.runners_up.values()), 1e-4)
        runners_up = [
            RunnerUp(label_columns[column], round(min(vote * vote_scale, confidence), 3))
            for column, vote in segment.runners_up.items()
            if column in label_columns
        ]
        start, end = segment.get_time_range(video)
        actions.append(Action(label_columns[segment.label], start, end, round(confidence, 3), runners_up))
    return actions
