"""Recognition of file names, and matching of queries against them."""

import pytest

from brdemo.gallery.filename_matching import name_contains_words, parse_file_name, split_name_words


@pytest.mark.parametrize(
    "query",
    ["IMG_4521.MOV", "my red car.mp4", "photo.JPG", "IMG_4521", "img 4521", "GX010042", "take_2", "2024-05-01"],
)
def test_file_names_are_recognised(query):
    assert parse_file_name(query) == parse_file_name(f'"{query}"') == query


@pytest.mark.parametrize("query", ["a Boeing 747", "1920s", "F-16", "R2D2", "4x4", "gif", "A dog.", "riding_a_bike"])
def test_descriptions_are_not_file_names(query):
    assert parse_file_name(query) is None


@pytest.mark.parametrize(
    ("query", "name", "expected"),
    [
        ("birthday", "2024/AnnasBirthdayParty.mov", True),
        ("cat", "vacation.mp4", False),
        ("Cafe\u0301", "caf\u00e9 2.mp4", True),
        ("東京", "夏の東京タワー.mp4", True),
        ("a dog on the beach", "beach.mp4", False),
    ],
)
def test_name_contains_query_words(query, name, expected):
    assert name_contains_words(split_name_words(query), name) == expected
