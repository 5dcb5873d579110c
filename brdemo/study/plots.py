"""Plots of a study's statistics: time budget, transition matrix, time bins, and cohorts side by side."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from brdemo.study import figure_style
from brdemo.study.figure_style import DOUBTFUL_HATCH, get_row_inches, wrap_label
from brdemo.study.fonts import shorten_text
from brdemo.study.palette import OTHER_COLOR
from brdemo.study.statistics import (
    LabelStatistics,
    compute_mean_and_deviation,
    compute_time_bins,
    compute_unlabelled_seconds,
    count_transitions,
    find_doubtful_gaps,
)
from brdemo.study.study import MEASURES, Cohort

# Distinct from the labels' first colours, because these stand for cohorts.
COHORT_COLORS = ("#44546a", "#ee6677", "#44aa99", "#ccbb44", "#aa3377", "#88ccee")
MAX_HEATMAP_ROWS, FULL_WIDTH_COLUMNS = 60, 6
# Longer labels do not fit above a heatmap's columns, which are then numbered.
MAX_COLUMN_LABEL_WIDTH = 26
# With more recordings in a cohort, their dots would merge.
MAX_DOTS = 40
MAX_SEPARATED_BINS = 60


def draw_time_budget(cohort: Cohort, colors: Mapping[str, str]) -> Figure:
    """Draw each label's percentage of the recorded time, with its doubtful part hatched."""
    rows = [(label, color, cohort.budget.get(label, LabelStatistics())) for label, color in colors.items()]
    if others := [statistics for label, statistics in cohort.budget.items() if label not in colors]:
        seconds, doubtful_seconds = np.sum([(other.seconds, other.doubtful_seconds) for other in others], 0)
        rows.append(("Other labels", OTHER_COLOR, LabelStatistics(seconds=seconds, doubtful_seconds=doubtful_seconds)))
    no_action = LabelStatistics(
        seconds=sum(map(compute_unlabelled_seconds, cohort.results)),
        doubtful_seconds=sum(end - start for result in cohort.results for start, end in find_doubtful_gaps(result)),
    )
    rows.append(("No action", "#c8c8c8", no_action))
    names = [wrap_label(label) for label, _, _ in rows]
    totals, doubtful = (
        100 * np.array([(row.seconds, row.doubtful_seconds) for *_, row in rows]).T / (cohort.duration or 1)
    )
    legend = [figure_style.create_doubtful_patch()] if doubtful.any() else []
    figure = figure_style.create_figure(0.7 + len(rows) * get_row_inches(names), legend)
    axes, positions = figure.subplots(), np.arange(len(rows))
    bars = axes.barh(positions, totals, 0.7, color=[color for _, color, _ in rows])
    axes.barh(
        positions, doubtful, 0.7, totals - doubtful, color="none", hatch=DOUBTFUL_HATCH, hatchcolor="white", linewidth=0
    )
    axes.bar_label(bars, [f"{total:.1f}" for total in totals], padding=3)
    axes.set(xlabel="Recorded time (%)", xlim=(0, 1.08 * totals.max() or 1))
    _name_rows(axes, names)
    return figure


def draw_transition_matrix(cohort: Cohort, labels: Sequence[str]) -> Figure:
    """Draw the number of transitions from each of `labels` to each."""
    transitions = count_transitions(cohort.results)
    counts = np.array([[transitions[from_label, to_label] for to_label in labels] for from_label in labels])
    names = list(map(wrap_label, labels))
    if max(map(figure_style.get_text_width, labels)) <= MAX_COLUMN_LABEL_WIDTH:
        figure, axes = _draw_heatmap(counts, names, names, "Transitions")
    else:
        numbers = [str(number) for number in range(1, len(labels) + 1)]
        numbered_names = [f"{name} ({number})" for name, number in zip(names, numbers, strict=True)]
        figure, axes = _draw_heatmap(counts, numbered_names, numbers, "Transitions")
    axes.set(xlabel="To", ylabel="From")
    return figure


