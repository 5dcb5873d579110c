"""Beam search for the most likely step sequences in a video, with a penalty for each deviation from the procedure."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from heapq import nlargest

import numpy as np

from brdemo.actions.decoding.segmentation import NON_STEP
from brdemo.models.bridge_prompt.config import ProcedurePenaltyConfig

BEAM_WIDTH = 48
# A segment can start only with one of this many top-scoring columns of its first frame.
NUM_CANDIDATES = 4
# In logit units. A path is pruned if it trails the best by more than this, one transition and one repetition penalty.
PRUNING_MARGIN = 12.0


@dataclass(frozen=True)
class StepIndices:
    """A procedure, with each step given as a column of the scores."""

    columns: Sequence[int]
    """One per step. Steps with the same label have the same column."""
    optional: Sequence[bool]
    any_order: bool = False


@dataclass(frozen=True)
class BeamHypothesis:
    """One sequence of steps, with its best segmentation."""

    segment_starts: list[tuple[int, int]]
    """The first frame and the column of each segment."""
    score: float
    probability: float
    """The softmax of `score` over all hypotheses."""

    @property
    def detected_columns(self) -> list[int]:
        """The columns of the segments that are steps, in time order."""
        return [column for _, column in self.segment_starts if column != NON_STEP]

    def to_path(self, num_frames: int) -> np.ndarray:
        """Return each frame's column."""
        frames, columns = zip(*self.segment_starts, strict=True)
        return np.repeat(columns, np.diff([*frames, num_frames]))


@dataclass(eq=False)
class _PrefixNode:
    """A node in the trie of step sequences. Equal sequences share one node, so nodes are compared by identity."""

    completed_steps: frozenset[int] = frozenset()
    last_step: int = -1
    children: dict[int, tuple["_PrefixNode", float]] = field(default_factory=dict)

    def get_child(
        self, column: int, steps: StepIndices, penalties: ProcedurePenaltyConfig
    ) -> tuple["_PrefixNode", float]:
        """Return the node for this sequence followed by `column`, and the penalty of that transition."""
        if column == NON_STEP:
            return self, 0
        if column not in self.children:
            self.children[column] = self._create_child(column, steps, penalties)
        return self.children[column]

    def _create_child(
        self, column: int, steps: StepIndices, penalties: ProcedurePenaltyConfig
    ) -> tuple["_PrefixNode", float]:
        pending_steps = [
            step
            for step, step_column in enumerate(steps.columns)
            if step_column == column and step not in self.completed_steps
        ]
        if not pending_steps:
            return _PrefixNode(self.completed_steps, self.last_step), penalties.repeated
        step = next((step for step in pending_steps if step > self.last_step), pending_steps[0])
        # A reward for each detected step ranks the sequences in the same way as a penalty for each missed one.
        penalty = 0 if steps.optional[step] else -penalties.missed
        if step < self.last_step and not steps.any_order:
            penalty += penalties.out_of_order
        return _PrefixNode(self.completed_steps | {step}, step), penalty


@dataclass(frozen=True, slots=True)
class _Backpointer:
    """The start of a path's last segment, linked to that of the previous one."""

    frame: int
    column: int
    previous: "_Backpointer | None"

    def trace_back(self) -> list[tuple[int, int]]:
        """Return the first frame and the column of each segment, in time order."""
        segment_starts: list[tuple[int, int]] = []
        pointer: _Backpointer | None = self
        while pointer:
            segment_starts.append((pointer.frame, pointer.column))
            pointer = pointer.previous
        return segment_starts[::-1]


_Beam = dict[tuple[_PrefixNode, int], tuple[float, _Backpointer]]
"""Maps a step sequence and the current column to the best score and its path."""


def search_step_sequences(
    scores: np.ndarray, transition_penalties: np.ndarray, steps: StepIndices, penalties: ProcedurePenaltyConfig
) -> list[BeamHypothesis]:
    """Return distinct step sequences, most likely first.

    `scores` is (time, columns), with `NON_STEP` last, and `transition_penalties` is (time,).
    """
    root = _PrefixNode()
    beam: _Beam = {}
    for column in [*range(scores.shape[1] - 1), NON_STEP]:
        node, penalty = root.get_child(column, steps, penalties)
        beam[node, column] = float(scores[0, column]) - penalty, _Backpointer(0, column, None)
    for frame in range(1, len(scores)):
        beam = _advance_beam(beam, frame, scores[frame].tolist(), float(transition_penalties[frame]), steps, penalties)

    # Sorted by ascending score, so that each sequence's best path overwrites its others.
    best_paths = {node: entry for (node, _), entry in sorted(beam.items(), key=lambda item: item[1][0])}
    ranked_paths = sorted(best_paths.values(), key=lambda entry: -entry[0])
    weights = np.exp([(score - ranked_paths[0][0]) / penalties.temperature for score, _ in ranked_paths])
    return [
        BeamHypothesis(pointer.trace_back(), score, probability)
        for (score, pointer), probability in zip(ranked_paths, (weights / weights.sum()).tolist(), strict=True)
    ]


def _advance_beam(
    beam: _Beam,
    frame: int,
    scores: list[float],
    transition_penalty: float,
    steps: StepIndices,
    penalties: ProcedurePenaltyConfig,
) -> _Beam:
    """Extend every path by `frame`, whose column scores are `scores`, and prune the result."""
    next_beam = {key: (score + scores[pointer.column], pointer) for key, (score, pointer) in beam.items()}
    min_score = max(score for score, _ in next_beam.values()) - transition_penalty - penalties.repeated - PRUNING_MARGIN
    candidates = nlargest(NUM_CANDIDATES, [*range(len(scores) - 1), NON_STEP], key=scores.__getitem__)
    for (node, current_column), (score, pointer) in beam.items():
        for column in candidates:
            new_score = score + scores[column] - transition_penalty
            if column != current_column and new_score + penalties.missed > min_score:
                child, penalty = node.get_child(column, steps, penalties)
                existing = next_beam.get((child, column))
                if existing is None or new_score - penalty > existing[0]:
                    next_beam[child, column] = new_score - penalty, _Backpointer(frame, column, pointer)
    top_entries = nlargest(BEAM_WIDTH, next_beam.items(), key=lambda item: item[1][0])
    return {key: entry for key, entry in top_entries if entry[0] > min_score}
