"""Renders recognition results as HTML: the timeline, the action list and the procedure check."""

import base64
import io
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path

import numpy as np
from PIL import Image

from brdemo.actions.chapters import get_chapter_warning
from brdemo.actions.results import Action, Procedure, Recognition, Step
from brdemo.errors import VideoError
from brdemo.models.bridge_prompt.config import CONFIDENCE_THRESHOLD
from brdemo.regions import Region
from brdemo.services.actions_session import BatchResult
from brdemo.settings import DEFAULT_MODEL
from brdemo.sources import get_region
from brdemo.ui.markup import escape_text, format_count, format_time_range, render_file_link, render_hint, render_warning
from brdemo.utils import colors as palette
from brdemo.utils.tables import format_seconds
from brdemo.video.frames import ImageArray
from brdemo.video.preview import extract_thumbnails

MAX_THUMBNAILS = 150
MIN_NUMBERED_PERCENT = 4
PLOT_POINTS = 300
PLOT_TITLE = "Label scores"
# With more actions than this the score plot is illegible, so each label gets a lane instead.
MAX_PLOTTED_ACTIONS = 12
STATUS_SYMBOLS = {"done": "✓", "missed": "✗", "repeated": "↻", "out of order": "⇄", "unsure": "?"}
FORMAT_NAMES = {".json": "JSON", ".csv": "CSV", ".vtt": "WebVTT", ".txt": "chapters"}


def assign_label_colors(results: Iterable[Recognition]) -> dict[str, str]:
    """Assign a CSS colour to each label of `results`, in order of first occurrence."""
    return palette.assign_label_colors(action.label for result in results for action in result.actions)


def render_timeline(result: Recognition, colors: dict[str, str]) -> str:
    """Render the segment bar, above either a plot of label scores or one lane per label."""
    region = escape_text(result.region or "")
    bar = f'<div class="timeline all-actions" data-region="{region}">{_render_blocks(result, colors)}</div>'
    if result.count > MAX_PLOTTED_ACTIONS:
        return bar + _render_axis(result, "") + _render_lanes(result, colors)
    return bar + _render_score_plot(result, colors) + _render_axis(result, PLOT_TITLE)


def _render_axis(result: Recognition, title: str) -> str:
    axis_labels = f"<span>{format_seconds(0)}</span><span>{title}</span><span>{format_seconds(result.duration)}</span>"
    return f'<div class="timeline-axis">{axis_labels}</div>'


def _render_lanes(result: Recognition, colors: dict[str, str]) -> str:
    """Render one lane per label, the most frequent first."""
    lanes = ""
    for label, count in Counter(action.label for action in result.actions).most_common():
        blocks = _render_blocks(result, colors, label=label)
        lanes += f'<small>{escape_text(label)} ({count})</small><div class="timeline">{blocks}</div>'
    return f'<div class="lanes">{lanes}</div>'


def _render_blocks(result: Recognition, colors: dict[str, str], label: str | None = None) -> str:
    """Render the timeline blocks of all actions, or only those with `label`."""
    return "".join(
        _render_block(ordinal, action, result, colors[action.label])
        for ordinal, action in enumerate(result.actions, 1)
        if label is None or action.label == label
    )


def _render_block(ordinal: int, action: Action, result: Recognition, color: str) -> str:
    """Render one block. It is excluded from the tab order, because the action list has the same button."""
    is_wide = 100 * (action.end - action.start) >= MIN_NUMBERED_PERCENT * result.duration
    return (
        f'<button tabindex="-1" data-start="{action.start}" data-end="{action.end}" '
        f'class="{get_confidence_class(action)}" data-label="{escape_text(action.label)}" '
        f'title="{ordinal}. {escape_text(action.label)}" '
        f'style="{format_block_style(action, result, color)}">{ordinal if is_wide else ""}</button>'
    )


def _is_low_confidence(action: Action) -> bool:
    return action.confidence < CONFIDENCE_THRESHOLD


