import shutil

import pytest

from brdemo.datasets.action_dataset import load_action_dataset
from brdemo.datasets.annotation_import import import_annotations
from brdemo.errors import InputError
from tests.datasets.helpers import EXPECTED_SEGMENTS, HEADER, format_project_csv, write_table


def test_project_csv_round_trips_which_videos_are_done(dataset_directory, video_path, caplog):
    segments = {"tea.mp4": EXPECTED_SEGMENTS, "half.mp4": EXPECTED_SEGMENTS[:1], "idle.mp4": [], "new.mp4": []}
    videos = {name: shutil.copy(video_path, dataset_directory / name) for name in segments}
    table = write_table(dataset_directory / "segments.csv", format_project_csv(segments, {"tea.mp4", "idle.mp4"}))
    result = import_annotations([table], videos)
    assert result.videos == {"tea.mp4": EXPECTED_SEGMENTS, "half.mp4": EXPECTED_SEGMENTS[:1], "idle.mp4": []}
    assert (result.unfinished_videos, result.errors) == ({"half.mp4"}, [])
    assert load_action_dataset(dataset_directory, "train").videos == {
        dataset_directory / "tea.mp4": EXPECTED_SEGMENTS,
        dataset_directory / "idle.mp4": [],
    }
    assert "half.mp4 is not done" in caplog.text


def test_project_csv_without_a_done_video_cannot_be_trained_on(dataset_directory):
    write_table(dataset_directory / "segments.csv", format_project_csv({"tea.mp4": EXPECTED_SEGMENTS}, ()))
    with pytest.raises(InputError, match="Set 'done' to yes"):
        load_action_dataset(dataset_directory, "train")


def test_project_csv_of_done_videos_has_no_done_column():
    text = format_project_csv({"a.mp4": EXPECTED_SEGMENTS, "b.mp4": []}, {"a.mp4"})
    assert text == f"\ufeff{HEADER}a.mp4,0,3.2,pour\na.mp4,3.2,8,stir\n"
