"""The CSV tables of a report. Times are in seconds, and an undefined value is an empty cell."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from brdemo.study.statistics import (
    LabelStatistics,
    compute_doubtful_seconds,
    compute_time_bins,
    compute_unlabelled_seconds,
    count_transitions,
)
from brdemo.study.study import Recording, Study
from brdemo.utils.tables import format_csv

TRACK_COLUMNS = ("video", "region")
BUDGET_COLUMNS = ("count", "seconds", "fraction", "mean_seconds", "latency_seconds", "doubtful_seconds")
# With more labels, as from the built-in vocabulary, a recording's time bins list only the labels that occur in it.
MAX_BINNED_LABELS = 50
DECIMALS = 6

Cells = Mapping[str, object]


def format_tables(study: Study) -> dict[str, str]:
    """Return the text of each table by file name."""
    group_column = ["group"] if study.compared_by == "group" else []
    recording_columns = ("duration_seconds", "count", "unlabelled_seconds", "doubtful_seconds", "verdict", "model")
    tables = {
        "summary.csv": (
            (*TRACK_COLUMNS, "label", *BUDGET_COLUMNS, *group_column, "error"),
            _build_summary_rows(study),
        ),
        "transitions.csv": (
            (*TRACK_COLUMNS, "from_label", "to_label", "count", *group_column),
            _build_transition_rows(study),
        ),
        "time_bins.csv": (
            (*TRACK_COLUMNS, "bin_start", "bin_end", "label", "count", "seconds", *group_column),
            _build_bin_rows(study),
        ),
        "recordings.csv": (
            (*TRACK_COLUMNS, *recording_columns, "warnings", *group_column, "error"),
            _build_recording_rows(study),
        ),
        "study.csv": (
            (study.compared_by or "group", "label", *BUDGET_COLUMNS, "recordings", "recordings_with_label"),
            _build_study_rows(study),
        ),
    }
    return {name: _format_table(header, rows) for name, (header, rows) in tables.items()}


def _format_table(header: Sequence[str], rows: Iterable[Cells]) -> str:
    return format_csv(header, ([_round_cell(row.get(column)) for column in header] for row in rows))


def _round_cell(cell: object) -> object:
    return round(float(cell), DECIMALS) if isinstance(cell, float) else cell


def _get_track_cells(recording: Recording) -> Cells:
    return {"video": recording.track.video, "region": recording.track.region, "group": recording.group}


def _get_budget_cells(label: str, budget: Mapping[str, LabelStatistics]) -> Cells:
    statistics = budget.get(label, LabelStatistics())
    return {"label": label, **vars(statistics), "mean_seconds": statistics.mean_seconds}


def _build_summary_rows(study: Study) -> Iterator[Cells]:
    for recording in study.recordings:
        for label in study.labels or [""]:  # The empty label gives each recording a row if nothing was detected.
            yield {**_get_track_cells(recording), **_get_budget_cells(label, recording.budget)}
    yield from map(vars, study.failures)


def _build_transition_rows(study: Study) -> Iterator[Cells]:
    for recording in study.recordings:
        for (from_label, to_label), count in count_transitions([recording.result]).items():
            yield {**_get_track_cells(recording), "from_label": from_label, "to_label": to_label, "count": count}


def _build_bin_rows(study: Study) -> Iterator[Cells]:
    for recording in study.recordings:
        labels = study.labels if len(study.labels) <= MAX_BINNED_LABELS else list(recording.budget)
        for time_bin in compute_time_bins([recording.result], study.bin_seconds):
            cells = {**_get_track_cells(recording), "bin_start": time_bin.start, "bin_end": time_bin.end}
            for label in labels:
                yield {**cells, "label": label, "count": time_bin.counts[label], "seconds": time_bin.seconds[label]}


def _build_recording_rows(study: Study) -> Iterator[Cells]:
    for recording in study.recordings:
        result = recording.result
        yield {
            **_get_track_cells(recording),
            "duration_seconds": result.duration,
            "count": result.count,
            "unlabelled_seconds": compute_unlabelled_seconds(result),
            "doubtful_seconds": compute_doubtful_seconds(result),
            "verdict": result.procedure and result.procedure.verdict,
            "model": result.model,
            "warnings": " ".join(result.warnings),
        }
    yield from map(vars, study.failures)


def _build_study_rows(study: Study) -> Iterator[Cells]:
    """The rows of the whole study come first, with an empty first cell."""
    for name, cohort in [("", study.pooled), *((cohort.name, cohort) for cohort in study.cohorts)]:
        for label in study.labels if cohort.recordings else ():
            yield {
                study.compared_by or "group": name,
                **_get_budget_cells(label, cohort.budget),
                "recordings": len(cohort.recordings),
            }
