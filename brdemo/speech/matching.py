"""Decides whether a passage matches a query, and which of its words do.

There are three kinds of evidence: the query's words in a row, up to transcription errors; all of its content words in
any order; and the similarity of sentence embeddings. Scores of 0.5 or more are matches.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from rapidfuzz import fuzz

from brdemo.speech.query import SpeechQuery
from brdemo.speech.terms import get_content_terms, to_terms
from brdemo.speech.transcript import Passage, find_passage_stops, join_words
from brdemo.utils.lemmas import get_lemmas

QUOTED_SCORE = 0.99
# A paraphrase never outranks a long verbatim match.
MAX_PARAPHRASE_SCORE = 0.9
# A query of at least this many characters also matches with transcription errors, down to this similarity in percent.
MIN_FUZZY_LENGTH, MIN_FUZZY_RATIO = 20, 80
# Logistic regression on `compute_paraphrase_features`, from `python -m benchmarks.speech calibrate`.
PARAPHRASE_WEIGHTS = (47.01, -4.11, -0.64)
PARAPHRASE_BIAS = -28.27
# The range of gallery sizes that the regression is applied to. It was fitted on 30 to 1,500 passages.
MIN_PASSAGES, MAX_PASSAGES = 30, 10_000
# A moment starts with its sentence if that is at most `MAX_LEAD_SECONDS` before the first matching word.
MAX_LEAD_SECONDS, LEAD_SECONDS = 1.5, 0.5


@dataclass(frozen=True)
class PassageMatch:
    """The part of a passage that matches a query."""

    start: float
    end: float
    score: float
    text: str
    is_verbatim: bool
    """Whether the query's words, or each of its quoted phrases, occur in a row."""


class _TermSequence:
    """The terms of a passage and its context, with the index of each one's word."""

    def __init__(self, passage: Passage) -> None:
        self.passage, self.words = passage, [*passage.words, *passage.context]
        indexed_terms = [(index, term) for index, word in enumerate(self.words) for term in to_terms(word.text)]
        self.word_indices, self.terms = [index for index, _ in indexed_terms], [term for _, term in indexed_terms]
        self.text = f" {' '.join(self.terms)} "
        self.passage_terms = [term for index, term in indexed_terms if index < len(passage.words)]

    def find_phrase(self, phrase: Sequence[str]) -> range | None:
        """Return the word indices of the first exact occurrence of `phrase`."""
        offset = self.text.find(joined := f" {' '.join(phrase)} ")
        return self.get_word_range(offset + 1, offset + len(joined) - 1) if offset >= 0 else None

    def get_word_range(self, start: int, stop: int) -> range:
        """Return the indices of the words that `text[start:stop]` overlaps."""
        first, last = (self.text.count(" ", 1, offset) for offset in (start + 1, stop - 1))
        return range(self.word_indices[min(first, last)], self.word_indices[last] + 1)

    def create_match(self, word_range: range, score: float, is_verbatim: bool) -> PassageMatch | None:
        """Extend `word_range` to the end of its sentence. Return None if it starts in the next passage."""
        if word_range.start >= len(self.passage.words):
            return None
        stop = next(stop for stop in find_passage_stops(self.words) if stop >= word_range.stop)
        first_word_start = self.words[word_range.start].start
        is_near_start = first_word_start - self.passage.start <= MAX_LEAD_SECONDS
        start = self.passage.start if is_near_start else first_word_start - LEAD_SECONDS
        end = max(word.end for word in self.words[:stop])
        return PassageMatch(start, end, score, join_words(self.words[:stop]), is_verbatim)


