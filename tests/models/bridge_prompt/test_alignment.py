"""Tests of the forward-backward alignment against brute force."""

from itertools import pairwise, product

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from brdemo.models.bridge_prompt.alignment import align_frames_to_slots


@given(st.integers(0, 10_000), st.integers(1, 5))
def test_alignment_equals_a_sum_over_all_paths(seed, num_frames):
    torch.manual_seed(seed)
    assignment_logits, boundary_logits, count_logits = (
        torch.randn(1, 3, num_frames),
        torch.randn(1, 3, num_frames),
        torch.randn(1, 3),
    )
    paths = [np.cumsum([0, *steps]).tolist() for steps in product((0, 1), repeat=num_frames - 1) if sum(steps) < 3]
    boundaries = torch.tensor([[0.0] + [float(a != b) for a, b in pairwise(path)] for path in paths])
    path_scores = [
        (
            assignment_logits[0, path, range(num_frames)] + is_boundary * boundary_logits[0, path, range(num_frames)]
        ).sum()
        + count_logits[0, path[-1]]
        for path, is_boundary in zip(paths, boundaries, strict=True)
    ]
    path_probs, slots = torch.stack(path_scores).softmax(0), torch.eye(3)[torch.tensor(paths)]
    # Padded with two frames of noise, which must change nothing.
    padded = [torch.cat([logits, 9 * torch.randn(1, 3, 2)], 2) for logits in (assignment_logits, boundary_logits)]
    alignment = align_frames_to_slots(*padded, count_logits, torch.arange(num_frames + 2)[None] < num_frames)
    assert torch.allclose(alignment.boundary_probs[0, :num_frames], path_probs @ boundaries, atol=1e-4)
    assert torch.allclose(
        alignment.slot_assignments[0, :, :num_frames], torch.einsum("p,pts->st", path_probs, slots), atol=1e-4
    )
    assert not alignment.slot_assignments[..., num_frames:].any()
