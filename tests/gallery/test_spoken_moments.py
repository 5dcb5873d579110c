"""Spoken moments in the ranking, in ordered queries, under exclusions and in exports."""

import csv

import pytest

from brdemo import Gallery, write_table
from tests.gallery.helpers import index_words_only, write_subtitles
from tests.helpers import run_cli, write_colour_video


@pytest.fixture(scope="module")
def library(tmp_path_factory, colour_model):
    root = tmp_path_factory.mktemp("spoken")
    write_colour_video(root / "videos" / "seen.mp4", [("red", 3)])
    talk = write_colour_video(root / "videos" / "talk.mp4", [("green", 20), ("blue", 20)])
    write_subtitles(
        talk, {2: "Please open the window.", 25: "The red one is mine.", 34: "Pay, then leave with no bags."}
    )
    write_subtitles(write_colour_video(root / "videos" / "dark.mp4", [(None, 5)]), {1: "=Nobody can see us."})
    return index_words_only(Gallery(root / "gallery", colour_model), root / "videos")


def get_spoken_moments(result):
    return [(hit.video, moment.start) for hit in result.results for moment in hit.moments if moment.source == "speech"]


def test_spoken_hit_follows_the_visual_hit_and_shows_its_words(library):
    seen, heard = library.search("red", explain=True).results
    assert (seen.video, seen.source, seen.text) == ("seen.mp4", "visual", None)
    assert (heard.video, heard.source, heard.text) == ("talk.mp4", "speech", "The red one is mine.")
    assert "RIVRL did not decide" in heard.explanation.notes[0]
    assert "also said" in library.search("red", 1).warnings[0]


def test_quoted_phrase_is_searched_in_speech_alone(library):
    assert [hit.video for hit in library.search('"red"', keep_all=True).results] == ["talk.mp4"]
    assert library.search('"open the door"').results == []
    assert get_spoken_moments(library.search('"nobody can see"')) == [("dark.mp4", 1)]


def test_spoken_sentence_with_then_and_no_is_found_whole(library):
    assert ("talk.mp4", 34) in get_spoken_moments(library.search("pay, then leave with no bags"))
    assert ("talk.mp4", 34) in get_spoken_moments(library.search("leave with no bags"))


@pytest.mark.parametrize(
    ("query", "in_order"),
    [('"open the window", then blue', True), ('blue, then "open the window"', False), ('blue, then "is mine"', True)],
)
def test_spoken_moment_is_a_step(library, query, in_order):
    (hit,) = library.search(query).results
    assert (hit.in_order, {moment.source for moment in hit.moments}) == (in_order, {"visual", "speech"})


@pytest.mark.parametrize(("excluded", "expected"), [("green", [("talk.mp4", 25)]), ("blue", []), ("mine", [])])
def test_spoken_moment_that_shows_or_mentions_an_exclusion_is_dropped(library, excluded, expected):
    assert get_spoken_moments(library.search('"The red one is mine"', exclude=excluded)) == expected


def test_filters_apply_to_speech(library):
    assert library.search('"the red one"', max_duration=10).results == []
    assert library.search('"the red one"', speech=False).results == []


def test_words_are_printed_and_exported_as_text(library, tmp_path, capsys):
    assert (
        "Heard: “=Nobody can see us.”"
        in run_cli(capsys, "search", '"nobody can see us"', "--gallery", library.folder)[1]
    )
    table = write_table(library.search('"nobody can see us"').picks(), tmp_path / "moments.csv")
    (row,) = csv.DictReader(table.read_text(encoding="utf-8-sig").splitlines())
    assert (row["source"], row["text"]) == ("speech", "'=Nobody can see us.")
