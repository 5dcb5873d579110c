"""A batch of outcomes, arranged for a report: recordings with their groups and time budgets, and failures."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from brdemo.actions.results import Recognition
from brdemo.actions.summary_table import Outcome
from brdemo.datasets.tracks import Track
from brdemo.study.groups import GroupTable
from brdemo.study.statistics import LabelStatistics, compute_time_budget, select_bin_seconds
from brdemo.utils.tables import dedupe_casefolded

NO_GROUP = "(no group)"

Outcomes = Iterable[Outcome | tuple[str, Outcome]] | Mapping[str, Outcome]


@dataclass(frozen=True)
class Measure:
    """An attribute of `LabelStatistics` by which cohorts are compared, with its title and the factor to that unit."""

    attribute: str
    title: str
    scale: int = 1


MEASURES = (
    Measure("count", "Count"),
    Measure("fraction", "Time (%)", 100),
    Measure("mean_seconds", "Mean bout (s)"),
    Measure("latency_seconds", "Latency (s)"),
)


@dataclass(frozen=True)
class Recording:
    """The result for a video or for one of its regions."""

    track: Track
    result: Recognition
    group: str = ""

    @cached_property
    def budget(self) -> dict[str, LabelStatistics]:
        return compute_time_budget([self.result])


@dataclass(frozen=True)
class Failure:
    """A video without a result."""

    video: str
    error: str
    group: str = ""


@dataclass(frozen=True)
class Cohort:
    """Recordings whose statistics are pooled: a group, a region or the whole study."""

    name: str
    recordings: list[Recording]

    @cached_property
    def results(self) -> list[Recognition]:
        return [recording.result for recording in self.recordings]

    @cached_property
    def budget(self) -> dict[str, LabelStatistics]:
        return compute_time_budget(self.results)

    @cached_property
    def duration(self) -> float:
        """The total seconds of the recordings."""
        return sum(result.duration for result in self.results)

    def list_values(self, label: str, measure: Measure) -> list[float]:
        """Return the label's `measure` in each recording in which it is defined."""
        absent = LabelStatistics()
        values = (getattr(recording.budget.get(label, absent), measure.attribute) for recording in self.recordings)
        return [value * measure.scale for value in values if value is not None]


@dataclass(frozen=True)
class Study:
    """Everything that a report shows."""

    labels: list[str]
    """The requested labels, then any others that occur."""
    pooled: Cohort
    """All recordings, in input order."""
    failures: list[Failure]
    compared_by: Literal["group", "region"] | None
    cohorts: list[Cohort]
    """The groups, or without groups the regions, in order of appearance. Empty if `compared_by` is None."""
    bin_seconds: float
    notes: list[str]

    @property
    def recordings(self) -> list[Recording]:
        return self.pooled.recordings

    def list_names(self) -> list[str]:
        """Return the names of the videos, regions and groups, for which fonts are needed."""
        names = [name for recording in self.recordings for name in (*recording.track, recording.group)]
        return names + [name for failure in self.failures for name in (failure.video, failure.group)]


def build_study(
    outcomes: Outcomes, labels: Iterable[str] = (), groups: GroupTable | None = None, bin_seconds: float | None = None
) -> Study:
    """Arrange `outcomes`. Labels that differ only in case are one label, and a track that repeats counts once."""
    items = outcomes.items() if isinstance(outcomes, Mapping) else outcomes
    named_outcomes = [item if isinstance(item, tuple) else (item.video, item) for item in items]
    results = {
        Track(name, outcome.region or ""): outcome
        for name, outcome in named_outcomes
        if isinstance(outcome, Recognition)
    }
    errors = {Track(name): str(outcome) for name, outcome in named_outcomes if not isinstance(outcome, Recognition)}
    spellings = dedupe_casefolded([*labels, *list_result_labels(results.values())])
    track_groups, notes = groups.match_tracks([*results, *errors]) if groups else ({}, [])
    if len(results) < sum(isinstance(outcome, Recognition) for _, outcome in named_outcomes):
        notes.append("Several results have the same video name and region, and only the last of each is counted.")
    recordings = [
        Recording(track, _respell_labels(result, spellings), track_groups.get(track, ""))
        for track, result in results.items()
    ]
    has_regions = len({track.region for track in results}) > 1
    compared_by: Literal["group", "region"] | None = "group" if track_groups else "region" if has_regions else None
    members = defaultdict(list)
    for recording in recordings if compared_by else ():
        members[(recording.group or NO_GROUP) if track_groups else recording.track.region].append(recording)
    return Study(
        labels=list(spellings.values()),
        pooled=Cohort("All recordings", recordings),
        failures=[Failure(track.video, error, track_groups.get(track, "")) for track, error in errors.items()],
        compared_by=compared_by,
        cohorts=[Cohort(name, cohort_recordings) for name, cohort_recordings in members.items()],
        bin_seconds=select_bin_seconds(max((result.duration for result in results.values()), default=0), bin_seconds),
        notes=notes,
    )


def list_result_labels(results: Iterable[Recognition]) -> list[str]:
    """Return the labels of the procedure's steps and of the actions, in order of appearance and with repeats."""
    labels: list[str] = []
    for result in results:
        labels += [step.label for step in result.procedure.steps] if result.procedure else []
        labels += [action.label for action in result.actions]
    return labels


def _respell_labels(result: Recognition, spellings: Mapping[str, str]) -> Recognition:
    if all(spellings[action.label.casefold()] == action.label for action in result.actions):
        return result
    return replace(
        result, actions=[replace(action, label=spellings[action.label.casefold()]) for action in result.actions]
    )