def get_confidence_class(action: Action) -> str:
    """Return the CSS class that hatches a doubtful action, or ""."""
    return "low-confidence" if _is_low_confidence(action) else ""


def _render_headline(result: Recognition) -> str:
    count = f'<p class="count"><b>{result.count}</b> action{"" if result.count == 1 else "s"}</p>'
    count += '<span class="count-range" title="The range of likely counts"></span>'  # explanation_panel.js fills it.
    notes = ["Actions, not repetitions: nine pull-ups are one action."]
    if low_confidence_count := sum(map(_is_low_confidence, result.actions)):
        notes.append(f"{low_confidence_count:,} marked as doubtful.")
    return f'<div class="headline">{count}{render_hint(" ".join(notes))}</div>'


def format_block_style(action: Action, result: Recognition, color: str) -> str:
    """Return the inline style that positions `action` on a timeline of `result`."""
    left, width = (100 * seconds / max(result.duration, 0.01) for seconds in (action.start, action.end - action.start))
    return f"left:{left:.3f}%;width:{width:.3f}%;background-color:{color}"


def _render_score_plot(result: Recognition, colors: dict[str, str]) -> str:
    """Render an SVG plot. gr.LinePlot cannot be aligned with the timeline, and keeps stale lines when labels change."""
    lines = ""
    for label, curve in result.curves.items():
        bins = np.array_split(curve, min(len(curve), PLOT_POINTS))
        points = " ".join(
            f"{(i + 0.5) / len(bins) * 100:.1f},{100 - 100 * scores.mean():.0f}" for i, scores in enumerate(bins)
        )
        lines += f'<polyline points="{points}" stroke="{colors[label]}"><title>{escape_text(label)}</title></polyline>'
    svg_attributes = 'class="plot" viewBox="0 -3 100 106" preserveAspectRatio="none" role="img"'
    return f'<svg {svg_attributes} aria-label="{PLOT_TITLE}">{lines}</svg>'


def render_action_list(result: Recognition, video: Path, colors: dict[str, str]) -> str:
    """Render a seek button for each action, with thumbnails from `video` for the first `MAX_THUMBNAILS`."""
    thumbnails = []
    with suppress(VideoError):
        thumbnails = extract_thumbnails(video, [(a.start, a.end) for a in result.actions[:MAX_THUMBNAILS]], 160)
    if region := get_region(video):
        thumbnails = [_crop_thumbnail(thumbnail, region) for thumbnail in thumbnails]
    rows = "".join(
        _render_action_row(ordinal, action, colors[action.label], thumbnail)
        for ordinal, (action, thumbnail) in enumerate(zip_longest(result.actions, thumbnails), 1)
    )
    return f'<div class="actions">{rows}</div>' if rows else render_hint("Nothing matched. Try other labels, or none.")


def _crop_thumbnail(thumbnail: ImageArray, region: Region) -> ImageArray:
    height, width, _ = thumbnail.shape
    top, left = int(region.y * height), int(region.x * width)
    return thumbnail[top : top + math.ceil(region.height * height), left : left + math.ceil(region.width * width)]


def render_result(
    result: Recognition, video: Path, batch: BatchResult, files: Sequence[Path], colors: dict[str, str]
) -> str:
    """Render the complete result of `video`, with download links for the exported `files`."""
    links = "".join(render_file_link(file, f"Save {FORMAT_NAMES[file.suffix]}") for file in files)
    chapter_warning = get_chapter_warning(result) if files else None
    return "".join(
        [
            _render_headline(result),
            _render_provenance(result, batch),
            *map(render_warning, result.warnings),
            render_procedure(result.procedure) if result.procedure else "",
            render_action_list(result, video, colors),
            f'<div class="links">{links}<button class="small-button correct">Correct and teach</button></div>',
            f'<p class="hint chapter-warning" hidden>{escape_text(chapter_warning)}</p>' if chapter_warning else "",
        ]
    )


