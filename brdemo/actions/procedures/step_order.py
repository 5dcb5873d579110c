"""Match detected actions to expected steps, and find the steps that are out of order."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from rapidfuzz.distance import LCSseq

from brdemo.actions.results import Status


@dataclass(frozen=True)
class StepAlignment:
    """The correspondence between steps and actions, both given by index."""

    matches: list[list[int]]
    """For each step, its actions. The one that best fits the expected order comes first."""
    swapped: dict[int, int]
    """Maps each of two steps that exchanged positions to the other."""
    moved: set[int]
    """The other steps that are out of order."""

    def get_status(self, step: int) -> Status:
        """Return the status of `step` from order and count alone, ignoring confidence and duration."""
        if not self.matches[step]:
            return "missed"
        if step in self.swapped or step in self.moved:
            return "out of order"
        return "repeated" if len(self.matches[step]) > 1 else "done"


def align_steps(expected: Sequence[Hashable], detected: Sequence[Hashable], any_order: bool) -> StepAlignment:
    """Align the labels of the `detected` actions, in time order, with those of the `expected` steps."""
    matches = _match_actions(expected, detected)
    if any_order:
        return StepAlignment(matches, {}, set())
    positions = {step: actions[0] for step, actions in enumerate(matches) if actions}
    return StepAlignment(matches, *_find_order_errors(positions))


def _match_actions(expected: Sequence[Hashable], detected: Sequence[Hashable]) -> list[list[int]]:
    in_order = _find_longest_common_subsequence(expected, detected)
    matches = [[in_order[step]] if step in in_order else [] for step in range(len(expected))]
    for action in sorted(set(range(len(detected))) - set(in_order.values())):
        if candidates := [step for step, label in enumerate(expected) if label == detected[action]]:
            # An unmatched step has priority. Otherwise the action is a repetition of the nearest matched one.
            best_step = min(candidates, key=lambda step: abs(matches[step][0] - action) if matches[step] else -1)
            matches[best_step].append(action)
    return matches


def _find_order_errors(positions: dict[int, int]) -> tuple[dict[int, int], set[int]]:
    """Return the swapped steps, and the fewest moved ones that explain the order. `positions` maps step to action."""
    expected, actual = sorted(positions), sorted(positions, key=lambda step: positions[step])
    permutation = dict(zip(expected, actual, strict=True))
    swapped = {step: other for step, other in permutation.items() if other != step and permutation[other] == step}
    expected, actual = ([step for step in order if step not in swapped] for order in (expected, actual))
    in_order = _find_longest_common_subsequence(expected, actual)
    return swapped, {step for index, step in enumerate(expected) if index not in in_order}


def _find_longest_common_subsequence(first: Sequence[Hashable], second: Sequence[Hashable]) -> dict[int, int]:
    """Return the subsequence as a mapping from indices in `first` to indices in `second`."""
    blocks = LCSseq.editops(first, second).as_matching_blocks()
    return {block.a + offset: block.b + offset for block in blocks for offset in range(block.size)}
