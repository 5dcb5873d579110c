"""Parsing of steps, exclusions and quoted phrases."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from brdemo.errors import InputError
from brdemo.gallery.query_parser import parse_query, split_steps


@pytest.mark.parametrize(
    ("query", "steps"),
    [
        ("cutting an onion, then frying it", ["cutting an onion", "frying it"]),
        ("First a dog and THEN a cat followed by a bird", ["a dog", "a cat", "a bird"]),
        ("an authentic dish from Athens", ["an authentic dish from Athens"]),
        ("a man followed by his dog", ["a man followed by his dog"]),
        ("a boy running, followed by a car", ["a boy running", "a car"]),
        ("a man is followed by barking dogs", ["a man is followed by barking dogs"]),
        ("cutting an onion followed by frying onions", ["cutting an onion", "frying onions"]),
        ("now and then", ["now and then"]),
    ],
)
def test_split_steps(query, steps):
    assert split_steps(query) == steps


@pytest.mark.parametrize(
    ("query", "description", "excluded"),
    [
        ("a cat without a baby", "a cat", ["a baby"]),
        ("A cat WITHOUT any babies.", "A cat", ["babies"]),
        ("a cat but not a baby", "a cat", ["a baby"]),
        ("a cat, but not with a baby", "a cat", ["a baby"]),
        ("a cat, not a dog", "a cat", ["a dog"]),
        ("animals except for cats, dogs and horses", "animals", ["cats", "dogs", "horses"]),
        ("a street with no cars in it", "a street", ["cars"]),
        ("a street with no signs", "a street", ["signs"]),
        ("a cat, no baby", "a cat", ["baby"]),
        ("a cat no baby", "a cat", ["baby"]),
        ("a cat (no baby)", "a cat", ["baby"]),
        ("a road without cars and without people", "a road", ["cars", "people"]),
        ("a beach with nobody on it", "a beach", ["people"]),
        ("a beach with no one", "a beach", ["people"]),
        ("a cat -baby -dog", "a cat", ["baby", "dog"]),
        ('-"red car" a street', "a street", ["red car"]),
        ("a man -shirt", "a man", ["shirt"]),
        ("a man without a hat riding a horse", "a man riding a horse", ["a hat"]),
        ("a man who is not wearing glasses", "a man", ["wearing glasses"]),
        ("a cat, without a baby, on a sofa", "a cat on a sofa", ["a baby"]),
        ("a stage without a man playing guitar", "a stage", ["a man playing guitar"]),
        ("a field without a black and white cow", "a field", ["a black and white cow"]),
        ("a bathroom without a hair dryer", "a bathroom", ["a hair dryer"]),
        ("eine Katze ohne Baby", "eine Katze", ["Baby"]),
        ("a man with no shirt", "a man shirtless", []),
        ("a man without a shirt on a beach", "a man shirtless on a beach", []),
        ("a man with no shirt on, but no dog", "a man shirtless", ["dog"]),
    ],
)
def test_exclusions_are_split_from_description(query, description, excluded):
    parsed = parse_query(query)
    assert ([step.text for step in parsed.steps], parsed.all_exclusions) == ([description], excluded)
    assert all(f"“{text}”" in parsed.describe() for text in (description, *excluded))


@pytest.mark.parametrize(
    "query",
    [
        "a no-parking sign",
        "a no parking sign",
        "no smoking sign",
        "a door with a no entry sign",
        "a red no smoking sign",
        "a woman says no to a man",
        "player no 7 scores",
        "a t-shirt at -5 degrees",
        "cats - dogs",
        "day without rain -copy.mp4",
        "a piano and a knot",
        'a sign that reads "no dogs, then no cats"',
    ],
)
def test_description_with_negating_word_is_unchanged(query):
    parsed = parse_query(query)
    assert ([step.text for step in parsed.steps], parsed.all_exclusions) == ([query], [])
    assert (parsed.describe(), parsed.unparsed_negation) == ("", None)


@pytest.mark.parametrize(("query", "word"), [("no people on a beach", "no"), ("a dog that doesn't bark", "doesn't")])
def test_negation_that_stays_in_description_is_reported(query, word):
    assert parse_query(query).unparsed_negation == word


def test_worded_exclusion_applies_to_its_step_and_minus_term_to_all():
    parsed = parse_query('a cat without a dog, then "not now, then" -baby', ["Baby", "a car"])
    assert [(step.text, step.exclusions, step.is_quoted) for step in parsed.steps] == [
        ("a cat", ("a dog",), False),
        ('"not now, then"', (), True),
    ]
    assert parsed.exclusions == ("baby", "a car")


def test_too_many_exclusions_are_rejected():
    with pytest.raises(InputError, match="9 exclusions"):
        parse_query("a cat without a dog", list("abcdefgh"))


@given(st.lists(st.sampled_from(["cat", "no", "not", "without", "but", "with", "then", ",", '"', "-dog"]), max_size=8))
def test_no_noun_is_lost_and_description_is_never_empty(words):
    parsed = parse_query(" ".join(["bird", *words]))
    texts = " ".join([*(step.text for step in parsed.steps), *parsed.all_exclusions])
    assert all(step.text.strip() for step in parsed.steps) and "\0" not in texts
    assert all(noun in texts for noun in ("bird", "cat", "dog") if noun in " ".join(["bird", *words]))
