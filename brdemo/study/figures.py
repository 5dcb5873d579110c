"""Chooses the figures that suit a study's size, and draws them as SVG."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

from matplotlib.figure import Figure

from brdemo.datasets.tracks import Track
from brdemo.study import plots
from brdemo.study.ethograms import MAX_NAMED_ROWS, draw_recording_ethogram, draw_study_ethogram
from brdemo.study.figure_style import format_svg, use_figure_style
from brdemo.study.study import Recording, Study
from brdemo.utils.progress import ProgressCallback, track_progress

FIGURE_NAMES = ("ethogram", "time_budget", "comparison", "transitions", "time_bins")
# In a larger study, a recording has only its row in the study's ethogram.
MAX_RECORDING_ETHOGRAMS = 8
MAX_BINNED_COHORTS = 4


@dataclass
class StudyFigures:
    """The figures of a report, as SVG."""

    main: dict[str, bytes] = field(default_factory=dict)
    """By the names in `FIGURE_NAMES`. A figure that would be empty is absent."""
    ethogram_pages: dict[range, bytes] = field(default_factory=dict)
    """For a study too large to name each row of its ethogram: named rows, by their indices in that ethogram."""
    recordings: dict[Track, bytes] = field(default_factory=dict)


def list_ethogram_rows(study: Study) -> list[tuple[str, Recording]]:
    """Return `(group, recording)` ordered by group. Without groups, the group is empty and the order is unchanged."""
    if study.compared_by != "group":
        return [("", recording) for recording in study.recordings]
    return [(cohort.name, recording) for cohort in study.cohorts for recording in cohort.recordings]


def draw_figures(study: Study, colors: Mapping[str, str], progress: ProgressCallback) -> StudyFigures:
    """Draw the figures of `study`. Plots show only the labels of `colors` by name."""
    figures, rows = StudyFigures(), list_ethogram_rows(study)
    tasks: list[tuple[dict, object, Callable[[], Figure]]] = [
        (figures.main, name, draw) for name, draw in _plan_main_figures(study, colors)
    ]
    if len(rows) > MAX_NAMED_ROWS:
        for start in range(0, len(rows), MAX_NAMED_ROWS):
            page = rows[start : start + MAX_NAMED_ROWS]
            tasks.append(
                (figures.ethogram_pages, range(start, start + len(page)), partial(draw_study_ethogram, page, colors))
            )
    elif 1 < len(rows) <= MAX_RECORDING_ETHOGRAMS:
        for _, recording in rows:
            tasks.append((figures.recordings, recording.track, partial(draw_recording_ethogram, recording, colors)))
    with use_figure_style([*colors, *study.list_names()]):
        for destination, key, draw in track_progress(tasks, "Drawing the report", progress):
            destination[key] = format_svg(draw())
    return figures


def _plan_main_figures(study: Study, colors: Mapping[str, str]) -> Iterator[tuple[str, Callable[[], Figure]]]:
    pooled, cohorts = study.pooled, study.cohorts
    if not study.recordings:
        return
    if len(study.recordings) == 1:
        yield "ethogram", partial(draw_recording_ethogram, study.recordings[0], colors)
    else:
        yield "ethogram", partial(draw_study_ethogram, list_ethogram_rows(study), colors)
    yield "time_budget", partial(plots.draw_time_budget, pooled, colors)
    if not (labels := [label for label in colors if label in pooled.budget]):
        return
    if 1 < len(cohorts) <= len(plots.COHORT_COLORS):
        yield "comparison", partial(plots.draw_cohort_comparison, cohorts, labels)
    elif 1 < len(cohorts) <= plots.MAX_HEATMAP_ROWS:
        yield "comparison", partial(plots.draw_cohort_heatmap, cohorts, labels)
    yield "transitions", partial(plots.draw_transition_matrix, pooled, labels)
    binned_cohorts = cohorts if 1 < len(cohorts) <= MAX_BINNED_COHORTS else [pooled]
    yield "time_bins", partial(plots.draw_time_bins, binned_cohorts, study.bin_seconds, colors)
