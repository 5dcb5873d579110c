"""Time budgets, transitions and time bins of recognition results.

The time budget follows BORIS's user guide: occurrences, total duration, mean duration, and the fraction of the whole
observation. Latency is measured from the start of the recording.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean

import numpy as np

from brdemo.actions.results import Action, Recognition
from brdemo.errors import InputError
from brdemo.models.bridge_prompt.config import CONFIDENCE_THRESHOLD
from brdemo.segments import TimeRange, intersection_seconds

# A gap's confidence is an uncalibrated vote, so a gap is doubtful only if background lacks a majority.
GAP_CONFIDENCE_THRESHOLD = 0.5
# The default bin width is the first of these, in seconds, that gives at most `DEFAULT_MAX_BINS` bins.
BIN_WIDTHS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14_400, 43_200, 86_400)
DEFAULT_MAX_BINS, MAX_BINS = 12, 10_000
MIN_BIN_SECONDS = 0.5
# In bins. Absorbs the rounding error of a time that lies on a bin's edge.
BIN_EDGE_TOLERANCE = 1e-9


@dataclass(frozen=True)
class LabelStatistics:
    """A label's row of a time budget. The defaults describe a label that never occurs."""

    count: int = 0
    seconds: float = 0
    fraction: float = 0
    """`seconds` divided by the duration of the recordings, including time without an action."""
    latency_seconds: float | None = None
    """The start of the first bout, averaged over the recordings in which the label occurs."""
    doubtful_seconds: float = 0
    """The part of `seconds` in doubtful actions."""
    recordings_with_label: int = 0

    @property
    def mean_seconds(self) -> float | None:
        """The mean duration of a bout."""
        return self.seconds / self.count if self.count else None


@dataclass
class TimeBin:
    """An interval of the recordings. A bout counts in the bin in which it starts, and its seconds are split."""

    start: float
    end: float
    observed_seconds: float = 0
    """The recorded time in this interval, summed over recordings."""
    counts: Counter[str] = field(default_factory=Counter)
    seconds: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))


def is_doubtful(action: Action) -> bool:
    """Return whether the confidence of `action` is below `CONFIDENCE_THRESHOLD`."""
    return action.confidence < CONFIDENCE_THRESHOLD


def find_doubtful_gaps(result: Recognition) -> list[TimeRange]:
    """Return the ranges without an action in which the model may have missed one."""
    return [(gap.start, gap.end) for gap in result.gaps if gap.confidence < GAP_CONFIDENCE_THRESHOLD]


def compute_doubtful_seconds(result: Recognition) -> float:
    """Return the total duration of the doubtful actions and gaps."""
    action_ranges = [(action.start, action.end) for action in result.actions if is_doubtful(action)]
    return math.fsum(end - start for start, end in action_ranges + find_doubtful_gaps(result))


def compute_unlabelled_seconds(result: Recognition) -> float:
    """Return the time without an action."""
    return max(result.duration - math.fsum(action.end - action.start for action in result.actions), 0)


def compute_time_budget(results: Sequence[Recognition]) -> dict[str, LabelStatistics]:
    """Return the statistics of each label that occurs, pooled over `results`."""
    bouts: dict[str, list[Action]] = defaultdict(list)
    latencies: dict[str, list[float]] = defaultdict(list)
    for result in results:
        for action in result.actions:
            bouts[action.label].append(action)
        for label, start in {action.label: action.start for action in reversed(result.actions)}.items():
            latencies[label].append(start)
    duration = math.fsum(result.duration for result in results)
    budget = {}
    for label, actions in bouts.items():
        seconds = math.fsum(action.end - action.start for action in actions)
        budget[label] = LabelStatistics(
            count=len(actions),
            seconds=seconds,
            fraction=min(seconds / duration, 1) if duration else 0,
            latency_seconds=fmean(latencies[label]),
            doubtful_seconds=math.fsum(action.end - action.start for action in actions if is_doubtful(action)),
            recordings_with_label=len(latencies[label]),
        )
    return budget


def compute_mean_and_deviation(values: Sequence[float]) -> tuple[float | None, float | None]:
    """Return the mean and the sample standard deviation. Each is None if `values` are too few to define it."""
    return fmean(values) if values else None, float(np.std(values, ddof=1)) if len(values) > 1 else None


def count_transitions(results: Iterable[Recognition]) -> Counter[tuple[str, str]]:
    """Count `(from label, to label)` from each action to the next of its recording, whatever gap lies between."""
    return Counter((first.label, second.label) for result in results for first, second in pairwise(result.actions))


def validate_bin_seconds(bin_seconds: float | None) -> None:
    """Raise InputError unless `bin_seconds` is None or a valid bin width."""
    if bin_seconds is not None and not MIN_BIN_SECONDS <= bin_seconds < math.inf:
        raise InputError(f"A time bin must last at least {MIN_BIN_SECONDS} seconds, not {bin_seconds:g}.")


def select_bin_seconds(max_duration: float, requested_seconds: float | None = None) -> float:
    """Return `requested_seconds` after validation, or by default a round width that suits `max_duration`."""
    validate_bin_seconds(requested_seconds)
    if requested_seconds is None:
        return next((width for width in BIN_WIDTHS if max_duration <= width * DEFAULT_MAX_BINS), BIN_WIDTHS[-1])
    if max_duration > requested_seconds * MAX_BINS:
        raise InputError(
            f"Bins of {requested_seconds:g} s would divide the longest recording into more than {MAX_BINS:,} bins. "
            f"Use at least {math.ceil(max_duration / MAX_BINS)} s."
        )
    return requested_seconds


def compute_time_bins(results: Sequence[Recognition], bin_seconds: float) -> list[TimeBin]:
    """Return consecutive bins from the start of the recordings, pooled over `results`. The last may be shorter."""

    def count_bins(seconds: float) -> int:
        return max(math.ceil(seconds / bin_seconds - BIN_EDGE_TOLERANCE), 1)

    max_duration = max(result.duration for result in results)
    bins = [
        TimeBin(index * bin_seconds, min((index + 1) * bin_seconds, max_duration))
        for index in range(count_bins(max_duration))
    ]
    for result in results:
        for time_bin in bins[: count_bins(result.duration)]:
            time_bin.observed_seconds += min(time_bin.end, result.duration) - time_bin.start
        for action in result.actions:
            first_index = min(int(action.start / bin_seconds + BIN_EDGE_TOLERANCE), len(bins) - 1)
            bins[first_index].counts[action.label] += 1
            for time_bin in bins[first_index : count_bins(action.end)]:
                time_bin.seconds[action.label] += intersection_seconds(
                    (action.start, action.end), (time_bin.start, time_bin.end)
                )
    return bins
