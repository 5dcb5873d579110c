"""Moves the boundaries of a decoded timeline from the half-second grid to the nearest tenth of a second."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from brdemo.video.frames import SUBSTEPS_PER_SAMPLE

# A boundary lies between the centres of its two frames, so it is at most half a frame from the grid.
MAX_SHIFT = (SUBSTEPS_PER_SAMPLE + 1) // 2


def refine_boundaries(runs: Sequence[tuple[int, int, int]], substep_logits: np.ndarray) -> list[int]:
    """Return the shift, in substeps, of the start of each of `runs` and of the end of the last.

    `runs` are the (label, start, end) that partition the frames. Each boundary maximises the sum of `substep_logits`
    (frames * SUBSTEPS_PER_SAMPLE, classes) of the labels on its two sides, and no run becomes empty.
    """
    shifts, previous_boundary = [0], 0
    for (label_before, _, frame), (label_after, _, _) in pairwise(runs):
        grid_boundary = frame * SUBSTEPS_PER_SAMPLE
        first = max(grid_boundary - MAX_SHIFT, previous_boundary + 1)
        logits = substep_logits[first : grid_boundary + MAX_SHIFT]
        scores = np.pad(logits[:, label_before] - logits[:, label_after], (1, 0)).cumsum()
        best_boundaries = first + np.flatnonzero(scores == scores.max())
        previous_boundary = int(best_boundaries[np.abs(best_boundaries - grid_boundary).argmin()])
        shifts.append(previous_boundary - grid_boundary)
    return [*shifts, 0]