def render_preview(result: Recognition, analyzed_seconds: float) -> str:
    """Render a partial result that covers the first `analyzed_seconds` of the video."""
    colors = assign_label_colors([result])
    blocks = _render_blocks(result, colors)
    numbered_actions = enumerate(result.actions[:MAX_THUMBNAILS], 1)
    rows = "".join(
        _render_action_row(ordinal, action, colors[action.label], None) for ordinal, action in numbered_actions
    )
    coverage = f"the first {format_seconds(analyzed_seconds)} of {format_seconds(result.duration)}"
    heading = render_hint(f"{format_count(result.count, 'action')} in {coverage}. This can still change.")
    return f'<div class="preview">{heading}<div class="timeline">{blocks}</div><div class="actions">{rows}</div></div>'


def _render_provenance(result: Recognition, batch: BatchResult) -> str:
    model = batch.model_info
    inputs = []
    if batch.request.form_input.labels.strip():
        inputs.append(f"the {format_count(len(model.table_labels), 'label')} given")
    if result.procedure:
        inputs.append(f"a procedure of {format_count(len(result.procedure.steps), 'step')}")
    inputs_text = " and ".join(inputs) or ("its own labels" if model.is_supervised else "its built-in labels")
    hint = ""
    if batch.request.is_example and not model.is_supervised and result.model != DEFAULT_MODEL:
        hint = f" The examples were chosen for the model {DEFAULT_MODEL}, and others can get them wrong."
    source = f"<b>{escape_text(result.video)}</b>"
    if result.joined_files:
        source += f" and {format_count(len(result.joined_files) - 1, 'more file')}"
    if result.region:
        source += f", in the region <b>{escape_text(result.region)}</b>"
    return (
        f'<p class="hint source">In {format_seconds(result.duration)} of {source}, '
        f"by the model <b>{escape_text(result.model)}</b> with {inputs_text}. "
        f"Ran on {escape_text(model.device_name)}.{hint}</p>"
    )


def _render_action_row(ordinal: int, action: Action, color: str, thumbnail: ImageArray | None) -> str:
    image = ""
    if thumbnail is not None:
        jpeg = io.BytesIO()
        Image.fromarray(thumbnail).save(jpeg, "JPEG")
        image = f'<img alt="" src="data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}">'
    alternatives = ", ".join(f"{r.label} {r.confidence:.0%}" for r in action.runners_up if r.confidence >= 0.05)
    detail = f"{format_time_range(action.start, action.end)} · {action.confidence:.0%} sure" + (
        f" · or {alternatives}" if alternatives else ""
    )
    badge = " <mark>doubtful</mark>" if _is_low_confidence(action) else ""
    return (
        f'<button class="found-action" data-start="{action.start}">'
        f'<span class="number" style="background:{color}">{ordinal}</span>'
        f"{image}<span><b>{escape_text(action.label)}</b>{badge}<small>{escape_text(detail)}</small></span></button>"
    )


def render_procedure(procedure: Procedure) -> str:
    """Render the verdict and the steps. For an unrelated video, omit the steps rather than list all as missed."""
    steps = "" if procedure.note else f"<ul>{''.join(map(_render_step, procedure.steps))}</ul>"
    summary = escape_text(procedure.format_summary())
    return f'<div class="procedure" data-outcome="{procedure.verdict}"><b>{summary}</b>{steps}</div>'


def _render_step(step: Step) -> str:
    moments = [_render_seek_button(start, end) for start, end in step.times]
    if step.likeliest and step.likeliest not in step.times:
        moments.append(_render_seek_button(*step.likeliest, "likeliest: "))
    note = f"<small>{escape_text(step.note)}</small>" if step.note else ""
    mark = "-" if step.is_excused else STATUS_SYMBOLS[step.status]
    status = f'<span class="step">{mark} {escape_text(step.label)}: <b>{step.format_status()}</b></span>'
    return f"<li>{status} {' '.join(moments)}{note}</li>"


def _render_seek_button(start: float, end: float, title: str = "") -> str:
    return f'<button class="moment" data-start="{start}">{title}{format_time_range(start, end)}</button>'
