"""Search in what is said: retrieve candidate passages by their words and their embeddings, then score each one."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

import numpy as np

from brdemo.errors import ModelError
from brdemo.gallery.results import MATCH_THRESHOLD
from brdemo.gallery.storage.store import GalleryStore
from brdemo.gallery.storage.transcript_table import StoredPassage, TranscriptTable
from brdemo.speech.matching import match_passage
from brdemo.speech.query import SpeechQuery, parse_speech_query
from brdemo.speech.sentence_encoder import get_sentence_encoder
from brdemo.speech.terms import get_content_terms
from brdemo.speech.transcript import CONTEXT_WORDS, Source

# Each kind of retrieval gets this many passages, and two more for each requested video.
MIN_CANDIDATES = 20
# A quoted phrase is searched by its stems, so more of its candidates fail. They cost no embedding.
PHRASE_CANDIDATES = 80
MIN_NEAR_MISS_SCORE = 0.05
NO_TRANSCRIPTS_WARNING = (
    "Quoted words are looked for in what is said, but this gallery has no subtitles or transcripts. "
    "Indexing adds them, if its videos have any."
)
LONG_PHRASE_WARNING = f"A quoted phrase of more than {CONTEXT_WORDS} words may not be found. Quote a part of it."


@dataclass(frozen=True)
class SpeechMatch:
    """A time range in which the query is said. A `score` below `MATCH_THRESHOLD` marks a near miss."""

    content_hash: str
    start: float
    end: float
    score: float
    text: str
    source: Source
    is_verbatim: bool
    """Whether the query's words, or each of its quoted phrases, occur in a row."""


@dataclass(frozen=True)
class SpeechResult:
    """The matches of a query, best first. Those of one video do not overlap, except for its tags."""

    matches: list[SpeechMatch] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def search_speech(store: GalleryStore, text: str, limit: int, include: Collection[str] | None = None) -> SpeechResult:
    """Return the matches and near misses for `text` in the `limit` best videos, or those of them in `include`.

    Models are loaded only if the gallery has passages and `text` has no quoted phrase.
    """
    query = parse_speech_query(text)
    if not (passage_count := store.transcripts.count_passages()) or not query.terms:
        return SpeechResult(warnings=[NO_TRANSCRIPTS_WARNING] if query.phrases else [])
    embedding, warnings = None, []
    if any(len(phrase) > CONTEXT_WORDS for phrase in query.phrases):
        warnings.append(LONG_PHRASE_WARNING)
    try:
        if not query.phrases and store.transcripts.has_embeddings():
            embedding = get_sentence_encoder().encode_texts([query.text])[0]
    except ModelError as error:
        warnings.append(f"Speech was searched by its words only, not by meaning. {error}")
    matches: list[SpeechMatch] = []
    seen: set[str] = set()
    while len(seen) < limit:
        candidate_count = (PHRASE_CANDIDATES if query.phrases else MIN_CANDIDATES) + 2 * limit
        rankings = _retrieve_candidates(store.transcripts, query, embedding, candidate_count, include, seen)
        scored = _score_candidates(query, embedding, rankings, passage_count)
        matches += _remove_overlaps(filter(None, scored.values()))
        seen = {match.content_hash for match in matches if match.score >= MATCH_THRESHOLD}
        # A few long videos can fill a ranking with matches. Retrieval then repeats without them.
        is_truncated = any(
            len(ranking) == candidate_count and any(_is_match(scored[_get_key(row)]) for row in ranking[-5:])
            for ranking in rankings
        )
        if not is_truncated:
            break
    matches = _remove_overlaps(matches)
    best_hashes = set(list(dict.fromkeys(match.content_hash for match in matches))[:limit])
    return SpeechResult([match for match in matches if match.content_hash in best_hashes], warnings)


def _retrieve_candidates(
    table: TranscriptTable,
    query: SpeechQuery,
    embedding: np.ndarray | None,
    limit: int,
    include: Collection[str] | None,
    exclude: Collection[str],
) -> list[list[StoredPassage]]:
    """Return the ranking of each kind of retrieval."""
    if query.phrases:
        return [table.search_phrase(phrase, limit, include, exclude) for phrase in query.phrases]
    rankings = [table.search_phrase(query.terms, limit, include, exclude)]
    if len(query.terms) > 1 and (content_terms := get_content_terms(query.terms)):
        rankings.append(table.search_terms(content_terms, limit, include, exclude))
    if embedding is not None:
        rankings.append(table.search_embedding(embedding, limit, include, exclude))
    return rankings


def _score_candidates(
    query: SpeechQuery, embedding: np.ndarray | None, rankings: Iterable[list[StoredPassage]], passage_count: int
) -> dict[tuple[str, float, str], SpeechMatch | None]:
    """Return the match or near miss of each distinct candidate, or None."""
    scored: dict[tuple[str, float, str], SpeechMatch | None] = {}
    for key, row in {_get_key(row): row for ranking in rankings for row in ranking}.items():
        similarity = 0.0 if embedding is None else float(row.embedding @ embedding)
        match = match_passage(query, row.passage, similarity, passage_count)
        scored[key] = None
        if match and match.score >= MIN_NEAR_MISS_SCORE:
            start, end, score = round(match.start, 3), round(match.end, 3), round(match.score, 4)
            scored[key] = SpeechMatch(
                row.content_hash, start, end, score, match.text, row.passage.source, match.is_verbatim
            )
    return scored


def _get_key(row: StoredPassage) -> tuple[str, float, str]:
    return row.content_hash, row.passage.start, row.passage.text


def _is_match(match: SpeechMatch | None) -> bool:
    return match is not None and match.score >= MATCH_THRESHOLD


def _remove_overlaps(matches: Iterable[SpeechMatch]) -> list[SpeechMatch]:
    """Return `matches`, best first, without those that are mostly within a better one, as in another language."""
    selected: list[SpeechMatch] = []
    selected_by_video: dict[tuple[str, bool], list[SpeechMatch]] = defaultdict(list)
    for match in sorted(matches, key=lambda match: (-match.score, match.content_hash, match.start)):
        better = selected_by_video[match.content_hash, match.source == "tags"]
        if all(
            2 * (min(match.end, other.end) - max(match.start, other.start)) < match.end - match.start
            for other in better
        ):
            better.append(match)
            selected.append(match)
    return selected
