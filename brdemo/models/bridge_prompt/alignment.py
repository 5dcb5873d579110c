"""Monotonic alignment of a window's frames to its slots, by the forward-backward algorithm. Not in the paper.

An alignment starts in slot 0, and on each frame either stays or advances by one slot. Its score is the sum of its
assignment logits, the boundary logits where it advances, and the count logit of its last slot.

All functions take `assignment_logits` and `boundary_logits` (windows, slots, frames), `count_logits`
(windows, slots), and `valid` (windows, frames), which is False for padding.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

LOG_ZERO = -1e4


@dataclass(frozen=True)
class SlotAlignment:
    """Posterior marginals over all alignments."""

    slot_assignments: Tensor  # (windows, slots, frames): the probability that a frame is in a slot
    boundary_probs: Tensor  # (windows, frames): the probability that a new action starts on a frame


def compute_log_partition(
    assignment_logits: Tensor, boundary_logits: Tensor, count_logits: Tensor, valid: Tensor
) -> Tensor:
    """Return the log-sum-exp of the scores of all alignments, (windows,)."""
    return (_compute_log_alpha(assignment_logits, boundary_logits, valid)[..., -1] + count_logits).logsumexp(1)


def align_frames_to_slots(
    assignment_logits: Tensor, boundary_logits: Tensor, count_logits: Tensor, valid: Tensor
) -> SlotAlignment:
    """Return the marginal probabilities of slots and boundaries. They are zero for padding."""
    log_alpha = _compute_log_alpha(assignment_logits, boundary_logits, valid)
    log_beta = _compute_log_beta(assignment_logits, boundary_logits, count_logits, valid)
    log_beta = log_beta - (log_alpha[..., -1] + count_logits).logsumexp(1)[:, None, None]
    # Shifted by one slot and one frame.
    previous_log_alpha = pad(log_alpha[:, :-1, :-1], (1, 0, 1, 0), value=LOG_ZERO)
    boundary_probs = (previous_log_alpha + boundary_logits + assignment_logits + log_beta).exp().sum(1)
    return SlotAlignment((log_alpha + log_beta).exp() * valid[:, None], boundary_probs.where(valid, 0))


def _compute_log_alpha(assignment_logits: Tensor, boundary_logits: Tensor, valid: Tensor) -> Tensor:
    """Return the forward variables (windows, slots, frames): the total score of the prefixes that end in a slot."""
    totals, entry_logits = _accumulate_logits(assignment_logits, boundary_logits, valid)
    log_alphas = [totals[0]]
    for slot in range(1, len(totals)):
        entries = pad(log_alphas[-1][:, :-1], (1, 0), value=LOG_ZERO) + entry_logits[slot]
        log_alphas.append(totals[slot] + (entries - totals[slot]).logcumsumexp(1))
    return torch.stack(log_alphas, 1)


def _compute_log_beta(
    assignment_logits: Tensor, boundary_logits: Tensor, count_logits: Tensor, valid: Tensor
) -> Tensor:
    """Return the backward variables (windows, slots, frames): the total score of the suffixes that follow a slot."""
    totals, entry_logits = _accumulate_logits(assignment_logits, boundary_logits, valid)
    log_betas, next_entries = [], torch.full_like(totals[0], LOG_ZERO)
    for slot in reversed(range(len(totals))):
        # After its last frame, a slot is followed by the next slot or by the end of the window.
        exits = torch.cat([next_entries[:, 1:], count_logits[:, slot, None]], 1)
        log_betas.append((totals[slot] + exits).flip(1).logcumsumexp(1).flip(1) - totals[slot])
        next_entries = entry_logits[slot] + log_betas[-1]
    return torch.stack(log_betas[::-1], 1)


def _accumulate_logits(
    assignment_logits: Tensor, boundary_logits: Tensor, valid: Tensor
) -> tuple[tuple[Tensor, ...], tuple[Tensor, ...]]:
    """Return for each slot the running sum of its assignment logits, and the score of entering it, (windows, frames).

    With these, the recursions loop over the few slots and not over the frames.
    """
    totals = assignment_logits.where(valid[:, None], 0).cumsum(2)
    return totals.unbind(1), (assignment_logits + boundary_logits).where(valid[:, None], LOG_ZERO).unbind(1)
