"""Search: moments, queries by example, ordered queries and restricted searches."""

import os

import numpy as np
import pytest
from PIL import Image

from brdemo import Gallery
from brdemo.errors import InputError
from tests.gallery.helpers import get_ranked_names
from tests.helpers import COLOURS, RATE, write_colour_video, write_images

LONG_VIDEO = [("green", 10.5), ("red", 3), ("blue", 20 + 1 / 3), ("red", 1), ("green", 6), ("red", 18)]


RED_RANGES = [(10.5, 13.5), (33.833, 34.833), (40.833, 58.833)]


@pytest.fixture(scope="module")
def library(tmp_path_factory, colour_model):
    directory = tmp_path_factory.mktemp("library")
    write_colour_video(directory / "videos" / "2023" / "long.mp4", LONG_VIDEO)
    write_colour_video(directory / "videos" / "2024" / "IMG_4032.mp4", [("blue", 2.5), ("green", 31)])
    write_colour_video(directory / "videos" / "2024" / "Birthday party.mp4", [("green", 3), ("blue", 31)])
    gallery = Gallery(directory / "gallery", colour_model)
    gallery.index(directory / "videos")
    return gallery


def get_time_ranges(hit):
    return [(moment.start, moment.end) for moment in hit.moments]


def test_moments_start_and_end_at_cuts(library):
    (hit,) = library.search("red").results
    assert get_time_ranges(hit) == RED_RANGES
    assert (hit.start, hit.end) in RED_RANGES
    assert hit.to_dict()["moments"][0].keys() == {"start", "end", "score", "source", "text", "text_source"}
    assert hit.concepts == ["red"]


def test_one_second_events_in_static_video_are_found(tmp_path, colour_model):
    rng, starts = np.random.default_rng(0), [9.5, 20, 33, 47.5, 58, 71]
    background, event = (
        (rng.integers(-25, 25, (48, 64, 3)) + COLOURS[colour]).astype(np.uint8) for colour in ("blue", "red")
    )
    images = [
        event if any(0 <= index / RATE - start < 1 for start in starts) else background for index in range(80 * RATE)
    ]
    gallery = Gallery(tmp_path / "gallery", colour_model)
    gallery.index(write_images(tmp_path / "room.mp4", images))
    assert get_time_ranges(gallery.search("red").results[0]) == [(start, start + 1) for start in starts]


def test_non_matching_hits_have_no_moments(library):
    assert library.search("yellow").results == []
    hits = library.search("yellow", keep_all=True).results
    assert [(hit.is_match, hit.moments) for hit in hits] == [(False, [])] * 3


def test_more_like_finds_other_moments_in_same_video(library):
    (hit,) = library.search("red").results
    similar = library.more_like(hit).results[0]
    assert get_time_ranges(similar) == [moment for moment in RED_RANGES if moment != (hit.start, hit.end)]


@pytest.mark.parametrize(("colour", "moments"), [("red", [RED_RANGES]), ("yellow", [])])
def test_image_query_finds_only_matching_moments(library, tmp_path, colour, moments):
    pixels = np.random.default_rng(0).integers(-25, 25, (6, 8, 3)).repeat(8, 0).repeat(8, 1) + COLOURS[colour]
    Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / "picture.png")
    assert [get_time_ranges(hit) for hit in library.search_picture(tmp_path / "picture.png").results] == moments


def test_steps_in_wrong_order_are_flagged(library):
    ordered_hit, reversed_hit = library.search("blue, then green", within="2024").results
    assert (ordered_hit.video, ordered_hit.in_order, reversed_hit.in_order) == ("2024/IMG_4032.mp4", True, False)
    assert [(step.start, step.end) for step in ordered_hit.parts] == [(0, 2.5), (2.5, 33.5)]
    assert reversed_hit.get_notes() == ["the steps are in the wrong order"]


def test_missing_step_has_no_times(library):
    assert library.search("blue, then yellow").results == []
    for hit in library.search("blue, then yellow", keep_all=True).results:
        assert hit.parts[0].start is not None
        assert hit.to_dict()["parts"][1] == {"query": "yellow", "start": None, "end": None}


def test_one_moment_cannot_match_two_steps(library):
    assert library.search("blue, then a blue wall", within="2024").results == []
    for hit in library.search("blue, then blue", within="2024", keep_all=True).results:
        assert (hit.is_match, hit.in_order, hit.get_notes()) == (False, None, ["“blue” was not found"])


def test_repeated_step_matches_two_moments(library):
    (hit,) = library.search("red, then red").results
    assert hit.in_order and len(hit.moments) == 2 and set(get_time_ranges(hit)) <= set(RED_RANGES)


def test_within_restricts_search_by_path_or_name(library):
    videos = library.folder.parent / "videos"
    assert len(get_ranked_names(library, within=videos / "2024")) == len(get_ranked_names(library, within="2024")) == 2
    assert get_ranked_names(library, "blue", within=videos / "2023" / "long.mp4") == ["2023/long.mp4"]
    assert not any(hit.by_name for hit in library.search("IMG_4032", within="2023").results)
    with pytest.raises(InputError, match="no video in or named '202'"):
        library.search("red", within="202")


@pytest.mark.parametrize("query", ["IMG_4032", "img_4032.mp4", "4032"])
def test_file_is_found_by_name(library, query):
    (hit,) = [hit for hit in library.search(query).results if hit.by_name]
    assert hit.video == "2024/IMG_4032.mp4"


def test_long_video_does_not_exhaust_candidates(gallery, video_directory, monkeypatch):
    monkeypatch.setattr("brdemo.gallery.candidates.MIN_CANDIDATE_SPANS", 1)
    write_colour_video(video_directory / "long.mp4", [("red", 240)])
    gallery.index(video_directory)
    assert len(set(get_ranked_names(gallery, top_k=5))) == 5


def test_overwritten_file_is_excluded_from_results(gallery, video_directory):
    (video_directory / "red.mp4").write_bytes(bytes((video_directory / "red.mp4").stat().st_size))
    os.utime(video_directory / "blue.mp4", (1, 1))
    assert sorted(get_ranked_names(gallery)) == ["blue.mp4", "green.mp4", "yellow.mp4"]
