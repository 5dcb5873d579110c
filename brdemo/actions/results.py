"""The result classes of action recognition. Times are in seconds, and field names are public JSON keys."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from brdemo.errors import InputError
from brdemo.segments import SEGMENT_COLUMNS, TimeRange
from brdemo.sources import get_files, with_region

if TYPE_CHECKING:
    import pandas as pd

    from brdemo.actions.explanation.results import Explanation

Status = Literal["done", "missed", "repeated", "out of order", "unsure"]
Verdict = Literal["followed", "not followed", "unsure"]


@dataclass(frozen=True)
class RunnerUp:
    """An alternative label for an action."""

    label: str
    confidence: float


@dataclass(frozen=True)
class Action:
    """A detected action. `confidence` is the calibrated probability that it is correct."""

    label: str
    start: float
    end: float
    confidence: float
    runners_up: list[RunnerUp] = field(default_factory=list)


@dataclass(frozen=True)
class Gap:
    """A time range that was decoded as background."""

    start: float
    end: float
    confidence: float
    """The uncalibrated vote for background, counted as 0 on out-of-distribution frames."""
    alternative: str | None
    """The requested label with the highest vote, if it is a runner-up."""


@dataclass(frozen=True)
class NearMiss:
    """The time range, outside a label's own actions, in which it came closest to being detected."""

    start: float
    end: float
    probability: float


@dataclass(frozen=True)
class Step:
    """The report on one expected step of a procedure."""

    label: str
    status: Status
    times: list[TimeRange]
    confidence: float | None
    """The confidence of the action that determines `status`, or None if the step was not detected."""
    note: str = ""
    likeliest: TimeRange | None = None
    """The time range to review for a step that is missed or unsure."""
    optional: bool = False

    @property
    def is_excused(self) -> bool:
        """Whether the step is optional and was not detected, which does not affect the verdict."""
        return self.optional and not self.times

    def format_status(self) -> str:
        """Return the status for display, such as "done (93% sure)" or "missed (optional)"."""
        if self.is_excused:
            return f"{self.status} (optional)"
        if self.confidence is None or self.status == "unsure":
            return self.status
        return f"{self.status} ({self.confidence:.0%} sure)"


@dataclass(frozen=True)
class Procedure:
    """The report on a whole procedure."""

    steps: list[Step]
    other_actions: list[str]
    """The labels of the detected actions that are not steps, or whose confidence is too low to count."""
    note: str = ""

    @property
    def verdict(self) -> Verdict:
        """The overall result. It is "unsure" if some steps are unsure and all others are done."""
        statuses = {step.status for step in self.steps if not step.is_excused} - {"done"}
        if not statuses:
            return "followed"
        return "unsure" if statuses == {"unsure"} else "not followed"

    @property
    def followed(self) -> bool:
        return self.verdict == "followed"

    def format_summary(self) -> str:
        """Return the verdict as a sentence."""
        if self.verdict == "unsure":
            return self.note or "It is unsure whether the procedure was followed."
        return f"The procedure was {self.verdict}."

    def to_dict(self) -> dict[str, Any]:
        """Return the public JSON representation."""
        return {"followed": self.followed, "verdict": self.verdict, **asdict(self)}


@dataclass(frozen=True)
class Recognition:
    """The actions of one video, in time order."""

    video: str
    duration: float
    actions: list[Action]
    warnings: list[str] = field(default_factory=list)
    curves: dict[str, np.ndarray] = field(default_factory=dict, compare=False, repr=False)
    """Per-frame probabilities, one every `step_seconds`, for the first `inference.MAX_CURVES` labels detected."""
    procedure: Procedure | None = None
    """The report on the expected steps, if any were given."""
    model: str = ""
    """The display name of the model that produced this result."""
    near_misses: dict[str, NearMiss] = field(default_factory=dict, compare=False, repr=False)
    has_unusable_frames: bool = field(default=False, compare=False, repr=False)
    """Whether so many frames are dark or out of distribution that no step can be reported as missed."""
    region: str | None = None
    """The name of the region of the frame that was analysed, or None for the whole frame."""
    step_seconds: float = field(default=0.5, compare=False, repr=False)
    """The time between consecutive values of `curves`."""
    gaps: list[Gap] = field(default_factory=list, compare=False, repr=False)
    explanation: "Explanation | None" = field(default=None, compare=False, repr=False)
    """The model's intermediate outputs, if `explain=True` was passed."""
    source: Path | None = field(default=None, compare=False, repr=False)
    """The path that was read. It is a `VideoSource` for a region or for joined files."""
    chapter_titles: dict[float, str] = field(default_factory=dict, compare=False, repr=False)
    """The titles from `chapters.add_spoken_titles`, by each chapter's start in whole seconds."""

    @property
    def count(self) -> int:
        return len(self.actions)

    @property
    def display_name(self) -> str:
        """`video`, followed by `region` in parentheses if there is one."""
        return f"{self.video} ({self.region})" if self.region else self.video

    @property
    def recording(self) -> Path:
        """`source` without its region. Raise InputError for a result that was not read from a file."""
        if self.source is None:
            raise InputError(f"The result for {self.video} has no source, because it was not read from a file.")
        return with_region(self.source, None)

    @property
    def joined_files(self) -> list[str]:
        """The names of the files that were read as one recording, in order. Empty for a single file."""
        files = get_files(self.source) if self.source else ()
        return [file.name for file in files] if len(files) > 1 else []

    def format_count(self) -> str:
        """Return the count as in "7 actions", or "7 actions (6 to 8)" if an explanation has a wider interval."""
        text = f"{self.count} action{'' if self.count == 1 else 's'}"
        if self.explanation and (interval := self.explanation.count_distribution).low < interval.high:
            return f"{text} ({interval.low} to {interval.high})"
        return text

    def to_dataframe(self) -> "pd.DataFrame":
        """Return a row for each action, with the columns video, start, end, label, confidence and any region."""
        import pandas as pd

        return pd.DataFrame(self.to_rows(), columns=self.get_columns())

    def get_columns(self) -> list[str]:
        """Return the header of `to_rows`, which is valid for segments.csv."""
        return [*SEGMENT_COLUMNS, "confidence", *(["region"] if self.region else [])]

    def to_rows(self) -> list[tuple[str | float, ...]]:
        """Return a table row for each action."""
        region = [self.region] if self.region else []
        return [(self.video, a.start, a.end, a.label, a.confidence, *region) for a in self.actions]

    def scores_to_dataframe(self) -> "pd.DataFrame":
        """Return `curves` with a column for each label, indexed by each frame's start in seconds."""
        import pandas as pd

        scores = pd.DataFrame(self.curves)
        return scores.set_axis(pd.Index(np.arange(len(scores)) * self.step_seconds, name="seconds"))

    def _repr_html_(self) -> str:
        from brdemo.actions.notebook import render_recognition

        return render_recognition(self)

    def to_dict(self) -> dict[str, Any]:
        """Return the public JSON representation."""
        return {
            "video": self.video,
            **({"region": self.region} if self.region else {}),
            **({"files": self.joined_files} if self.joined_files else {}),
            "model": self.model,
            "duration": self.duration,
            "count": self.count,
            "warnings": self.warnings,
            "actions": [asdict(action) for action in self.actions],
            **({"procedure": self.procedure.to_dict()} if self.procedure else {}),
            **({"explanation": self.explanation.to_dict()} if self.explanation else {}),
        }
