"""Previews and thumbnails show the requested times, with audio in sync."""

import av
import numpy as np
import pytest

from brdemo.video.playback import browser_can_play
from brdemo.video.preview import extract_thumbnails, write_preview
from tests.video.clips import NO_B_FRAMES, read_clock, read_sample_clocks, write_clock_video, write_paused_video


def test_previews_and_thumbnails_show_the_requested_times(clip, tmp_path):
    spans = [(0, 0.5), (1.5, 2), (2, 3.5), (5, 6)]
    for (start, end), image in zip(spans, extract_thumbnails(clip, spans), strict=True):
        assert start - 0.05 <= read_clock(image) < end
    write_preview(clip, tmp_path / "preview.mp4", 2.5, 4.5)
    assert read_sample_clocks(tmp_path / "preview.mp4")[0] == pytest.approx([2.7, 3.2, 3.7, 4.2], abs=0.12)
    assert browser_can_play(tmp_path / "preview.mp4")


@pytest.mark.parametrize(("start", "end", "last_frame_time"), [(5, 15, 2.9), (2, 10, 2.9), (29, 99, 5.7)])
def test_preview_repeats_the_last_frame_during_a_timestamp_gap(tmp_path, start, end, last_frame_time):
    write_preview(write_paused_video(tmp_path / "paused.mp4"), tmp_path / "clip.mp4", start, end)
    times, metadata = read_sample_clocks(tmp_path / "clip.mp4")
    assert metadata.duration == pytest.approx(min(end, 30) - start, abs=0.05)
    assert times[-1] == pytest.approx(last_frame_time, abs=0.12)


def test_preview_audio_is_silent_during_a_timestamp_gap(tmp_path):
    """The tone starts 3 s into each of the two recordings."""
    half = tmp_path / "half.ts"
    halves = [
        write_clock_video(half, offset=offset, audio_seconds=6, encoder_options=NO_B_FRAMES).read_bytes()
        for offset in (10, 210)
    ]
    (tmp_path / "paused.ts").write_bytes(b"".join(halves))
    write_preview(tmp_path / "paused.ts", tmp_path / "preview.mp4")
    with av.open(tmp_path / "preview.mp4") as preview:
        audible_seconds = {
            int(frame.time + 0.5) for frame in preview.decode(audio=0) if np.ptp(frame.to_ndarray()) > 0.2
        }
    assert audible_seconds == {3, 4, 5, 6, 23, 24, 25, 26}


@pytest.mark.parametrize(("name", "codec", "offset"), [("a.avi", "mpeg4", 0), ("late.ts", "libx264", 1000)])
def test_preview_keeps_audio_in_sync(tmp_path, name, codec, offset):
    path = write_clock_video(tmp_path / name, codec, offset=offset, audio_seconds=6)
    assert not browser_can_play(path)
    write_preview(path, tmp_path / "preview.mp4", 2, 5)
    with av.open(str(tmp_path / "preview.mp4")) as preview:
        audible_times = [frame.time for frame in preview.decode(audio=0) if np.abs(frame.to_ndarray()).max() > 0.1]
    assert (audible_times[0], audible_times[-1]) == pytest.approx((1, 3), abs=0.15)
