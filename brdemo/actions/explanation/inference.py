"""Build an `Explanation`. It runs the head again, so that a result without one pays nothing for it."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch

from brdemo.actions.decoding.count_posterior import CountPosterior, compute_count_posterior
from brdemo.actions.explanation.notes import (
    BASELINE_NOTE,
    NO_FUSION_NOTE,
    PROCEDURE_NOTE,
    compare_timelines,
    describe_parts,
)
from brdemo.actions.explanation.results import CountDistribution, Explanation, Window
from brdemo.actions.explanation.windows import build_windows
from brdemo.actions.inference import SectionPredictions, decode_actions, get_label_columns
from brdemo.actions.results import Recognition
from brdemo.features.video_features import VideoFeatures
from brdemo.models.bridge_prompt.base import ActionsHead
from brdemo.models.bridge_prompt.prompts import StatisticalPrompt
from brdemo.runtime.devices import device_guard
from brdemo.utils.progress import ProgressCallback, no_progress

INTERVAL_MASS = 0.9
INTERVAL_NOTE = (
    f"The decoder's posterior over all timelines. The range holds {INTERVAL_MASS:.0%} of it, and cannot include "
    "actions that the model did not see."
)
# Counts outside the interval are listed only from this probability.
MIN_LISTED_PROBABILITY = 1e-4


def explain_recognition(
    head: ActionsHead,
    video: VideoFeatures,
    labels: Sequence[str],
    result: Recognition,
    progress: ProgressCallback = no_progress,
) -> Explanation:
    """Return the intermediate outputs behind `result`, which `head` predicted from `video` and `labels`."""
    sections = SectionPredictions(head, video, labels, progress=progress)
    action_columns = list(get_label_columns(head, labels))
    posterior, outputs = CountPosterior(0, np.ones(1)), None
    windows: list[Window] = []
    for section, predictions in sections:
        on_heartbeat = partial(sections.report_progress, section)
        posterior = posterior.convolve(
            compute_count_posterior(
                predictions, head.config.transition_penalty, action_columns, section.output_rows, on_heartbeat
            )
        )
        with torch.no_grad(), device_guard(head.device):
            outputs = head.explain_windows(video.slice_frames(section.input_frames), sections.scored_labels)
        if outputs:
            windows += build_windows(outputs, section, video, sections.scored_labels)

    baseline = decode_actions(result.video, SectionPredictions(head, video, labels, False, progress))
    notes, num_slots = {"interval": INTERVAL_NOTE, "fusion": NO_FUSION_NOTE}, 0
    if outputs:
        unconstrained = decode_actions(result.video, sections) if result.procedure else result
        notes["fusion"] = compare_timelines(unconstrained.actions, baseline.actions)
        notes |= {"baseline": BASELINE_NOTE, **describe_parts(outputs, head.config)}
        num_slots = outputs.count_probs.shape[1]
    if result.procedure:
        notes["procedure"] = PROCEDURE_NOTE
    statistical_prompts = [StatisticalPrompt(slot + 1).text for slot in range(num_slots)]
    return Explanation(windows, statistical_prompts, _summarize(posterior, result.count), baseline.actions, notes)


def _summarize(posterior: CountPosterior, reported_count: int) -> CountDistribution:
    low, high = posterior.get_interval(INTERVAL_MASS)
    low, high = min(low, reported_count), max(high, reported_count)
    probabilities = dict(enumerate(posterior.probabilities.tolist(), posterior.min_count))
    likely_counts = [count for count, probability in probabilities.items() if probability >= MIN_LISTED_PROBABILITY]
    counts = list(range(min(low, *likely_counts), max(high, *likely_counts) + 1))
    return CountDistribution(counts, [round(probabilities.get(count, 0), 4) for count in counts], low, high)
