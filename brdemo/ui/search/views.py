"""The status line of a search, and the JSON that `scripts/search_results.js` renders."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from brdemo.gallery.results import MAX_NEAR_MISSES, Hit, SearchResult
from brdemo.retrieval.explanation import Explanation
from brdemo.ui import markup
from brdemo.ui.search.form import SearchForm

PAPER_CREDIT = (
    '<p class="hint">Search is <a href="https://arxiv.org/abs/2201.09168" target="_blank" rel="noopener">RIVRL</a>: '
    "Reading-strategy Inspired Visual Representation Learning (Dong et al., TCSVT 2022), on a frozen backbone.</p>"
)
MAX_CAPTION_LENGTH = 90


def select_displayed_hits(result: SearchResult) -> list[Hit]:
    """Return the matches, followed by the highest-ranked hits that do not match."""
    non_matches = [hit for hit in [*result.results, *result.near_misses] if not hit.is_match]
    return [hit for hit in result.results if hit.is_match] + non_matches[:MAX_NEAR_MISSES]


def render_summary(result: SearchResult, form: SearchForm, is_text_query: bool) -> str:
    """Return the match counts, how the query was read, and the warnings as HTML."""
    matches, scope = [hit for hit in result.results if hit.is_match], form.describe_scope()
    videos = markup.format_count(len(matches), "video")
    if not result.query.strip():
        message = f"{videos} in {scope}, newest first."
    elif matches:
        moments = markup.format_count(sum(len(hit.moments) for hit in matches), "moment")
        order = "ranked by mean pooling" if form.mean_pooling and is_text_query else "best first"
        message = f"{moments} in {videos} for “{result.query}” in {scope}, {order}. {result.interpretation}"
    else:
        message = f"No match for “{result.query}” in {scope}. {result.interpretation}"
    if len(matches) == form.top_k:
        message += " There may be more: raise “Videos to show”, under More ways to search."
    return markup.render_hint(message.strip()) + "".join(map(markup.render_warning, result.warnings))


def get_captions(hits: Sequence[Hit]) -> list[str]:
    """Return each tile's title: the base name, or the unique display name where base names collide."""
    base_names = [Path(hit.video).name for hit in hits]
    counts = Counter(base_names)
    return [
        base_name if counts[base_name] == 1 and hit.display_name == hit.video else hit.display_name
        for hit, base_name in zip(hits, base_names, strict=True)
    ]


def serialize_explanation(explanation: Explanation) -> dict[str, Any]:
    """Return the public JSON of `explanation`, with each span's formatted time range in `times`."""
    spans = [asdict(span) | {"times": markup.format_time_range(span.start, span.end)} for span in explanation.spans]
    return {"spans": spans, "notes": explanation.notes}


def serialize_hit(hit: Hit, media_url: str, caption: str, is_listing: bool) -> dict[str, Any]:
    """Return the JSON of one result tile. `about` is the text under the player, and `first` the moment to play."""
    moments = hit.displayed_moments
    # An ordered query plays from its first step.
    first_index = next(
        (index for index, moment in enumerate(moments) if (moment.start, moment.source) == (hit.start, hit.source)), 0
    )
    times = markup.format_time_range(hit.start, hit.end)
    if len(moments) > 1 and not hit.parts:
        times += f", and {len(moments) - 1} more"
    notes = [note[0].upper() + note[1:] for note in hit.get_notes()]
    details = [
        f"{part.query}: {markup.format_time_range(part.start, part.end)}"
        for part in hit.parts
        if part.start is not None and part.end is not None
    ]
    if hit.concepts:
        details.append(f"Words of the query that it shows: {', '.join(hit.concepts)}")
    if not hit.is_match:
        details.insert(0, "Not sure: this is only one of the nearest videos.")
    summary = "" if is_listing else " · ".join([f"{hit.score:.2f}", *hit.concepts])
    spoken_moment = next((moment for moment in [hit.best_moment, *moments] if moment.text), None)
    is_seen = hit.is_match and not (is_listing or hit.by_name)
    words = (
        textwrap.shorten(spoken_moment.describe_text(), MAX_CAPTION_LENGTH, placeholder="…”") if spoken_moment else ""
    )
    return {
        "id": hit.id,
        "video": hit.display_name,
        "media": media_url,
        "duration": hit.duration,
        "isMatch": hit.is_match,
        "caption": list(filter(None, [caption, times, summary, words, hit.date, *notes])),
        "about": details + notes,
        "first": first_index,
        "steps": [asdict(part) for part in hit.parts],
        "moments": [
            {
                "id": hit.id,
                "start": moment.start,
                "end": moment.end,
                "score": moment.score,
                "source": moment.source,
                "text": moment.text,
                "evidence": moment.describe_text() or ("Seen" if is_seen else ""),
                "times": markup.format_time_range(moment.start, moment.end),
            }
            for moment in moments
        ],
    }
