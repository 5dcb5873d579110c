"""Matching of queries against file names."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import PurePosixPath, PureWindowsPath

from brdemo.video.discovery import OTHER_SUFFIXES, VIDEO_SUFFIXES

# A shorter word must match a complete word of the name, or "cat" would match "vacation".
MIN_SUBSTRING_LENGTH = 5
# A name without its extension, such as IMG_4521, GX010042, take_2 or 2024-05-01, but not 1920s, F-16, R2D2 or 4x4.
NUMBERED_STEM = re.compile(
    r"""
      (?!\d{4}'?s$) (?=.*(?:\d{3}|_\d|\d_|[a-z]{3}\d\d)) [\w./\\()-]+
    | (?:img|vid|mvi|mov|dsc[fn]?|dji|pxl|gopr)[ -]\d[\d _-]*
    """,
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)


def parse_file_name(query: str) -> str | None:
    """Return `query` as a file name, or None if it is a description. An absolute path yields its last component."""
    text = query.strip("\"'“” ")
    path = PureWindowsPath(text)  # Accepts both separators.
    has_media_suffix = f".{text.rpartition('.')[2].lower()}" in VIDEO_SUFFIXES | OTHER_SUFFIXES and "." in text
    if not (has_media_suffix or NUMBERED_STEM.fullmatch(text)):
        return None
    return path.name if path.root or text.startswith("~") else text


def split_name_words(text: str) -> list[str]:
    """Return the lower-case, NFKD-normalised words of `text`, split at whitespace and ASCII punctuation."""
    return [word for word in re.split(r"[\s!-/:-@\[-`{-~]+", unicodedata.normalize("NFKD", text).lower()) if word]


def name_contains_words(words: Sequence[str], name: str) -> bool:
    """Return whether the file `name` contains all `words`."""
    name_words = split_name_words(name)
    tokens = {*name_words, *(token for word in name_words for token in re.findall(r"\d+|\D+", word))}
    return all(word in tokens or (_may_match_substring(word) and word in " ".join(name_words)) for word in words)


def is_exact_name(query: str, name: str) -> bool:
    """Return whether `query` equals `name`, its base name or its stem, ignoring case and punctuation."""
    path = PurePosixPath(name)
    return split_name_words(query) in map(split_name_words, (name, path.name, path.stem))


def _may_match_substring(word: str) -> bool:
    """Non-ASCII words always may, because some scripts have no spaces between words."""
    return len(word) >= MIN_SUBSTRING_LENGTH or not word.isascii()
