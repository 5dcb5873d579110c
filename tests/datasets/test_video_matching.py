import unicodedata

import pytest

from brdemo.datasets.annotation_import import import_annotations
from tests.datasets.helpers import HEADER, write_table


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("C:\\Users\\me\\DAY2\\A.MP4", "day2/a.mp4"),
        (unicodedata.normalize("NFD", "Café.mov"), "café.mp4"),
        ("trial.1", "trial.1.mp4"),
        ("my_tea_1.mp4", "my tea (1).mp4"),
        ("b.mov", "b.mov"),
        ("a.mp4", "ambiguous: it could be day1/a.mp4 or day2/a.mp4"),
        ("b", "ambiguous"),
        ("trial.2", "there is no video 'trial.2'"),
    ],
)
def test_video_name_is_matched_or_reported(tmp_path, video_path, name, expected):
    names = ["day1/a.mp4", "day2/a.mp4", "café.mp4", "trial.mp4", "trial.1.mp4", "my tea (1).mp4", "b.mp4", "b.mov"]
    table = write_table(tmp_path / "t.csv", f"{HEADER}{name},0,1,pour")
    result = import_annotations([table], dict.fromkeys(names, video_path))
    if expected in names:
        assert list(result.videos) == [expected]
    else:
        assert expected in result.errors[0]


def test_same_file_name_in_another_directory_does_not_match(tmp_path, video_path):
    table = write_table(tmp_path / "t.csv", f"{HEADER}day1/a.mp4,0,1,pour\nday2/a.mp4,1,2,stir")
    result = import_annotations([table], {"day1/a.mp4": video_path})
    assert (result.labels, result.errors) == (["pour"], ["t.csv, line 3: there is no video 'day2/a.mp4'."])


def test_table_without_video_column_matches_by_file_name(tmp_path, video_path):
    videos = {"a.mp4": video_path, "b.mp4": video_path}
    for name in ("b.csv", "b.mp4.csv", "b.en.srt"):
        assert list(import_annotations([write_table(tmp_path / name, "0,1,pour")], videos).videos) == ["b.mp4"]
    assert "names no video" in import_annotations([write_table(tmp_path / "c.csv", "0,1,pour")], videos).errors[0]
