"""The order in which files without a given order are joined."""

import pytest

from brdemo.actions.recordings import get_join_warning, sort_for_joining


@pytest.mark.parametrize(
    "expected", [["GOPR0007.MP4", "GP010007.MP4"], ["take 2.mp4", "Take 9.mp4", "take 10.mp4"], ["a.mp4", "b/a.mp4"]]
)
def test_files_are_sorted_in_recording_order(expected):
    assert sort_for_joining(reversed(expected)) == expected


def test_joining_chapters_with_another_recording_gives_a_warning():
    chapters = ["GX010007.MP4", "GX020007.MP4"]
    assert "only 2 belong to the recording" in get_join_warning([*chapters, "GX010008.MP4"])
    assert get_join_warning(chapters) == get_join_warning(["a.mp4", "b.mp4"]) == ""
