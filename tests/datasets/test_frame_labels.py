import shutil

import pytest

from brdemo.datasets.action_dataset import load_action_dataset
from brdemo.errors import InputError
from brdemo.segments import Segment
from tests.datasets.helpers import EXPECTED_SEGMENTS, HEADER, write_table
from tests.video.clips import write_clock_video


def write_frame_labels(dataset_directory, line_counts):
    """`line_counts` maps each video to its counts of 'pour' and 'stir' lines."""
    for name in ("groundTruth", "splits"):
        (dataset_directory / name).mkdir()
    write_table(dataset_directory / "mapping.txt", "0 pour\n1 stir\n")
    write_table(dataset_directory / "splits" / "train.split1.bundle", "".join(f"{name}.txt\n" for name in line_counts))
    for name, (pour_count, stir_count) in line_counts.items():
        write_table(dataset_directory / "groundTruth" / f"{name}.txt", "pour\n" * pour_count + "stir\n" * stir_count)


def test_short_ground_truth_requires_a_stated_rate(dataset_directory, caplog):
    write_frame_labels(dataset_directory, {"tea": (32, 32)})
    with pytest.raises(InputError, match=r"64 lines for 80 frames.*frame_rate.txt"):
        load_action_dataset(dataset_directory, "train")
    write_table(dataset_directory / "frame_rate.txt", "10")
    assert load_action_dataset(dataset_directory, "train").videos[dataset_directory / "tea.mp4"] == [
        EXPECTED_SEGMENTS[0],
        Segment("stir", 3.2, 6.4),
    ]
    assert "the rest has no label" in caplog.text


def test_label_rate_is_inferred_from_a_fully_labelled_video(dataset_directory, video_path):
    shutil.copy(video_path, dataset_directory / "whole.mp4")
    write_frame_labels(dataset_directory, {"tea": (32, 8), "whole": (32, 48)})
    assert load_action_dataset(dataset_directory, "train").videos[dataset_directory / "tea.mp4"] == [
        EXPECTED_SEGMENTS[0],
        Segment("stir", 3.2, 4),
    ]


def test_half_label_rate_is_inferred_with_a_warning(dataset_directory, caplog):
    write_frame_labels(dataset_directory, {"tea": (16, 24)})
    assert load_action_dataset(dataset_directory, "train").videos[dataset_directory / "tea.mp4"] == EXPECTED_SEGMENTS
    assert "5 lines per second were assumed" in caplog.text


def test_labels_past_the_end_of_a_truncated_video_are_rejected(tmp_path):
    video = write_clock_video(
        tmp_path / "half.mp4", options={"movflags": "faststart"}, encoder_options={"g": "1"}, size=(640, 480)
    )
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    write_frame_labels(tmp_path, {"half": (30, 30)})
    with pytest.raises(InputError, match=r"half.txt.*ends at 0:06.0.*Partial video"):
        load_action_dataset(tmp_path, "train")
    write_table(tmp_path / "segments.csv", HEADER + "half.mp4,0,1,pour\nhalf.mp4,1,6,stir\n")
    with pytest.raises(InputError, match=r"line 3.*Partial video"):
        load_action_dataset(tmp_path, "train")
