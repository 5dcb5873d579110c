"""Terms: the normalised words in which queries and transcripts are compared."""

import functools
import re
import unicodedata
from collections.abc import Iterable

from brdemo.speech.transcript import UNSPACED

# Apostrophes, the accents of alphabetic scripts, the vowel points of Hebrew and Arabic, and thousands separators.
IGNORED = re.compile("['\u2019\u02bc\u0300-\u036f\u0591-\u05bd\u064b-\u065f]|(?<=\\d),(?=\\d{3})")
TERM_PATTERN = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")
# Whisper writes a number in digits or in words, unpredictably.
NUMBER_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety"
)
DIGITS = dict(zip(NUMBER_WORDS.split(), map(str, [*range(20), *range(20, 100, 10)]), strict=True))
STOP_WORDS = frozenset(
    "a about am an and any are as at be been being but by can could did do does for from had has have he her here him "
    "his how i if im in into is it its just me my of on onto or our she should so some someone something than that "
    "thats the their them then there these they this those to us was we were what when where which while who will "
    "with would you your youre".split()
)


def to_terms(text: str) -> list[str]:
    """Return the words of `text` without letter case, accents and punctuation."""
    return [term for word in text.split() for term in _split_word(word)]


def get_content_terms(terms: Iterable[str]) -> list[str]:
    """Return the distinct `terms` that are not English function words."""
    return [term for term in dict.fromkeys(terms) if term not in STOP_WORDS]


@functools.lru_cache(maxsize=1 << 16)
def _split_word(word: str) -> tuple[str, ...]:
    folded = unicodedata.normalize("NFC", IGNORED.sub("", unicodedata.normalize("NFKD", word).casefold()))
    # `\w` would split Indic words at their vowel signs, which are marks.
    letters = "".join(character if unicodedata.category(character)[0] in "LMN" else " " for character in folded)
    return tuple(DIGITS.get(term, term) for term in TERM_PATTERN.findall(letters))
