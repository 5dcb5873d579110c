"""Timed words, and their grouping into the passages that are indexed. Times are in seconds."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

Source = Literal["subtitles", "transcript", "tags"]

# Thai, Lao, Myanmar, Khmer, kana and Han are written without spaces, so each of their characters counts as a word.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
WORD_PATTERN = re.compile(rf"(?:[{UNSPACED}][^\w\s{UNSPACED}]*|[^\s{UNSPACED}]+)\s*")
SENTENCE_END = re.compile(r"(?<!\bMr)(?<!\bMrs)(?<!\bMs)(?<!\bDr)[.!?…\u3002\uff01\uff1f\u061f\u0964]\W*$")
# A shorter sentence, such as "Yes.", joins the next one.
MIN_PASSAGE_WORDS = 3
# From `CLAUSE_WORDS` on, a comma or a short pause also ends a passage.
CLAUSE_WORDS, MAX_PASSAGE_WORDS = 20, 36
SHORT_PAUSE_SECONDS, PAUSE_SECONDS = 0.3, 1.0
# A phrase can continue into the next passages by this many words, unless a longer gap intervenes.
CONTEXT_WORDS, MAX_CONTEXT_GAP_SECONDS = 48, 5.0


@dataclass(frozen=True)
class Word:
    """A word with its punctuation and its trailing space."""

    text: str
    start: float
    end: float
    ends_passage: bool = False
    """Whether a passage ends here regardless of punctuation."""


@dataclass(frozen=True)
class Passage:
    """About one sentence: the unit that is embedded and searched."""

    words: Sequence[Word]
    context: Sequence[Word] = ()
    """The words that follow."""
    source: Source = "transcript"

    @property
    def start(self) -> float:
        return self.words[0].start

    @property
    def end(self) -> float:
        return self.words[-1].end

    @property
    def text(self) -> str:
        return join_words(self.words)


def split_words(text: str) -> list[str]:
    """Split `text` into words whose concatenation is `text`, except for leading whitespace."""
    return WORD_PATTERN.findall(text)


def join_words(words: Sequence[Word]) -> str:
    """Return the text of `words`."""
    return "".join(word.text for word in words).strip()


def build_passages(words: Sequence[Word], source: Source) -> list[Passage]:
    """Group `words`, which are in time order, into passages. Each word belongs to exactly one."""
    passages, start = [], 0
    for stop in find_passage_stops(words):
        following = range(stop, min(stop + CONTEXT_WORDS, len(words)))
        context = takewhile(lambda i: words[i].start - words[i - 1].end <= MAX_CONTEXT_GAP_SECONDS, following)
        passages.append(Passage(words[start:stop], [words[index] for index in context], source))
        start = stop
    return passages


def split_final_passages(words: Sequence[Word]) -> tuple[list[Passage], list[Word]]:
    """Return the passages of an unfinished transcript that later words cannot change, and the remaining words."""
    passages, word_count = [], 0
    for passage in build_passages(words, "transcript"):
        if word_count + len(passage.words) + len(passage.context) == len(words):
            break
        passages.append(passage)
        word_count += len(passage.words)
    return passages, list(words[word_count:])


def find_passage_stops(words: Sequence[Word]) -> Iterator[int]:
    """Yield the index after the last word of each passage."""
    start = 0
    for stop, word in enumerate(words, 1):
        word_count = stop - start
        pause = words[stop].start - word.end if stop < len(words) else PAUSE_SECONDS
        ends_clause = pause >= SHORT_PAUSE_SECONDS or word.text.rstrip().endswith((",", ";", "\uff0c", "\u3001"))
        if (
            word.ends_passage
            or pause >= PAUSE_SECONDS
            or (word_count >= MIN_PASSAGE_WORDS and SENTENCE_END.search(word.text[-16:]))
            or (word_count >= CLAUSE_WORDS and ends_clause)
            or word_count >= MAX_PASSAGE_WORDS
        ):
            yield (start := stop)
