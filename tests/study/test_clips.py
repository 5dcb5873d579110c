import av
import pytest

from brdemo.study.clips import write_action_clips
from tests.study.helpers import make_result
from tests.video.clips import read_clock, write_clock_video


def test_each_action_is_a_clip_cropped_to_its_region(tmp_path):
    video = write_clock_video(tmp_path / "clock.mp4")
    result = make_result("../clock.mp4", 6, ("../pour tea?", 1, 2), ("倒" * 200, 3, 5.5), region="left")
    paths, failures = write_action_clips(result, video, tmp_path / "clips", regions="left=0,0,0.5,1")
    assert not failures and sorted((tmp_path / "clips").iterdir()) == paths
    assert paths[0].name == "clock_left_00m01.00s-00m02.00s_pour-tea.mp4"
    for path, action in zip(paths, result.actions, strict=True):
        with av.open(path) as container:
            images = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
        assert (len(images), images[0].shape) == (10 * (action.end - action.start), (48, 32, 3))
        assert read_clock(images[0]) == pytest.approx(action.start, abs=0.06)


def test_failed_clip_is_reported(tmp_path):
    paths, failures = write_action_clips(make_result("a.mp4", 6, ("pour", 1, 2)), tmp_path / "a.mp4", tmp_path)
    assert not paths and "a.mp4 cannot be opened" in failures[0]
