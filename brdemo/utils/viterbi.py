"""Viterbi decoding of per-frame label scores, with a penalty for each label transition."""

from collections.abc import Callable

import numpy as np

HEARTBEAT_FRAMES = 256

Heartbeat = Callable[[], None]
"""Called every `HEARTBEAT_FRAMES` frames. An exception that it raises cancels the decoding."""


def no_heartbeat() -> None:
    """Never cancel."""


def viterbi_decode(
    scores: np.ndarray, transition_penalty: float | np.ndarray, on_heartbeat: Heartbeat = no_heartbeat
) -> np.ndarray:
    """Return the label index of each frame on the best path through `scores`, of shape (frames, labels).

    `transition_penalty` is a scalar or has shape (frames,), and is never negative. Entry t is subtracted if the label
    changes at frame t.
    """
    frame_count = len(scores)
    penalties = np.broadcast_to(transition_penalty, frame_count)
    best_sources = np.zeros(frame_count, np.int64)
    switched = np.zeros(scores.shape, bool)
    path_scores = scores[0].astype(np.float64)
    for frame in range(1, frame_count):
        if frame % HEARTBEAT_FRAMES == 0:
            on_heartbeat()
        best_sources[frame] = best_source = path_scores.argmax()
        switch_score = path_scores[best_source] - penalties[frame]
        switched[frame] = path_scores < switch_score
        path_scores = np.maximum(path_scores, switch_score) + scores[frame]
    path = np.empty(frame_count, np.int64)
    label = path_scores.argmax()
    for frame in reversed(range(frame_count)):
        path[frame] = label
        if switched[frame, label]:
            label = best_sources[frame]
    return path


def viterbi_decode_with_transitions(
    scores: np.ndarray,
    transition_penalties: np.ndarray,
    transition_matrix: np.ndarray,
    min_penalty: float,
    on_heartbeat: Heartbeat = no_heartbeat,
) -> np.ndarray:
    """Like `viterbi_decode`, but add `transition_matrix[i, j]` to the penalty of a change from label i to label j.

    The sum is clamped to at least `min_penalty`, which must not be negative. The result is exact for any matrix. The
    time per frame is linear in the labels plus the entries below their row's maximum, which in a trained head are
    the transitions seen in training.
    """
    frame_count, label_count = scores.shape
    is_transition = ~np.eye(label_count, dtype=bool)
    default_penalties = transition_matrix.max(1, where=is_transition, initial=transition_matrix.min())
    sources, targets = np.nonzero(is_transition & (transition_matrix < default_penalties[:, None]))
    sparse_penalties = transition_matrix[sources, targets]

    def subtract_penalties(source_scores: np.ndarray, pair_penalties: np.ndarray, frame: int) -> np.ndarray:
        return source_scores - np.maximum(transition_penalties[frame] + pair_penalties, min_penalty)

    path_scores = np.empty(scores.shape, np.float64)
    path_scores[0] = scores[0]
    for frame in range(1, frame_count):
        if frame % HEARTBEAT_FRAMES == 0:
            on_heartbeat()
        previous_scores = path_scores[frame - 1]
        # A default penalty is an upper bound, so its best source is a candidate for every target.
        candidates = np.maximum(previous_scores, subtract_penalties(previous_scores, default_penalties, frame).max())
        np.maximum.at(candidates, targets, subtract_penalties(previous_scores[sources], sparse_penalties, frame))
        path_scores[frame] = candidates + scores[frame]

    # Backpointers are computed only along the best path, from one column of transition_matrix for each frame.
    path = np.empty(frame_count, np.int64)
    path[-1] = path_scores[-1].argmax()
    for frame in range(frame_count - 1, 0, -1):
        if frame % HEARTBEAT_FRAMES == 0:
            on_heartbeat()
        label = path[frame]
        candidates = subtract_penalties(path_scores[frame - 1], transition_matrix[:, label], frame)
        candidates[label] = path_scores[frame - 1, label]
        path[frame - 1] = candidates.argmax()
    return path


def find_runs(path: np.ndarray) -> list[tuple[int, int, int]]:
    """Return (value, start, end) for each run of equal values in `path`. `end` is exclusive."""
    starts = [0, *(np.flatnonzero(np.diff(path)) + 1).tolist()]
    return [(int(path[start]), start, end) for start, end in zip(starts, [*starts[1:], len(path)], strict=True)]
