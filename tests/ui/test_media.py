"""The choice of playback method, and the copies made for gr.Video."""

from unittest.mock import Mock

import pytest

from brdemo.ui.server import media
from brdemo.ui.server.media import create_playable_copy, select_playback_method
from brdemo.utils.progress import no_progress
from brdemo.video.playback import browser_can_play
from tests.video.clips import write_clock_video


@pytest.mark.parametrize(
    ("name", "codec", "expected_method"),
    [("phone.MOV", "libx264", "direct"), ("tape.ts", "libx264", "remux"), ("old.avi", "mpeg4", "transcode")],
)
def test_playable_copy_follows_the_playback_method(tmp_path, monkeypatch, name, codec, expected_method):
    path = write_clock_video(tmp_path / name, codec)
    monkeypatch.setattr(media, "write_preview", transcode := Mock(wraps=media.write_preview))
    assert select_playback_method(path)[0] == expected_method
    copy_path = create_playable_copy(path, tmp_path, no_progress)
    assert browser_can_play(copy_path)
    assert (copy_path.read_bytes() == path.read_bytes()) == (expected_method == "direct")
    assert transcode.called == (expected_method == "transcode")
    mtime_ns = copy_path.stat().st_mtime_ns
    assert create_playable_copy(path, tmp_path, no_progress).stat().st_mtime_ns == mtime_ns
