"""The result classes of an explanation. Times are in seconds, and field names are public JSON keys."""

from dataclasses import asdict, dataclass
from typing import Any

from brdemo.actions.results import Action

PAPER_URL = "https://arxiv.org/abs/2203.14104"


@dataclass(frozen=True)
class Vote:
    """The semantic prompts' vote for one label. The label None is background."""

    label: str | None
    probability: float


@dataclass(frozen=True)
class Slot:
    """The run of the fusion module for one ordinal prompt."""

    ordinal: int
    """1 for the first action of the window."""
    label: str | None
    """The label with the highest vote, or None for background."""
    probability: float
    """The uncalibrated vote for `label`."""
    start: float
    end: float
    prompt: str
    """The ordinal prompt, such as "this is the second action."."""
    runners_up: list[Vote]
    frame_probabilities: list[float]
    """For each of the window's equally spaced frames, the probability that it is in this slot."""


@dataclass(frozen=True)
class Window:
    """The outputs of the fusion module for one sliding window."""

    start: float
    end: float
    count_probabilities: list[float]
    """The count token's distribution over the statistical prompts. Entry i stands for i + 1 actions."""
    slots: list[Slot]
    """The slots that hold frames, which partition the window."""
    sentence: str
    """The integrated prompt of the slots' labels."""


@dataclass(frozen=True)
class CountDistribution:
    """The decoder's posterior over the number of actions in the whole video."""

    counts: list[int]
    probabilities: list[float]
    low: int
    high: int
    """`low` to `high`, inclusive, holds the reported count and at least `inference.INTERVAL_MASS` of the posterior."""


@dataclass(frozen=True)
class Explanation:
    """The intermediate outputs behind one `Recognition`."""

    windows: list[Window]
    """In time order. Empty if the head has no fusion module."""
    statistical_prompts: list[str]
    """The prompt for each entry of a window's `count_probabilities`."""
    count_distribution: CountDistribution
    actions_without_fusion: list[Action]
    notes: dict[str, str]
    """What each part decided, and what it did not."""

    def to_dict(self) -> dict[str, Any]:
        """Return the public JSON representation."""
        return asdict(self)