def match_passage(query: SpeechQuery, passage: Passage, similarity: float, passage_count: int) -> PassageMatch | None:
    """Return how `passage`, one of `passage_count`, matches `query`, or None if it lacks a quoted phrase.

    `similarity` is the cosine of their embeddings.
    """
    sequence = _TermSequence(passage)
    if not sequence.terms:
        return None
    if query.phrases:
        return _match_phrases(query, sequence)
    features = compute_paraphrase_features(
        similarity, min(len(query.terms), len(sequence.passage_terms)), passage_count
    )
    logit = PARAPHRASE_BIAS + math.sumprod(PARAPHRASE_WEIGHTS, features)
    probability = 1 / (1 + math.exp(-logit))
    if probability > 0.5:
        probability = 0.5 + (probability - 0.5) * (2 * MAX_PARAPHRASE_SCORE - 1)
    paraphrase = PassageMatch(passage.start, passage.end, probability, passage.text, False)
    if word_match := _match_words(query, sequence):
        return replace(word_match, score=max(word_match.score, probability))
    return paraphrase


def compute_paraphrase_features(similarity: float, min_term_count: int, passage_count: int) -> tuple[float, ...]:
    """Return `similarity`, the brevity of the shorter text, and the logarithm of the gallery's `passage_count`.

    The embeddings of very short texts are close whatever they mean, and a larger gallery has a closer one by chance.
    """
    return (
        similarity,
        1 / math.sqrt(max(min_term_count, 1)),
        math.log(min(max(passage_count, MIN_PASSAGES), MAX_PASSAGES)),
    )


def _match_phrases(query: SpeechQuery, sequence: _TermSequence) -> PassageMatch | None:
    """Require every quoted phrase. The words outside the quotes only rank the matches."""
    ranges = [word_range for phrase in query.phrases if (word_range := sequence.find_phrase(phrase))]
    if len(ranges) < len(query.phrases):
        return None
    coverage = fmean(_find_term(term, sequence.terms) is not None for term in query.terms)
    extent = range(min(word_range.start for word_range in ranges), max(word_range.stop for word_range in ranges))
    return sequence.create_match(extent, QUOTED_SCORE * (0.8 + 0.2 * coverage), True)


def _match_words(query: SpeechQuery, sequence: _TermSequence) -> PassageMatch | None:
    """Match the query's words in a row, or else its content words in any order. Longer queries score higher."""
    content_terms, text = get_content_terms(query.terms), " ".join(query.terms)
    # One or two function words occur in nearly every video.
    specificity = 1 - 0.6 ** (len(content_terms) + len(query.terms) // 3)
    if not specificity:
        return None
    if (word_range := sequence.find_phrase(query.terms)) and (
        match := sequence.create_match(word_range, 0.5 + 0.48 * specificity, True)
    ):
        return match
    if len(text) >= MIN_FUZZY_LENGTH and len(sequence.text) >= len(text) * MIN_FUZZY_RATIO / 100:
        alignment = fuzz.partial_ratio_alignment(text, sequence.text.strip(), score_cutoff=MIN_FUZZY_RATIO)
        if alignment and _has_most_terms(content_terms, sequence.terms):
            word_range = sequence.get_word_range(alignment.dest_start + 1, alignment.dest_end + 1)
            closeness = (alignment.score - MIN_FUZZY_RATIO) / (100 - MIN_FUZZY_RATIO)
            if match := sequence.create_match(word_range, 0.5 + specificity * (0.25 + 0.2 * closeness), False):
                return match
    positions = [_find_term(term, sequence.passage_terms) for term in content_terms]
    if positions and None not in positions:
        first = sequence.word_indices[min(position or 0 for position in positions)]
        return sequence.create_match(range(first, first + 1), 0.5 + 0.3 * specificity, False)
    return None


def _has_most_terms(terms: Sequence[str], candidates: Sequence[str]) -> bool:
    """Reject "a man is riding a horse" for "a man is riding a bike", whose letters are mostly the same."""
    return 4 * sum(not any(fuzz.ratio(term, other) >= 70 for other in candidates) for term in terms) <= len(terms)


def _find_term(term: str, terms: Sequence[str]) -> int | None:
    """Return the index of the first of `terms` that is a form of `term`."""
    return next((index for index, other in enumerate(terms) if _is_same_word(term, other)), None)


def _is_same_word(term: str, other: str) -> bool:
    # The prefix test avoids most lookups in the lexicon.
    return term == other or (term[:2] == other[:2] and not get_lemmas(term).isdisjoint(get_lemmas(other)))
