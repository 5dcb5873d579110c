"""The decision whether a passage matches a query."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from brdemo.speech.matching import match_passage
from brdemo.speech.query import parse_speech_query
from brdemo.speech.transcript import build_passages
from tests.speech.helpers import create_words

TEXT = (
    "We moved the launch to the end of March because our supplier was late. Nobody was happy about it. "
    "A man is riding a horse."
)


def find_matches(query, text=TEXT, similarity=0.0):
    passages = build_passages(create_words(text), "transcript")
    matches = (match_passage(parse_speech_query(query), passage, similarity, 100) for passage in passages)
    return [match for match in matches if match and match.score >= 0.5]


@pytest.mark.parametrize(
    ("query", "start", "is_verbatim"),
    [
        ('"moved the LAUNCH"', 0, True),
        ("\u201cwas late nobody was\u201d", 5.5, True),
        ("supplier", 5, True),
        ("where she says that nobody was happy", 7, True),
        ("late suppliers", 5, False),
        ("we move the lunch to the end of March", 0, False),
    ],
)
def test_words_match_once_at_their_time(query, start, is_verbatim):
    (match,) = find_matches(query)
    assert (match.start, match.is_verbatim) == (start, is_verbatim)


@pytest.mark.parametrize(
    "query",
    ['"move the launch"', '"launch the moved"', '"aunch"', '"the launch" "in April"', "the", "a man is riding a bike"],
)
def test_other_words_do_not_match(query):
    assert find_matches(query) == []


def test_quoted_phrase_ignores_similarity():
    assert find_matches("the release was delayed", similarity=0.9)
    assert not find_matches('"the release was delayed"', similarity=0.9)


def test_match_across_sentences_shows_both():
    (match,) = find_matches('"late nobody"')
    assert match.text == TEXT.removesuffix(" A man is riding a horse.")


@given(st.text("ab c.\"'雨", max_size=40), st.text("ab c.-雨", max_size=200), st.floats(-1, 1))
def test_match_is_a_scored_range_of_the_text(query, text, similarity):
    for match in find_matches(query, text, similarity):
        assert match.score <= 1 and 0 <= match.start < match.end and match.text in text
