import numpy as np
import pytest

from brdemo.datasets.action_dataset import load_action_dataset
from brdemo.datasets.examples import tea_videos
from brdemo.datasets.examples.tea_animation import render_frames
from brdemo.video.seeking import decode_frames_from


def render_at(recording, times):
    return list(render_frames(recording.get_segments(), times, recording.palette, cup_x=320))


def test_frames_are_deterministic_and_move_only_during_steps():
    recording = tea_videos.TRAINING_RECORDINGS[0]
    times = [0.2, 0.7] + [segment.start + offset for segment in recording.get_segments() for offset in (1, 1.3)]
    images = render_at(recording, times)
    assert np.array_equal(images, render_at(recording, times))
    idle_motion, *step_motions = ((a != b).any(2).mean() for a, b in zip(images[::2], images[1::2], strict=True))
    assert idle_motion == 0 and min(step_motions) > 0.02


def test_project_loads_as_a_labelled_dataset(tmp_path, monkeypatch):
    monkeypatch.setenv("BRDEMO_HOME", str(tmp_path))
    monkeypatch.setattr(tea_videos, "FRAME_RATE", 1)
    dataset = load_action_dataset(tea_videos.get_project_directory(), "train")
    assert tuple(dataset.labels) == tea_videos.STEPS and len(dataset.videos) == 4
    for recording in tea_videos.TRAINING_RECORDINGS:
        segments = dataset.videos[recording.get_path()]
        assert segments == recording.get_segments()
        *_, (last_time, _) = decode_frames_from(recording.get_path(), segments[-1].start)
        assert last_time == pytest.approx(segments[-1].end, abs=1)
