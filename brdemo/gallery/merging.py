"""Merges the hits by speech and by file name into the visual ranking, without displacing a visual match."""

from collections.abc import Sequence
from dataclasses import replace

from brdemo.gallery.results import MATCH_THRESHOLD, Hit

# A spoken near miss follows the visual near misses down to this match probability, and precedes the rest.
PLAUSIBLE_SCORE = 0.1


def merge_spoken_hits(hits: Sequence[Hit], spoken_hits: Sequence[Hit]) -> list[Hit]:
    """Add spoken moments to the videos that match already, and insert the other videos after the last match."""
    spoken_matches = {hit.content_hash: hit for hit in spoken_hits if hit.is_match}
    merged = []
    for hit in hits:
        if hit.is_match and (spoken_hit := spoken_matches.pop(hit.content_hash, None)) and not hit.parts:
            hit = replace(hit, moments=sorted([*hit.moments, *spoken_hit.moments], key=lambda moment: moment.start))
        merged.append(hit)
    merged = _insert_hits(merged, list(spoken_matches.values()), MATCH_THRESHOLD)
    scores = {hit.content_hash: hit.score for hit in merged}
    near_misses = [hit for hit in spoken_hits if not hit.is_match and hit.score > scores.get(hit.content_hash, 0)]
    return _insert_hits(merged, near_misses, PLAUSIBLE_SCORE)


def merge_name_hits(hits: Sequence[Hit], name_hits: Sequence[Hit]) -> list[Hit]:
    """Put exact name matches first and partial ones after the last match. A video that matches keeps its moments."""
    matches = {hit.content_hash: hit for hit in hits if hit.is_match}
    exact_hits, partial_hits = list[Hit](), list[Hit]()
    for name_hit in name_hits:
        hit = name_hit
        if match := matches.get(name_hit.content_hash):
            # The name may be that of a duplicate.
            entry = {name: getattr(name_hit, name) for name in ("video", "id", "path", "display_name", "date")}
            hit = replace(match, **entry, score=max(match.score, name_hit.score), by_name=True)
        (exact_hits if name_hit.score == 1 else partial_hits).append(hit)
    exact_hashes = {hit.content_hash for hit in exact_hits}
    other_hits = [hit for hit in hits if hit.content_hash not in exact_hashes]
    return exact_hits + _insert_hits(other_hits, partial_hits, MATCH_THRESHOLD)


def _insert_hits(hits: Sequence[Hit], new_hits: Sequence[Hit], min_score: float) -> list[Hit]:
    """Insert `new_hits` after the last of `hits` that reaches `min_score`. One of an earlier video replaces its hit."""
    index = max((index for index, hit in enumerate(hits, 1) if hit.score >= min_score), default=0)
    merged = {hit.content_hash: hit for hit in [*hits[:index], *new_hits]}
    return [*merged.values(), *(hit for hit in hits[index:] if hit.content_hash not in merged)]
