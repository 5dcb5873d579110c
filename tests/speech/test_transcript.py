"""Words, passages and terms."""

from itertools import accumulate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from brdemo.speech.terms import to_terms
from brdemo.speech.transcript import MAX_PASSAGE_WORDS, Word, build_passages, split_final_passages, split_words
from tests.speech.helpers import create_words


@st.composite
def transcripts(draw):
    items = draw(st.lists(st.tuples(st.sampled_from(["a ", "b, ", "c. "]), st.sampled_from([0.3] * 9 + [2, 9]))))
    items *= draw(st.sampled_from([1, 12]))
    starts = accumulate(interval for _, interval in items)
    return [Word(text, start, start + 0.2) for (text, _), start in zip(items, starts, strict=True)]


def test_passages_end_at_sentences_and_short_ones_join_the_next():
    words = create_words("Yes. Ask Dr. Jones about it. 今天下雨。明天见。")
    assert [passage.text for passage in build_passages(words, "transcript")] == [
        "Yes. Ask Dr. Jones about it.",
        "今天下雨。",
        "明天见。",
    ]


@given(transcripts())
def test_passages_partition_words(words):
    passages = build_passages(words, "transcript")
    assert [word for passage in passages for word in passage.words] == words
    assert all(0 < len(passage.words) <= MAX_PASSAGE_WORDS for passage in passages)


@given(transcripts(), st.integers(0, 200))
def test_incremental_passages_equal_those_of_whole_transcript(words, split_index):
    final_passages, pending_words = split_final_passages(words[:split_index])
    remaining_passages = build_passages([*pending_words, *words[split_index:]], "transcript")
    assert final_passages + remaining_passages == build_passages(words, "transcript")


@given(st.text())
def test_split_words_loses_no_text(text):
    assert "".join(split_words(text)) == text.lstrip()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Don\u2019t STOP, café-goers!", "dont stop cafe goers"),
        ("press seven for 1,000", "press 7 for 1000"),
        ("नमस्ते दुनिया", "नमस्ते दुनिया"),
        ("東京へiPhone", "東 京 へ iphone"),
        ("안녕 하세요", "안녕 하세요"),
    ],
)
def test_to_terms(text, expected):
    assert to_terms(text) == expected.split()
