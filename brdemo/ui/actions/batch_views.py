"""Renders the table of a batch as HTML: a row for each video or region, and the most uncertain moments."""

from collections.abc import Iterable
from pathlib import Path

from brdemo.actions.results import Recognition
from brdemo.actions.uncertainty import UncertainMoment, find_uncertain_moments
from brdemo.services.actions_session import ActionsSession, InputVideo, Outcome
from brdemo.ui.actions.views import assign_label_colors, format_block_style, get_confidence_class
from brdemo.ui.markup import escape_text, format_count, format_time_range, render_file_link
from brdemo.ui.server.jobs import redact_server_paths

NUM_UNCERTAIN_MOMENTS = 10


def render_batch_table(session: ActionsSession, table: Path | None = None) -> str:
    """Render a row for each video of a batch, or nothing for a single video. `table` is the summary CSV to link."""
    if not session.is_batch:
        return ""
    batch = session.job.result if session.job else None
    outcomes, results = (batch.outcomes, batch.get_recognitions()) if batch else ({}, {})
    colors = assign_label_colors(results.values())
    rows = "".join(
        _render_row(video, video == session.selected_video, _render_row_cells(outcomes.get(video), colors))
        for video in session.videos
    )
    noun = "region" if session.videos[0].region_name else "video"
    summary = f"{len(results):,} of {format_count(len(session.videos), noun)} read"
    if results:
        summary += f", {format_count(sum(result.count for result in results.values()), 'action')}"
    if failure_count := len(outcomes) - len(results):
        summary += f", {failure_count:,} failed"
    link = render_file_link(table, "Save the table") if table else ""
    moments = _render_uncertain_moments(results.values()) if results else ""
    return f'<div class="links"><b>{summary}</b>{link}</div><div class="video-rows">{rows}</div>{moments}'


def _render_row(video: InputVideo, is_selected: bool, cells: str) -> str:
    return (
        f'<button class="video-row" {_format_row_key(video.name, video.region_name)} '
        f'aria-current="{str(is_selected).lower()}">{_render_name(video.name, video.region_name)}{cells}</button>'
    )


def _format_row_key(name: str, region_name: str | None) -> str:
    return f'data-name="{escape_text(name)}" data-region="{escape_text(region_name or "")}"'


def _render_name(name: str, region_name: str | None) -> str:
    region = f" <b>{escape_text(region_name)}</b>" if region_name else ""
    return f'<span class="name">{escape_text(name)}{region}</span>'


def _render_uncertain_moments(results: Iterable[Recognition]) -> str:
    moments = "".join(map(_render_moment, find_uncertain_moments(results, NUM_UNCERTAIN_MOMENTS)))
    return f'<details class="uncertain"><summary>The moments that most need a label</summary>{moments}</details>'


def _render_moment(moment: UncertainMoment) -> str:
    return (
        f'<button {_format_row_key(moment.video, moment.region)} data-seconds="{moment.start}">'
        f"{_render_name(moment.video, moment.region)}, {format_time_range(moment.start, moment.end)}: "
        f"{escape_text(moment.format_prediction())}</button>"
    )


def _render_row_cells(outcome: Outcome | None, colors: dict[str, str]) -> str:
    if outcome is None:
        return '<span class="note">not read yet</span>'
    if not isinstance(outcome, Recognition):
        return f'<span class="note failed">{escape_text(redact_server_paths(str(outcome)))}</span>'
    blocks = "".join(
        f'<i class="{get_confidence_class(a)}" style="{format_block_style(a, outcome, colors[a.label])}"></i>'
        for a in outcome.actions
    )
    verdict = ""
    if outcome.procedure:
        verdict = outcome.procedure.verdict
    return (
        f'<span class="row-count">{format_count(outcome.count, "action")}</span><span class="timeline">{blocks}</span>'
        f'<span class="verdict" data-verdict="{verdict}">{verdict}</span>'
    )
