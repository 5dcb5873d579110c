"""Normalisation of action phrases, in its current and legacy versions."""

import pytest

from brdemo.retrieval.legacy_query_normalization import get_legacy_wording
from brdemo.retrieval.query_normalization import normalize_action_phrase


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A person stands up.", "standing up"),
        ("someone sits down", "sitting down"),
        ("the old man lies still", "lying still"),
        ("a woman who is washing her hands", "washing her hands"),
        ("he washes a cup", "washing a cup"),
        ("a dog runs", "a dog runs"),
        ("a person", "a person"),
    ],
)
def test_subject_is_removed_from_action_phrase(text, expected):
    assert normalize_action_phrase(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a person was walking", "walking"),
        ("A woman who has been sitting down.", "sitting down"),
        ("a person stood up", "standing up"),
        ("a man has fallen over", "falling over"),
        ("a man has a drink", "having a drink"),
        ("she skis", "skiing"),
        ("she tries a hat on", "trying a hat on"),
        ("he dyes his hair", "dyeing his hair"),
        ("he begins to run", "beginning to run"),
        ("he quits", "quitting"),
        ("a girl vlogs", "vlogging"),
        ("a man always walks", "always walks"),
        ("a man across the road", "across the road"),
        ("a man dressed in red", "dressed in red"),
        ("a person was pushed", "pushed"),
    ],
)
def test_verb_becomes_a_present_participle(text, expected):
    assert normalize_action_phrase(text) == expected == normalize_action_phrase(expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("a person was walking", "waing walking"), ("she skis", "skiing"), ("a man who is up", "up"), ("he is", "iing")],
)
def test_legacy_wording_is_unchanged(text, expected):
    assert get_legacy_wording(text) == expected
