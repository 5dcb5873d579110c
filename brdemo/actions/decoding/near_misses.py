"""Locate each label's near miss: the time at which it came closest to being detected."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from brdemo.actions.decoding.segmentation import FrameSegment
from brdemo.actions.results import NearMiss
from brdemo.features.video_features import VideoFeatures
from brdemo.utils.viterbi import find_runs

WINDOW_FRAMES = 4


def find_near_misses(
    probabilities: Tensor,
    segments: Sequence[FrameSegment],
    confident_segments: Sequence[FrameSegment],
    video: VideoFeatures,
    first_frame: int,
) -> list[NearMiss]:
    """Return a near miss for each column of `probabilities` (time, classes), whose row 0 is `first_frame` of `video`.

    Its time is the label's best window outside its own segments and `confident_segments`. Its probability is the
    label's highest vote as a runner-up in any segment.
    """
    votes = [0.0] * probabilities.shape[1]
    masked_probs = probabilities.clone()
    for segment in segments:
        masked_probs[segment.start : segment.end, segment.label] = 0
        for column, vote in segment.runners_up.items():
            votes[column] = max(votes[column], vote)
    gap_mask = np.ones(len(masked_probs), bool)
    for segment in confident_segments:
        gap_mask[segment.start : segment.end] = False
    gaps = [(start, end) for is_gap, start, end in find_runs(gap_mask) if is_gap] or [(0, len(masked_probs))]
    window_sizes = [min(WINDOW_FRAMES, end - start) for start, end in gaps]
    # For each gap between confident segments and each column: the best window's mean and its offset in the gap.
    peaks = [
        masked_probs[start:end].unfold(0, window_size, 1).mean(2).max(0)
        for (start, end), window_size in zip(gaps, window_sizes, strict=True)
    ]
    near_misses = []
    for column, gap_index in enumerate(torch.stack([peak.values for peak in peaks]).argmax(0).tolist()):
        start = first_frame + gaps[gap_index][0] + int(peaks[gap_index].indices[column])
        end = start + window_sizes[gap_index]
        near_misses.append(NearMiss(video.get_start_seconds(start), video.get_start_seconds(end), votes[column]))
    return near_misses
