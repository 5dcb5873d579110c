"""The text that `brdemo search` prints."""

from pathlib import Path
from typing import TYPE_CHECKING

from brdemo.cli.output import print_message
from brdemo.utils.tables import format_seconds

if TYPE_CHECKING:
    from brdemo.gallery.results import Hit, SearchResult
    from brdemo.retrieval.explanation import Explanation

INDENT = " " * 12
BARS = "▁▂▃▄▅▆▇█"


def print_search_result(result: "SearchResult", gallery_directory: Path) -> None:
    """Print the query, how it was read, its hits and then its near misses."""
    print(*filter(None, [result.query, result.interpretation]), sep="\n  ")
    for warning in result.warnings:
        print_message(f"Warning: {warning}")
    if not result.results:
        print(f"  No match in {gallery_directory}.")
    for rank, hit in enumerate(result.results, 1):
        _print_hit(f"{rank}.", hit)
    if result.near_misses:
        print("  Near misses, which only --all exports:")
    for hit in result.near_misses:
        _print_hit("?", hit)


def _print_hit(marker: str, hit: "Hit") -> None:
    separator = ", then " if hit.in_order else ", "
    times = separator.join(
        f"{format_seconds(moment.start)}-{format_seconds(moment.end)}" for moment in hit.displayed_moments
    )
    notes = hit.get_notes() if hit.is_match else ["not sure", *hit.get_notes()]
    details = "; ".join(filter(None, [hit.date, ", ".join(hit.concepts), *notes]))
    print(f"{marker:>5} {hit.score:.2f}  {times}  {hit.path}  {details}".rstrip())
    for moment in hit.displayed_moments:
        if moment.text:
            print(f"{INDENT}{format_seconds(moment.start)}  {moment.describe_text()}")
    if hit.explanation:
        print(*(INDENT + line for line in _format_explanation(hit.explanation)), sep="\n")


def _format_explanation(explanation: "Explanation") -> list[str]:
    """Return the lines of each step's best span, and the notes. `--json` has every span."""
    lines = []
    for span in reversed({span.query: span for span in reversed(explanation.spans)}.values()):
        lines.append(f"“{span.query}” in {format_seconds(span.start)}-{format_seconds(span.end)}")
        rows = {f"attention, {level.granularity} s": _format_bars(level.weights) for level in span.attention}
        rows["frame weights"] = _format_bars(span.frame_weights)
        for name, concepts in (("video concepts", span.video_concepts), ("query concepts", span.query_concepts)):
            rows[name] = ", ".join(f"{concept.word} {concept.probability:.2f}" for concept in concepts)
        rows["term"] = "ranking   match"
        rows |= {term.name: f"{term.ranking:+7.3f} {term.match:+7.3f}" for term in span.terms}
        rows["total"] = f"{span.ranking_score:+7.3f} {span.match_score:+7.3f}  matches from {span.match_threshold:.3f}"
        lines += [f"  {name:20}{text}" for name, text in rows.items()]
    return lines + explanation.notes


def _format_bars(weights: list[float]) -> str:
    return "".join(BARS[round((len(BARS) - 1) * weight / max(weights))] for weight in weights)
