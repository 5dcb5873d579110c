"""Warn when a text tower that was trained on English alone is given another language."""

import functools
import re
from collections.abc import Iterable

from spellchecker import SpellChecker

from brdemo.checkpoints.serialization import BackboneId

WORD_PATTERN = re.compile(r"[^\W\d_]+")
# Any letter beyond Unicode's Latin blocks.
NON_LATIN_PATTERN = re.compile(r"[^\u0000-\u024f\u1e00-\u1eff]")
MAX_QUOTED_TEXTS = 3


def get_language_warnings(backbone: BackboneId, texts: Iterable[str]) -> list[str]:
    """Return one warning if `backbone` is English-only and any of `texts` is not English, else an empty list."""
    if not backbone.repo_id.endswith(".openai"):
        return []
    non_english = [text for text in dict.fromkeys(texts) if not is_english(text)]
    if not non_english:
        return []
    quoted = ", ".join(f"'{text}'" for text in non_english[:MAX_QUOTED_TEXTS])
    if len(non_english) > MAX_QUOTED_TEXTS:
        quoted += f" and {len(non_english) - MAX_QUOTED_TEXTS} more"
    return [
        f"This model supports only English, and did not recognise {quoted} as English, so the result may be wrong. "
        "Write in English, or use the model 'accurate'."
    ]


def is_english(text: str) -> bool:
    """Look the words up in a dictionary, because n-gram language detection is unreliable on two or three words."""
    words = WORD_PATTERN.findall(text.lower())
    unknown_words = [word for word in words if word not in _load_dictionary()]
    if any(map(NON_LATIN_PATTERN.search, unknown_words)):
        return False
    # At exactly half, an accent decides: "playing pickleball" is English, and "vélo rouge" is not.
    if 2 * len(unknown_words) == len(words):
        return all(word.isascii() for word in unknown_words)
    return 2 * len(unknown_words) < len(words)


@functools.cache
def _load_dictionary() -> SpellChecker:
    return SpellChecker(language="en")
