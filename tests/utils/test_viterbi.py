"""Tests of Viterbi decoding against brute force and a dense reference."""

from itertools import pairwise, product
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from brdemo.training.actions import supervised_components
from brdemo.utils.viterbi import viterbi_decode, viterbi_decode_with_transitions

SEEDS = st.integers(0, 10_000)


@given(SEEDS, st.integers(1, 6), st.integers(1, 3))
def test_viterbi_equals_brute_force(seed, frame_count, label_count):
    rng = np.random.default_rng(seed)
    scores, penalties = rng.normal(size=(frame_count, label_count)), rng.uniform(0, 2, frame_count)

    def score_path(path):
        return scores[range(frame_count), path].sum() - penalties[1:][np.diff(path) != 0].sum()

    assert score_path(viterbi_decode(scores, penalties)) == pytest.approx(
        max(map(score_path, product(range(label_count), repeat=frame_count)))
    )


@given(SEEDS, st.integers(1, 5), st.integers(1, 3))
def test_viterbi_with_transitions_equals_brute_force(seed, frame_count, label_count):
    rng = np.random.default_rng(seed)
    scores, penalties, transition_matrix = (
        rng.normal(size=(frame_count, label_count)),
        rng.normal(size=frame_count),
        rng.normal(size=(label_count, label_count)),
    )

    def score_path(path):
        path_penalties = [
            max(penalties[t] + transition_matrix[a, b], 0.2) for t, (a, b) in enumerate(pairwise(path), 1) if a != b
        ]
        return scores[range(frame_count), path].sum() - sum(path_penalties)

    best_score = max(map(score_path, product(range(label_count), repeat=frame_count)))
    assert score_path(viterbi_decode_with_transitions(scores, penalties, transition_matrix, 0.2)) == pytest.approx(
        best_score
    )


def decode_dense(scores, penalties, transition_matrix, min_penalty):
    """Reference Viterbi, which evaluates every pair of labels on every frame."""
    path_scores, backpointers = scores[0].astype(np.float64), []
    for frame_scores, penalty in zip(scores[1:], penalties[1:], strict=True):
        candidate_scores = path_scores[:, None] - (1 - np.eye(len(path_scores))) * np.maximum(
            penalty + transition_matrix, min_penalty
        )
        backpointers.append(candidate_scores.argmax(0))
        path_scores = candidate_scores.max(0) + frame_scores
    path = [path_scores.argmax()]
    for sources in reversed(backpointers):
        path.append(sources[path[-1]])
    return path[::-1]


def fit_transition_matrix(classes, class_count):
    examples = SimpleNamespace(
        classes=torch.tensor(classes), video_indices=torch.zeros(len(classes)), class_count=class_count
    )
    return supervised_components.estimate_transition_matrix(examples).numpy()


@given(SEEDS, st.integers(1, 40), st.integers(1, 12), st.sampled_from(["trained", "dense", "tied"]), st.booleans())
def test_sparse_viterbi_equals_dense_viterbi(seed, frame_count, label_count, kind, has_min_penalty):
    rng = np.random.default_rng(seed)
    shapes = (frame_count, label_count), frame_count, (label_count, label_count)
    scores, penalties, transition_matrix = (2 * rng.standard_normal(shape, np.float32) for shape in shapes)
    if kind == "trained":
        transition_matrix = fit_transition_matrix(rng.integers(label_count, size=20), label_count)
    elif kind == "tied":
        scores, penalties, transition_matrix = scores.round(), penalties.round(), transition_matrix.round()
    arguments = scores, penalties, transition_matrix, 0.2 * has_min_penalty
    assert viterbi_decode_with_transitions(*arguments).tolist() == decode_dense(*arguments)


def test_viterbi_operation_count_is_linear_in_labels():
    element_counts = []

    class CountingArray(np.ndarray):
        def __array_ufunc__(self, ufunc, method, *inputs, **options):
            element_counts.append(max(map(np.size, inputs)))
            return getattr(ufunc, method)(*map(np.asarray, inputs), **options)

    frame_count, label_count, rng = 400, 200, np.random.default_rng(0)
    transition_matrix = fit_transition_matrix(rng.integers(label_count, size=2 * label_count), label_count).view(
        CountingArray
    )
    viterbi_decode_with_transitions(
        rng.normal(size=(frame_count, label_count)), np.ones(frame_count), transition_matrix, 0.2
    )
    assert frame_count * label_count <= sum(element_counts) < 10 * frame_count * label_count
