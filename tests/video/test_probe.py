"""Probing rejects invalid files with their cause, and warns about unread tracks."""

import av
import numpy as np
import pytest
from PIL import Image

from brdemo.errors import NotAVideoError, VideoError
from brdemo.video.probe import probe_video
from tests.helpers import write_images
from tests.video.clips import write_clock_video


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"<html>Not found</html>", "web page"),
        (b"ffconcat version 1.0\nfile other.mp4\n", "playlist"),
        (b"#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXT-X-MEDIA-SEQUENCE:0\n#EXTINF:6,\nother.mp4\n", "playlist"),
        (b"just some words", "not a video"),
        (None, "cannot be opened"),
    ],
)
def test_invalid_file_error_states_the_cause(tmp_path, content, message):
    write_clock_video(tmp_path / "other.mp4")
    if content is not None:
        (tmp_path / "bad.mp4").write_bytes(content)
    with pytest.raises(VideoError, match=f"bad.mp4.*{message}"):
        probe_video(tmp_path / "bad.mp4")


def test_video_over_the_duration_or_size_limit_is_rejected(tmp_path):
    with pytest.raises(VideoError, match="longer than 24 hours"):
        probe_video(write_images(tmp_path / "day.mp4", np.zeros((90_000, 2, 2, 3), np.uint8), rate=1))
    (tmp_path / "huge.y4m").write_bytes(b"YUV4MPEG2 W9000 H9000 F25:1 C420\nFRAME\n" + bytes(100))
    with pytest.raises(VideoError, match="larger than 8192"):
        probe_video(tmp_path / "huge.y4m")


@pytest.mark.parametrize("format_name", ["JPEG", "PNG", "WEBP", "GIF", "TIFF", "AVIF"])
@pytest.mark.parametrize("name", ["holiday.{}", "holiday.mp4"])
def test_photo_raises_not_a_video_error(tmp_path, format_name, name):
    if f".{format_name.lower()}" not in Image.registered_extensions():
        pytest.skip(f"this Pillow does not write {format_name}")
    Image.effect_noise((64, 48), 50).convert("RGB").save(
        path := tmp_path / name.format(format_name.lower()), format_name
    )
    with pytest.raises(NotAVideoError, match="is a photo"):
        probe_video(path)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_a_second_video_track_is_named_in_a_warning(tmp_path, name):
    with av.open(str(tmp_path / name), "w") as container:
        for stream in [container.add_stream("libx264", 10, width=64, height=48) for _ in range(2)]:
            for _ in range(10):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), np.uint8), "rgb24")))
            container.mux(stream.encode())
    (warning,) = probe_video(tmp_path / name).warnings
    assert "track 1 was read, not video track 2" in warning and "-map 0:1" in warning


def test_a_cover_image_is_not_a_second_track(tmp_path):
    assert probe_video(write_clock_video(tmp_path / "a.mkv", cover=True)).warnings == []
