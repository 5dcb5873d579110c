"""Searches by file name, duplicate names and the path filter."""

import pytest

from brdemo import Gallery
from brdemo.errors import InputError
from brdemo.gallery import search
from tests.gallery.helpers import get_ranked_names
from tests.helpers import write_colour_video


@pytest.fixture(scope="module")
def library(tmp_path_factory, colour_model):
    root = tmp_path_factory.mktemp("names")
    for seed, name in enumerate(["Trip/clip.mp4", "Trip/Day 1/Caf\u00e9.mp4", "Party/clip.mp4", "Party/late/clip.mp4"]):
        write_colour_video(root / name, [("red", 2)], seed)
    gallery = Gallery(root / "gallery", colour_model)
    gallery.index(root / "Trip", root / "Party")
    return gallery


def test_file_name_query_is_matched_against_names_alone(library):
    assert len(library.search("red").results) == 4
    result = library.search("red.mov", keep_all=True)
    assert result.results == []
    assert "looks like a file name" in result.warnings[0]
    for query in ("CLIP.mp4", "/media/card/clip.mp4", "D:\\card\\clip.mp4"):
        assert [hit.by_name for hit in library.search(query, keep_all=True).results] == [True] * 3


def test_gibberish_query_is_matched_against_names_alone(library, monkeypatch):
    monkeypatch.setattr(search, "is_gibberish", lambda retriever, text: text in ("red", "late"))
    for query in ("red", "blue, then red"):
        result = library.search(query, keep_all=True)
        assert result.results == []
        assert "does not understand “red”" in result.warnings[0]
    assert [hit.video for hit in library.search("late", keep_all=True).results] == ["late/clip.mp4"]


def test_display_name_and_id_select_one_entry(library):
    for video in library.videos():
        for path_filter in (video.display_name, video.display_name.upper(), video.id):
            (hit,) = library.search("red", within=path_filter).results
            assert (hit.path, hit.display_name) == (video.path, video.display_name)


@pytest.mark.parametrize(
    ("path_filter", "expected"),
    [
        ("Party", ["clip.mp4", "late/clip.mp4"]),
        ("trip/", ["Day 1/Caf\u00e9.mp4", "clip.mp4"]),
        ("Party/clip.mp4", ["clip.mp4"]),
        ("Caf\u00e9.mp4", ["Day 1/Caf\u00e9.mp4"]),
        ("CAFE\u0301", ["Day 1/Caf\u00e9.mp4"]),
        ("party\\LATE", ["late/clip.mp4"]),
    ],
)
def test_path_filter_accepts_directory_names_captions_and_any_case(library, path_filter, expected):
    assert sorted(get_ranked_names(library, within=path_filter)) == expected


def test_path_filter_does_not_match_fragments_or_ancestor_names(library):
    for path_filter in ("Part", "~lip.mp4", library.folder.parent.name):
        with pytest.raises(InputError, match="no video in or named"):
            library.search("red", within=path_filter)
