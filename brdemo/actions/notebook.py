"""The display of a `Recognition` in a notebook: self-contained HTML with a timeline and a table."""

from collections.abc import Sequence
from html import escape

from brdemo.actions.results import Action, Recognition
from brdemo.utils.colors import assign_label_colors
from brdemo.utils.tables import format_seconds

MAX_TABLE_ROWS = 30


def render_recognition(result: Recognition) -> str:
    """Return HTML with inline styles and no scripts, which notebooks keep when they sanitise output."""
    colors = assign_label_colors(action.label for action in result.actions)
    heading = f"<b>{escape(result.display_name)}</b>: {result.format_count()} in {format_seconds(result.duration)}"
    notes = [*result.warnings, *([result.procedure.format_summary()] if result.procedure else [])]
    if result.count > MAX_TABLE_ROWS:
        notes.append(f"The table has the first {MAX_TABLE_ROWS} actions. to_dataframe() returns all.")
    paragraphs = "".join(f"<p>{escape(note)}</p>" for note in notes)
    table = _render_table(result.actions[:MAX_TABLE_ROWS], colors) if result.actions else ""
    return f"<div><p>{heading}</p>{_render_timeline(result, colors)}{paragraphs}{table}</div>"


def _render_timeline(result: Recognition, colors: dict[str, str]) -> str:
    scale = 100 / max(result.duration, 0.01)
    blocks = "".join(
        f'<rect x="{scale * action.start:.3f}%" width="{scale * (action.end - action.start):.3f}%" height="28" '
        f'fill="{colors[action.label]}"><title>{escape(action.label)}</title></rect>'
        for action in result.actions
    )
    axis = "".join(
        f'<text x="{100 * fraction:g}%" y="44" text-anchor="{anchor}" font-size="12" fill="currentColor">'
        f"{format_seconds(fraction * result.duration)}</text>"
        for fraction, anchor in ((0, "start"), (0.5, "middle"), (1, "end"))
    )
    background = '<rect width="100%" height="28" fill="gray" opacity="0.2"></rect>'
    return f'<svg width="100%" height="48" role="img" aria-label="Timeline">{background}{blocks}{axis}</svg>'


def _render_table(actions: Sequence[Action], colors: dict[str, str]) -> str:
    rows = "".join(
        f'<tr><td style="text-align:left"><span style="color:{colors[action.label]}">■</span> {escape(action.label)}'
        f"</td><td>{format_seconds(action.start)}</td><td>{format_seconds(action.end)}</td>"
        f"<td>{action.confidence:.0%}</td></tr>"
        for action in actions
    )
    return f"<table><tr><th>label</th><th>start</th><th>end</th><th>confidence</th></tr>{rows}</table>"
