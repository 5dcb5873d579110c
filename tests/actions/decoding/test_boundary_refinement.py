"""Boundary refinement to substeps."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from brdemo.actions.decoding.boundary_refinement import MAX_SHIFT, refine_boundaries
from brdemo.utils.viterbi import find_runs

paths = st.lists(st.integers(0, 2), min_size=1, max_size=12).map(np.array)


@settings(derandomize=True, max_examples=60)
@given(paths, st.integers(0, 1000))
def test_shifts_are_bounded_and_leave_no_run_empty(path, seed):
    runs = find_runs(path)
    shifts = refine_boundaries(runs, np.random.default_rng(seed).normal(size=(5 * len(path), 3)))
    assert shifts[0] == shifts[-1] == 0 and np.abs(shifts).max() <= MAX_SHIFT
    assert (np.diff(5 * np.array([0, *(end for _, _, end in runs)]) + shifts) > 0).all()


@settings(derandomize=True, max_examples=60)
@given(st.lists(st.integers(5, 14), min_size=1, max_size=6))
def test_clean_logits_recover_the_true_boundaries(lengths):
    lengths[-1] += -sum(lengths) % 5
    labels = np.repeat(np.arange(len(lengths)), lengths)
    runs = find_runs(labels[2::5])
    shifts = refine_boundaries(runs, np.eye(len(lengths))[labels])
    assert [5 * end + shift for (_, _, end), shift in zip(runs, shifts[1:], strict=True)] == np.cumsum(lengths).tolist()


def test_uninformative_logits_keep_the_grid():
    assert refine_boundaries([(0, 0, 2), (1, 2, 4)], np.zeros((20, 2))) == [0, 0, 0]