def draw_time_bins(cohorts: Sequence[Cohort], bin_seconds: float, colors: Mapping[str, str]) -> Figure:
    """Draw, in a row for each cohort, the bouts that start in each bin and each label's percentage of its time."""
    occurring_labels = {label for cohort in cohorts for label in cohort.budget}
    colors = {label: color for label, color in colors.items() if label in occurring_labels}
    other_labels = occurring_labels - colors.keys()
    layers = [*(([label], color) for label, color in colors.items()), (sorted(other_labels), OTHER_COLOR)]
    max_seconds = max(result.duration for cohort in cohorts for result in cohort.results)
    unit, unit_seconds = figure_style.select_time_unit(max_seconds)
    legend = figure_style.create_label_patches(colors, bool(other_labels))
    figure = figure_style.create_figure(0.8 + 1.5 * len(cohorts), legend)
    grid = figure.subplots(len(cohorts), 2, sharex=True, sharey="col", squeeze=False)
    for cohort, (count_axes, time_axes) in zip(cohorts, grid, strict=True):
        bins = compute_time_bins(cohort.results, bin_seconds)
        edges = np.array([0, *(time_bin.end for time_bin in bins)]) / unit_seconds
        counts = [[sum(time_bin.counts[label] for label in labels) for time_bin in bins] for labels, _ in layers]
        seconds = [[sum(time_bin.seconds[label] for label in labels) for time_bin in bins] for labels, _ in layers]
        percentages = 100 * np.array(seconds) / [time_bin.observed_seconds or 1 for time_bin in bins]
        for axes, values in ((count_axes, np.array(counts)), (time_axes, percentages)):
            _draw_stacked_bins(axes, edges, values, [color for _, color in layers])
        count_axes.set_ylabel("Bouts started")
        count_axes.yaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
        time_axes.set(ylabel="Recorded time (%)", ylim=(0, 100), xlim=(0, max(max_seconds, 1) / unit_seconds))
        if len(cohorts) > 1:
            count_axes.set_title(_format_cohort_name(cohort), loc="left")
    for axes in grid[-1]:
        axes.set_xlabel(f"Time ({unit})")
    return figure


