"""Several files are read as one recording, with times that run on."""

from pathlib import Path

import numpy as np
import pytest

from brdemo.errors import InputError
from brdemo.video import chunks
from brdemo.video.audio import AudioFormat, decode_audio
from brdemo.video.files import compute_content_hash
from brdemo.video.joining import describe_chapters, find_chapter_groups, join_videos
from brdemo.video.transcode import SOURCE_QUALITY, transcode_clip
from tests.video.clips import EXPECTED_SAMPLE_TIMES, QUIET_X265, read_sample_clocks, write_clock_video


def write_chapters(directory, suffix=".mp4", **options):
    """Write the default clip of 6 s in three files, whose timestamps each start at zero."""
    return [
        write_clock_video(directory / f"it's {start}{suffix}", ticks=range(start, stop), offset=-start, **options)
        for start, stop in ((0, 23), (23, 40), (40, 60))
    ]


@pytest.mark.parametrize(
    ("suffix", "options"),
    [(".mp4", {}), (".mkv", {}), (".ts", {}), (".mov", {"codec": "libx265", "encoder_options": QUIET_X265})],
)
def test_times_run_on_and_chunks_are_decoded_by_seeking(tmp_path, monkeypatch, suffix, options):
    monkeypatch.setattr(chunks, "CHUNK_SAMPLES", 3)
    monkeypatch.setattr("brdemo.features.image_source.decode_chunks_sequential", None)
    times, metadata = read_sample_clocks(join_videos(write_chapters(tmp_path, suffix, **options)))
    assert times == EXPECTED_SAMPLE_TIMES
    assert (metadata.duration, metadata.warnings) == (pytest.approx(6), [])


def test_clip_spans_the_boundaries_between_files(tmp_path):
    transcode_clip(join_videos(write_chapters(tmp_path)), tmp_path / "clip.mp4", 2, 5, SOURCE_QUALITY)
    assert read_sample_clocks(tmp_path / "clip.mp4")[0] == pytest.approx([2.2, 2.7, 3.2, 3.7, 4.2, 4.7], abs=0.08)


def test_first_frame_follows_the_last_although_the_audio_is_longer(tmp_path):
    times, metadata = read_sample_clocks(join_videos(write_chapters(tmp_path, ".mkv", audio_seconds=3)))
    assert (times, metadata.duration) == (EXPECTED_SAMPLE_TIMES, pytest.approx(6, abs=0.01))


def test_audio_runs_on(tmp_path):
    recording = join_videos([write_clock_video(tmp_path / name, audio_seconds=6) for name in ("a.mp4", "b.mp4")])
    audio = decode_audio(recording, 7, 11, AudioFormat(8000, 1))
    audible_times = [time for time, frame in audio if np.abs(frame.to_ndarray()).max() > 0.1]
    assert audible_times[0] == pytest.approx(2, abs=0.1)


def test_content_hash_depends_on_every_file_and_their_order(tmp_path):
    first, second, third = write_chapters(tmp_path)
    recordings = [[first], [first, second], [second, first], [first, third]]
    assert len({compute_content_hash(join_videos(paths)) for paths in recordings}) == 4


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("b.mp4", {"size": (32, 24)}, r"a\.mp4 and b\.mp4 differ in their frame size \(64 x 48 and 32 x 24\)"),
        ("b.mp4", {"codec": "mpeg4"}, "video codec"),
        ("b.mkv", {}, "container"),
        ("b.mp4", {"audio_seconds": 6}, "audio"),
    ],
)
def test_files_of_different_formats_are_refused(tmp_path, name, options, message):
    with pytest.raises(InputError, match=f"cannot be joined: .*{message}"):
        join_videos([write_clock_video(tmp_path / "a.mp4"), write_clock_video(tmp_path / name, **options)])


def test_missing_and_truncated_files_are_refused(tmp_path):
    first, second = (write_clock_video(tmp_path / name) for name in ("a.mkv", "b.mkv"))
    with pytest.raises(InputError, match=r"cannot be joined: c\.mkv cannot be opened"):
        join_videos([first, tmp_path / "c.mkv"])
    first.write_bytes(first.read_bytes()[:-800])
    with pytest.raises(InputError, match=r"a\.mkv is incomplete\. Partial video"):
        join_videos([first, second])


@pytest.mark.parametrize(
    "names",
    [
        ["GX010007.MP4", "GX020007.MP4"],
        ["GOPR0012.MP4", "GP010012.MP4", "GP020012.MP4"],
        ["DJI_0004_001.MP4", "DJI_0004_002.MP4"],
        ["cage 3 part9.mov", "cage 3 part10.mov"],
    ],
)
def test_chapters_are_recognised_in_recording_order(names):
    paths = list(map(Path, names))
    assert find_chapter_groups([Path("GX010008.MP4"), *reversed(paths)]) == [paths]
    assert describe_chapters(paths).startswith(f"{', '.join(names)} look like one recording")


@pytest.mark.parametrize(
    "names",
    [
        ["GX010007.MP4", "GX010008.MP4"],
        ["a/GX010007.MP4", "b/GX020007.MP4"],
        ["trial_1.mp4", "trial_2.mp4"],
        ["attempt1.mp4", "attempt2.mp4"],
        ["part1.mp4", "part3.mp4"],
    ],
)
def test_separate_recordings_are_not_chapters(names):
    assert describe_chapters(map(Path, names)) == ""
