"""Least-confidence sampling: the videos and the moments that most need a label."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any, Protocol

from brdemo.actions.results import Recognition
from brdemo.errors import InputError


class ScoredSegment(Protocol):
    """A predicted time range in seconds, such as an `Action` or a proposal in the editor."""

    @property
    def start(self) -> float: ...
    @property
    def end(self) -> float: ...
    @property
    def confidence(self) -> float | None: ...


@dataclass(frozen=True)
class UncertainMoment:
    """A time range whose prediction may be wrong. Field names are public JSON keys."""

    video: str
    region: str | None
    start: float
    end: float
    label: str | None
    """The predicted label, or None if no action was reported."""
    confidence: float
    """The probability that the prediction is correct."""
    alternative: str | None
    """The next most likely label."""

    def format_prediction(self) -> str:
        """Return the prediction for display, such as "sitting (41%), or standing"."""
        text = f"{self.label or 'no action'} ({self.confidence:.0%})"
        return f"{text}, or {self.alternative}" if self.alternative else text

    def to_dict(self) -> dict[str, Any]:
        """Return the public JSON representation."""
        return asdict(self)


def compute_mean_confidence(segments: Iterable[ScoredSegment]) -> float:
    """Return the duration-weighted mean confidence. No segments score 0, so that an empty prediction ranks first."""
    weighted = [(segment.end - segment.start, segment.confidence or 0) for segment in segments]
    total_seconds = sum(seconds for seconds, _ in weighted)
    return sum(seconds * confidence for seconds, confidence in weighted) / total_seconds if total_seconds else 0


def find_uncertain_moments(results: Iterable[Recognition], count: int) -> list[UncertainMoment]:
    """Return the `count` least confident moments of all `results`, least confident first and then longest first.

    A moment is a detected action, or a range in which none was detected.
    """
    if count < 0:
        raise InputError(f"The number of uncertain moments must not be negative, but is {count}.")
    moments = (moment for result in results for moment in _list_moments(result))
    return heapq.nsmallest(count, moments, key=lambda moment: (moment.confidence, moment.start - moment.end))


def _list_moments(result: Recognition) -> Iterator[UncertainMoment]:
    for action in result.actions:
        alternative = action.runners_up[0].label if action.runners_up else None
        yield UncertainMoment(
            result.video, result.region, action.start, action.end, action.label, action.confidence, alternative
        )
    for gap in result.gaps:
        yield UncertainMoment(result.video, result.region, gap.start, gap.end, None, gap.confidence, gap.alternative)