def draw_cohort_comparison(cohorts: Sequence[Cohort], labels: Sequence[str]) -> Figure:
    """Draw each measure's mean and standard deviation over each cohort's recordings, and a dot for each recording."""
    cohort_colors = COHORT_COLORS[: len(cohorts)]
    legend = [
        Patch(facecolor=color, label=_format_cohort_name(cohort))
        for cohort, color in zip(cohorts, cohort_colors, strict=True)
    ]
    names = list(map(wrap_label, labels))
    figure = figure_style.create_figure(
        0.8 + len(labels) * max(get_row_inches(names), 0.14 * len(cohorts) + 0.08), legend
    )
    bar_height, panels = 0.8 / len(cohorts), figure.subplots(1, len(MEASURES), sharey=True)
    for axes, measure in zip(panels, MEASURES, strict=True):
        for cohort_index, (cohort, color) in enumerate(zip(cohorts, cohort_colors, strict=True)):
            positions = np.arange(len(labels)) - 0.4 + (cohort_index + 0.5) * bar_height
            samples = [cohort.list_values(label, measure) for label in labels]
            means, deviations = np.array([compute_mean_and_deviation(values) for values in samples], float).T
            axes.barh(positions, np.nan_to_num(means), 0.9 * bar_height, color=color, alpha=0.75, linewidth=0)
            axes.hlines(positions, means - deviations, means + deviations, color="black", linewidth=0.6)
            if len(cohort.recordings) <= MAX_DOTS:
                _draw_dots(axes, positions, samples, 0.25 * bar_height)
        axes.set(xlabel=measure.title, xlim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        _name_rows(axes, names)
    return figure


def draw_cohort_heatmap(cohorts: Sequence[Cohort], labels: Sequence[str]) -> Figure:
    """Draw each label's percentage of each cohort's time, for more cohorts than `draw_cohort_comparison` fits."""
    fractions = [[cohort.budget.get(label, LabelStatistics()).fraction for label in labels] for cohort in cohorts]
    row_names, column_names = list(map(_format_cohort_name, cohorts)), list(map(wrap_label, labels))
    return _draw_heatmap(100 * np.array(fractions), row_names, column_names, "Recorded time (%)")[0]


def _format_cohort_name(cohort: Cohort) -> str:
    return f"{shorten_text(cohort.name, 30)} (n = {len(cohort.recordings):,})"


def _name_rows(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")


def _draw_dots(axes: Axes, positions: np.ndarray, samples: Sequence[Sequence[float]], max_jitter: float) -> None:
    x = [value for values in samples for value in values]
    y = np.repeat(positions, [len(values) for values in samples])
    jitter = np.random.default_rng(0).uniform(-max_jitter, max_jitter, len(y))
    axes.plot(x, y + jitter, "o", markersize=1.8, markeredgewidth=0, color="black", alpha=0.6, clip_on=False)


def _draw_stacked_bins(axes: Axes, edges: np.ndarray, values: np.ndarray, colors: Sequence[str]) -> None:
    """`values` has the shape (len(colors), len(edges) - 1)."""
    for top, layer, color in zip(values.cumsum(0), values, colors, strict=True):
        axes.stairs(top, edges, baseline=top - layer, fill=True, color=color, linewidth=0)
    if len(edges) <= MAX_SEPARATED_BINS:
        axes.vlines(edges[1:-1], 0, 1, transform=axes.get_xaxis_transform(), color="white", linewidth=1)


def _draw_heatmap(
    values: np.ndarray, row_names: Sequence[str], column_names: Sequence[str], quantity: str
) -> tuple[Figure, Axes]:
    """Draw `values` of shape (len(row_names), len(column_names)) as coloured cells with their rounded numbers."""
    name_width = max(figure_style.get_text_width(line) for name in column_names for line in name.split("\n"))
    is_rotated = name_width * max(len(column_names), FULL_WIDTH_COLUMNS) > 66
    row_inches = max(get_row_inches(row_names), min(0.55, 3 / len(row_names)))
    figure = figure_style.create_figure(0.8 + len(row_names) * row_inches + is_rotated * 0.042 * name_width)
    # The empty axes keep the cells of a small matrix from stretching across the figure.
    width_ratios = [min(len(column_names), FULL_WIDTH_COLUMNS), 0.15, max(FULL_WIDTH_COLUMNS - len(column_names), 0.01)]
    axes, colorbar_axes, empty_axes = figure.subplots(1, 3, width_ratios=width_ratios)
    empty_axes.set_axis_off()
    max_value = max(values.max(), 1)
    mesh = axes.pcolormesh(values, cmap="Blues", vmin=0, vmax=max_value, edgecolors="white", linewidth=0.8)
    for (row, column), value in np.ndenumerate(values):
        if value:
            color, size = "white" if value > 0.55 * max_value else "black", 8 if len(column_names) <= 10 else 6
            position = column + 0.5, row + 0.5
            axes.text(*position, f"{value:.0f}", ha="center", va="center", color=color, size=size, in_layout=False)
    axes.set_xticks(np.arange(len(column_names)) + 0.5, column_names)
    if is_rotated:
        axes.tick_params(axis="x", labelrotation=40, labelrotation_mode="xtick")
    axes.set_yticks(np.arange(len(row_names)) + 0.5, row_names)
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    colorbar = figure.colorbar(mesh, colorbar_axes, label=quantity, ticks=MaxNLocator(5, integer=True))
    colorbar.outline.set_visible(False)
    return figure, axes
