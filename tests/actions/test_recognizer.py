"""Tests of `Recognizer`."""

import brdemo
from tests.helpers import write_colour_video


def test_on_preview_receives_partial_results_and_does_not_change_the_result(tmp_path, tiny_actions):
    path = write_colour_video(tmp_path / "long.mp4", [("red", 22), ("blue", 23)], seed=26)
    recognizer, previews = brdemo.Recognizer(tiny_actions), []
    ((_, result),) = brdemo.recognize_all(recognizer, {"name": path}, on_preview=lambda *args: previews.append(args))
    assert previews
    for seconds, partial_result in previews:
        assert 0 < seconds < result.duration
        assert (partial_result.video, round(partial_result.duration, 2)) == ("name", result.duration)
        assert all(action.end <= seconds for action in partial_result.actions)
    assert recognizer.recognize(path).actions == result.actions
