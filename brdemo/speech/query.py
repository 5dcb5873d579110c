"""Parses a query for spoken words."""

import re
from dataclasses import dataclass

from brdemo.speech.terms import to_terms

QUOTES = '"\u201c\u201d\u201e\u00ab\u00bb\u300c\u300d'
QUOTED_PHRASE = re.compile(f"[{QUOTES}]([^{QUOTES}]*)[{QUOTES}]")
# "where she says that" and "someone talks about" describe the search, and are not among the spoken words.
REPORTING_CLAUSE = re.compile(
    r"(?:(?:the (?:part|moment) )?(?:where|when) )?(?:someone|somebody|he|she|they|the speaker) "
    r"(?:(?:says?|said|saying|mentions?|mentioned|explains?)(?: that)?|(?:talks?|talked|talking|speaks?) about) (?=\S)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class SpeechQuery:
    """A query's text and terms, without its quotation marks and reporting clause."""

    text: str
    terms: list[str]
    phrases: list[list[str]]
    """The terms of each quoted phrase, which must occur exactly."""


def parse_speech_query(text: str) -> SpeechQuery:
    """Parse `text`. A quotation mark without a partner is ignored."""
    if clause := REPORTING_CLAUSE.match(text):
        text = text[clause.end() :]
    phrases = [terms for phrase in QUOTED_PHRASE.findall(text) if (terms := to_terms(phrase))]
    unquoted = " ".join(re.sub(f"[{QUOTES}]", " ", text).split())
    return SpeechQuery(unquoted, to_terms(unquoted), phrases)
