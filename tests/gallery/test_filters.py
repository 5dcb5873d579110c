"""Filters by date, duration and path, and the listing of videos."""

import os
from datetime import date, datetime

import pytest

from brdemo import Gallery
from brdemo.errors import InputError
from tests.gallery.helpers import get_ranked_names
from tests.helpers import parse_json_lines, run_cli, write_colour_video

VIDEOS = {"a/old.mp4": ("2023-12-31T23:30", 2), "b/may.mp4": ("2024-05-01T09:00", 4), "c/new.mp4": ("2025-01-01", 6)}


@pytest.fixture(scope="module")
def library(tmp_path_factory, colour_model):
    root = tmp_path_factory.mktemp("filters")
    for name, (time, seconds) in VIDEOS.items():
        timestamp = datetime.fromisoformat(time).timestamp()
        os.utime(write_colour_video(root / "videos" / name, [("red", seconds)]), (timestamp, timestamp))
    gallery = Gallery(root / "gallery", colour_model)
    gallery.index(root / "videos")
    return gallery


@pytest.mark.parametrize(
    ("filters", "directories"),
    [
        ({"after": "2024"}, "cb"),
        ({"after": "2024-05-01", "before": date(2025, 1, 1)}, "b"),
        ({"before": "2024-05-01T09:01"}, "ba"),
        ({"after": "2024-06-01T00:00Z"}, "c"),
        ({"min_duration": 4}, "cb"),
        ({"max_duration": 4, "within": ["a", "c"]}, "a"),
        ({"within": ["a", "c"]}, "ca"),
        ({"max_duration": 0}, ""),
    ],
)
def test_filters_select_the_same_videos_in_a_search_and_in_a_listing(library, filters, directories):
    assert "".join(hit.video[0] for hit in library.search("", **filters).results) == directories
    assert sorted(name[0] for name in get_ranked_names(library, **filters)) == sorted(directories)


def test_truncated_or_empty_listing_has_a_warning(library):
    assert library.search("", 2, after="2000").warnings == ["3 videos pass the filters. The newest 2 are listed."]
    assert library.search("red", after="2030").warnings == ["No video passes the filters."]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"after": "01/05/2024"}, "ISO 8601"),
        ({"before": "2024-02-30"}, "ISO 8601"),
        ({"after": "2024", "before": "2024"}, "No date"),
        ({"min_duration": float("nan")}, "0 seconds or more"),
        ({"min_duration": 5, "max_duration": 4}, "must not exceed"),
        ({"within": ["a", "nowhere"]}, "nowhere"),
        ({"after": "2024", "exclude": "red"}, "query is empty"),
    ],
)
def test_invalid_filter_is_rejected(library, options, message):
    with pytest.raises(InputError, match=message):
        library.search("", **options)


def test_command_lists_videos_with_their_dates(library, capsys):
    arguments = ["--gallery", library.folder, "--in", "a", "--in", "b", "--after", "2024", "--json"]
    status, output, _ = run_cli(capsys, "search", *arguments)
    (result,) = parse_json_lines(output)
    assert (status, [(hit["video"], hit["date"]) for hit in result["results"]]) == (0, [("b/may.mp4", "2024-05-01")])
