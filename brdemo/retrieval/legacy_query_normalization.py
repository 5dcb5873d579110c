"""Caption normalisation of heads with `wording_version` 1. Its output must not change, including its errors.

A head stores only the embeddings of its normalised captions, so they cannot be migrated to the current version.
"""

import re

from brdemo.retrieval.query_normalization import SUBJECT

SHORT_SYLLABLE = re.compile(r"[^aeiou]*[aeiou][^aeiouwxy]")


def get_legacy_wording(text: str) -> str:
    """Return `text` without its subject, and with a third-person verb converted to a present participle."""
    phrase = text.casefold().strip(" .!")
    if not (subject := SUBJECT.match(phrase)):
        return phrase
    verb, *rest = re.sub(r"^is\s+(?=\w)", "", phrase[subject.end() :]).split()
    return " ".join([_to_present_participle(verb) if verb.endswith("s") else verb, *rest])


def _to_present_participle(verb: str) -> str:
    """Convert a third-person singular `verb` by suffix rules."""
    if verb.endswith("ies"):
        return verb[:-3] + "ying"
    if verb.endswith("es") and not verb.endswith("ees"):
        return verb[:-2] + "ing"
    stem = verb[:-1]
    return stem + (stem[-1] if SHORT_SYLLABLE.fullmatch(stem) else "") + "ing"
