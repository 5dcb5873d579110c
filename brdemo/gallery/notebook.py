"""The display of a `SearchResult` in a notebook: self-contained HTML with a thumbnail for each hit."""

import base64
import io
from collections.abc import Sequence
from html import escape

from PIL import Image

from brdemo.errors import VideoError
from brdemo.gallery.results import Hit, SearchResult
from brdemo.utils.tables import format_seconds
from brdemo.video.preview import extract_thumbnails

MAX_TILES = 24


def render_search_result(result: SearchResult) -> str:
    """Return HTML with inline styles and no scripts, which notebooks keep when they sanitise output."""
    hits = [*result.results, *result.near_misses]
    notes = [result.interpretation, *result.warnings]
    if not any(hit.is_match for hit in hits):
        notes.append("No match.")
    if len(hits) > MAX_TILES:
        notes.append(f"These are the first {MAX_TILES} videos. to_dataframe() returns all.")
    tiles = "".join(map(_render_tile, hits[:MAX_TILES]))
    return (
        f"<div><p><b>{escape(result.query)}</b></p>{_render_lines(notes)}"
        f'<div style="display:flex;flex-wrap:wrap;gap:12px">{tiles}</div></div>'
    )


def _render_tile(hit: Hit) -> str:
    times = f"{format_seconds(hit.start)} to {format_seconds(hit.end)}, {hit.score:.2f}"
    lines = [times, "" if hit.is_match else "near miss", hit.date or "", hit.best_moment.describe_text()]
    return (
        f'<div style="width:200px;overflow-wrap:anywhere">{_render_thumbnail(hit)}'
        f"<div><b>{escape(hit.display_name)}</b></div>{_render_lines([*lines, *hit.get_notes()])}</div>"
    )


def _render_thumbnail(hit: Hit) -> str:
    try:
        (image,) = extract_thumbnails(hit.path, [(hit.start, hit.end)])
    except VideoError as error:
        return _render_lines([str(error)])
    Image.fromarray(image).save(jpeg := io.BytesIO(), "JPEG")
    style = f"width:100%;height:112px;object-fit:cover;opacity:{1 if hit.is_match else 0.6}"
    return f'<img alt="" style="{style}" src="data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}">'


def _render_lines(lines: Sequence[str]) -> str:
    return "".join(f"<div>{escape(line)}</div>" for line in lines if line)
