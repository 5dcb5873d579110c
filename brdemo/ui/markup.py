"""HTML fragments and text formatting. All user-provided text must pass through `escape_text`."""

import html
from pathlib import Path
from urllib.parse import quote

from brdemo.utils.tables import format_seconds


def escape_text(value: str) -> str:
    """Escape `value` for HTML text and attributes."""
    # gr.HTML runs its value through Handlebars, so braces need escaping too.
    return html.escape(value).replace("{", "&#123;").replace("@", "&#64;")


def render_hint(message: str) -> str:
    """Return `message` as a paragraph of secondary text."""
    return f'<p class="hint">{escape_text(message)}</p>'


def render_error(message: str) -> str:
    """Return `message` as an error alert."""
    return f'<p class="problem" role="alert">{escape_text(message)}</p>'


def render_warning(message: str) -> str:
    """Return `message` as a highlighted paragraph."""
    return f'<p class="warning">{escape_text(message)}</p>'


def format_time_range(start: float, end: float) -> str:
    """Format a range in seconds, as in "0:04.0 to 0:08.0"."""
    return f"{format_seconds(start)} to {format_seconds(end)}"


def format_count(count: int, noun: str) -> str:
    """Format `count` with the regular singular or plural of `noun`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def get_file_url(path: Path) -> str:
    """Return the relative URL of `path`, which must be in a directory that Gradio serves."""
    return f"gradio_api/file={quote(path.as_posix())}"


def render_link(url: str, title: str) -> str:
    """Return a link that opens `url` in a new browser tab."""
    return f'<a href="{escape_text(url)}" target="_blank" rel="noopener">{escape_text(title)}</a>'


def render_file_link(path: Path, title: str) -> str:
    """Return a download link for `path`, styled as a button."""
    url, file_name = escape_text(get_file_url(path)), escape_text(path.name)
    return f'<a class="small-button" href="{url}" download="{file_name}">{escape_text(title)}</a>'
