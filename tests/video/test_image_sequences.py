"""A directory of numbered images is a video. Where it is not read, an FFmpeg command converts it."""

import re
import shlex
import shutil
import subprocess

import pytest
from PIL import Image

from brdemo.errors import VideoError
from brdemo.video import chunks
from brdemo.video.discovery import collect_videos, list_videos
from brdemo.video.files import compute_content_hash
from brdemo.video.probe import probe_video
from brdemo.video.transcode import SOURCE_QUALITY, transcode_clip
from tests.video.clips import LEVELS_PER_SECOND, read_sample_clocks


def write_numbered_images(directory, name_format, numbers):
    directory.mkdir()
    for number in numbers:
        Image.new("RGB", (33, 25), (number * LEVELS_PER_SECOND // 4 % 256,) * 3).save(
            directory / name_format.format(number)
        )
    return directory


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs FFmpeg")
@pytest.mark.parametrize(
    ("name_format", "numbers"),
    [("img_{:05}.jpg", range(1, 13)), ("cam2 50% {}.png", range(7, 19)), ("{:04}_rgb.png", range(0, 60, 5))],
)
def test_the_suggested_command_converts_every_numbered_image(tmp_path, name_format, numbers):
    directory = write_numbered_images(tmp_path / "my frames", name_format, numbers)
    (warning,) = list_videos(directory).get_warnings()
    assert "holds 12 numbered images" in warning
    subprocess.run(shlex.split(re.search(r"ffmpeg .*", warning)[0]), check=True, capture_output=True)
    assert len(probe_video(tmp_path / "my frames.mp4").frame_times) == 12
    assert list_videos(tmp_path).get_warnings() == []


def test_photos_beside_videos_are_not_an_image_sequence(tmp_path):
    (write_numbered_images(tmp_path / "camera", "IMG_{:04}.jpg", range(12)) / "IMG_0012.mov").touch()
    assert list_videos(tmp_path).get_warnings() == []


@pytest.mark.parametrize("name_format", ["{}.png", "it's 50%d {:03}.JPG"])
def test_images_are_frames_in_natural_order_at_the_stated_rate(tmp_path, monkeypatch, name_format):
    directory = write_numbered_images(tmp_path / "frames", name_format, range(24))
    (directory / "frame_rate.txt").write_text("4\n", encoding="utf-16")
    monkeypatch.setattr(chunks, "CHUNK_SAMPLES", 3)
    monkeypatch.setattr("brdemo.features.image_source.decode_chunks_sequential", None)
    times, metadata = read_sample_clocks(directory)
    assert times == pytest.approx([index / 2 + 0.25 for index in range(12)], abs=0.08)
    assert (metadata.duration, metadata.warnings) == (6, [])
    transcode_clip(directory, tmp_path / "clip.mp4", 2, 4, SOURCE_QUALITY)
    assert read_sample_clocks(tmp_path / "clip.mp4")[0] == pytest.approx(times[4:8], abs=0.08)


def test_assumed_rate_and_unread_images_are_reported(tmp_path):
    directory = write_numbered_images(tmp_path / "frames", "{}.png", range(12))
    Image.new("RGB", (8, 8)).save(directory / "cover.png")
    assert collect_videos([directory]).named_paths == collect_videos([tmp_path]).named_paths == [("frames", directory)]
    metadata, content_hash = probe_video(directory), compute_content_hash(directory)
    assert metadata.duration == 6
    assert "2 frames a second were assumed" in metadata.warnings[0] and "not the other 1" in metadata.warnings[1]
    (directory / "frame_rate.txt").write_text("29,97")
    assert probe_video(directory).duration == pytest.approx(0.4, abs=0.001)
    assert compute_content_hash(directory) != content_hash
    (directory / "frame_rate.txt").write_text("fast")
    with pytest.raises(VideoError, match=r"frame_rate\.txt must contain one number"):
        probe_video(directory)


def test_playlist_named_like_an_image_does_not_open_another_file(tmp_path):
    directory = write_numbered_images(tmp_path / "frames", "{}.png", range(8))
    (directory / "0.png").replace(directory / "hidden")
    (directory / "0.png").write_text("ffconcat version 1.0\nfile hidden\n")
    with pytest.raises(VideoError, match="The first image in frames cannot be opened"):
        probe_video(directory)
