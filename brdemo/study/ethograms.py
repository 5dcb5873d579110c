"""Ethograms: the actions of recordings as bars along a time axis."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path

from brdemo.study import figure_style
from brdemo.study.figure_style import DOUBTFUL_HATCH, NO_ACTION_COLOR
from brdemo.study.fonts import shorten_text
from brdemo.study.palette import OTHER_COLOR
from brdemo.study.statistics import find_doubtful_gaps, is_doubtful
from brdemo.study.study import Recording

MAX_NAMED_ROWS = 50
MAX_NAME_LENGTH, MAX_COHORT_NAME_LENGTH = 36, 18
OVERVIEW_INCHES, AXIS_INCHES = 6, 0.6
GAP_HATCH_COLOR = "#9a9a9a"

Bar = tuple[int, float, float]
"""The row index, and the start and end in seconds."""


class _BarLayers:
    """The bars of an ethogram, by appearance. Each appearance is one path, which keeps large figures fast."""

    def __init__(self, colors: Mapping[str, str]) -> None:
        self.colors = colors
        self.recorded: list[Bar] = []
        self.by_color: dict[str, list[Bar]] = defaultdict(list)
        self.doubtful_actions: list[Bar] = []
        self.doubtful_gaps: list[Bar] = []

    def add_recording(self, recording: Recording, default_row: int, label_rows: Mapping[str, int]) -> None:
        """Add each action in the row of its label, and everything else in `default_row`."""
        for action in recording.result.actions:
            bar = label_rows.get(action.label, default_row), action.start, action.end
            self.by_color[self.colors.get(action.label, OTHER_COLOR)].append(bar)
            if is_doubtful(action):
                self.doubtful_actions.append(bar)
        self.doubtful_gaps += [(default_row, start, end) for start, end in find_doubtful_gaps(recording.result)]

    def create_legend(self) -> list[Patch]:
        """Return an entry for each appearance that has a bar."""
        drawn_colors = {label: color for label, color in self.colors.items() if color in self.by_color}
        patches = figure_style.create_label_patches(drawn_colors, OTHER_COLOR in self.by_color)
        if self.recorded:
            patches.append(Patch(facecolor=NO_ACTION_COLOR, label="No action"))
        if self.doubtful_actions or self.doubtful_gaps:
            patches.append(figure_style.create_doubtful_patch())
        return patches

    def draw_bars(self, axes: Axes, row_count: int, max_seconds: float, is_dense: bool = False) -> None:
        """Draw the bars, and set up both axes. Dense rows touch, and are rasterised."""
        unit, unit_seconds = figure_style.select_time_unit(max_seconds)
        half_height = 0.5 if is_dense else 0.38

        def draw_layer(bars: Sequence[Bar], **appearance: Any) -> None:
            if bars:
                rows, starts, ends = np.array(bars).T
                x = np.stack([starts, ends, ends, starts], 1) / unit_seconds
                y = rows[:, None] + np.array([-1, -1, 1, 1]) * half_height
                path = Path.make_compound_path_from_polys(np.stack([x, y], 2))
                # Unlike `add_patch`, `add_artist` does not iterate over the path to update the axis limits.
                axes.add_artist(PathPatch(path, linewidth=0, snap=False, rasterized=is_dense, **appearance))

        draw_layer(self.recorded, facecolor=NO_ACTION_COLOR)
        draw_layer(self.doubtful_gaps, facecolor="none", hatch=DOUBTFUL_HATCH, hatchcolor=GAP_HATCH_COLOR)
        for color, bars in self.by_color.items():
            draw_layer(bars, facecolor=color)
        draw_layer(self.doubtful_actions, facecolor="none", hatch=DOUBTFUL_HATCH, hatchcolor="white")
        axes.set(xlim=(0, max(max_seconds, 1) / unit_seconds), ylim=(row_count - 0.4, -0.6), xlabel=f"Time ({unit})")
        axes.spines["left"].set_visible(False)
        axes.tick_params(axis="y", length=0)


def draw_recording_ethogram(recording: Recording, colors: Mapping[str, str]) -> Figure:
    """Draw one recording with a row for each label. Other labels and doubtful gaps share a last row."""
    labels = [label for label in colors if label in recording.budget]
    layers = _BarLayers(colors)
    layers.add_recording(recording, len(labels), {label: row for row, label in enumerate(labels)})
    row_names = list(map(figure_style.wrap_label, labels))
    if OTHER_COLOR in layers.by_color:
        row_names.append("Other labels, or none")
    elif layers.doubtful_gaps or not labels:
        row_names.append("No action")
    height_inches = AXIS_INCHES + len(row_names) * figure_style.get_row_inches(row_names)
    figure = figure_style.create_figure(height_inches + 0.1, layers.create_legend())
    axes = figure.subplots()
    layers.draw_bars(axes, len(row_names), recording.result.duration)
    axes.set_yticks(range(len(row_names)), row_names)
    axes.grid(axis="x")
    return figure


def draw_study_ethogram(rows: Sequence[tuple[str, Recording]], colors: Mapping[str, str]) -> Figure:
    """Draw a row for each `(cohort name, recording)`. Beyond `MAX_NAMED_ROWS`, the rows are numbered, not named."""
    layers, is_dense = _BarLayers(colors), len(rows) > MAX_NAMED_ROWS
    for row, (_, recording) in enumerate(rows):
        layers.recorded.append((row, 0, recording.result.duration))
        layers.add_recording(recording, row, {})
    row_inches = 0.26 if len(rows) <= 12 else 0.16
    height_inches = OVERVIEW_INCHES if is_dense else AXIS_INCHES + len(rows) * row_inches
    figure = figure_style.create_figure(height_inches, layers.create_legend())
    axes = figure.subplots()
    layers.draw_bars(axes, len(rows), max(recording.result.duration for _, recording in rows), is_dense)
    if is_dense:
        numbers = [1, *(int(tick) for tick in axes.get_yticks() if 1 < tick <= len(rows))]
        axes.set_yticks([number - 1 for number in numbers], [f"{number:,}" for number in numbers])
        axes.set_ylabel("Recording")
    else:
        names = [shorten_text(" \u00b7 ".join(filter(None, recording.track)), MAX_NAME_LENGTH) for _, recording in rows]
        axes.set_yticks([])
        for row, name in enumerate(names):  # Tick labels take three times as long.
            axes.text(-0.01, row, name, transform=axes.get_yaxis_transform(), ha="right", va="center_baseline")
    _mark_cohorts(axes, [name for name, _ in rows])
    return figure


def _mark_cohorts(axes: Axes, row_cohorts: Sequence[str]) -> None:
    """Separate the cohorts with lines, and name them at the right. One that is too thin for its name is skipped."""
    first_row = 0
    for name, rows in groupby(row_cohorts):
        row_count = len(list(rows))
        if name and row_count * MAX_NAMED_ROWS >= len(row_cohorts):
            if first_row:
                axes.axhline(first_row - 0.5, color="black", linewidth=0.6)
            position = 1.01, first_row + (row_count - 1) / 2
            text = shorten_text(name, MAX_COHORT_NAME_LENGTH)
            axes.text(*position, text, transform=axes.get_yaxis_transform(), verticalalignment="center")
        first_row += row_count
