"""Test whether a video supports a label's distinguishing words, by scoring the label against more general forms.

A speed bag scores high for "punching a heavy bag" because of the words that both share. If "punching a bag" scores
higher still, "heavy" is not supported by the video.
"""

import re

from pydantic import Field

from brdemo.checkpoints.serialization import ConfigModel
from brdemo.utils.lemmas import get_lemmas

FUNCTION_WORDS = frozenset(
    "a an the your his her their some both each and or as at by for from in into of on onto to with".split()
)


class ContrastConfig(ConfigModel):
    """The margins, in logit units, by which a more general form must outscore a label to make its step unsure."""

    general_form_margin: float = Field(default=0.1, ge=0)
    built_in_margin: float = Field(default=1.0, ge=0)
    """For the nearest built-in label. It is larger because a different wording alone shifts the score."""


def get_general_form(label: str, nearest_label: str) -> str | None:
    """Return `label` without the content words that `nearest_label` lacks.

    Return None if that is none or all of its content words, as for a synonym or a translation.
    """
    nearest_lemmas = {lemma for word in _split_content_words(nearest_label) for lemma in get_lemmas(word)}
    content_words = set(_split_content_words(label))
    distinguishing_words = {word for word in content_words if not get_lemmas(word) & nearest_lemmas}
    if not distinguishing_words or distinguishing_words == content_words:
        return None
    words = [word for word in _split_words(label) if word not in distinguishing_words]
    while words[-1] in FUNCTION_WORDS:
        words.pop()
    return " ".join(words)


def _split_words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _split_content_words(text: str) -> list[str]:
    return [word for word in _split_words(text) if word not in FUNCTION_WORDS]
