"""Truncated files, timestamp gaps and raw streams without a frame rate."""

import gc
import weakref

import pytest

from brdemo.video.probe import probe_video
from brdemo.video.pyav_reader import open_pyav
from tests.video.clips import NO_B_FRAMES, read_sample_clocks, write_clock_video, write_paused_video


@pytest.mark.parametrize("name", ["half.mp4", "half.mkv", "half.avi", "half.flv"])
@pytest.mark.parametrize("padding", [b"", b"\0"], ids=["cut", "zeroed"])
def test_truncated_file_is_decoded_with_a_warning(tmp_path, name, padding):
    options = {"movflags": "faststart"} if name.endswith("mp4") else {}
    settings = {"g": "1", "bf": "0"}
    data = write_clock_video(tmp_path / name, options=options, encoder_options=settings, size=(640, 480)).read_bytes()
    (tmp_path / name).write_bytes(data[: len(data) * 3 // 5] + padding * (len(data) * 2 // 5))
    times, metadata = read_sample_clocks(tmp_path / name)
    assert 1 < metadata.duration < 4.5
    assert times == pytest.approx([index / 2 + 0.2 for index in range(len(times))], abs=0.11)
    assert "Partial video" in metadata.warnings[0]


def test_closed_reader_is_freed_without_garbage_collection(tmp_path):
    path = write_clock_video(tmp_path / "a.mp4")
    gc.disable()
    try:
        with open_pyav(path) as reader:
            reader.get_first_frame()
            reference = weakref.ref(reader)
        del reader
        assert reference() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("name", ["paused.ts", "paused.mp4", "paused.mkv"])
@pytest.mark.parametrize("pause", [240, 90_000])
def test_timestamp_gap_counts_towards_the_duration(tmp_path, name, pause):
    metadata = probe_video(write_paused_video(tmp_path / name, pause))
    assert (metadata.duration, metadata.warnings) == (pytest.approx(6 + pause / 10, abs=0.11), [])


def test_single_outlier_timestamp_is_ignored(tmp_path):
    recordings = [(range(30), 0), ([30], 50_000), (range(31, 60), 0)]
    clips = [
        write_clock_video(tmp_path / "part.ts", ticks=ticks, offset=offset, encoder_options=NO_B_FRAMES).read_bytes()
        for ticks, offset in recordings
    ]
    (tmp_path / "glitch.ts").write_bytes(b"".join(clips))
    assert probe_video(tmp_path / "glitch.ts").duration == pytest.approx(6, abs=0.11)


def strip_vui_timing(stream):
    """Remove the VUI timing information, which x264 always writes, from the SPS of a raw H.264 `stream`."""
    start = stream.index(b"\0\0\x01\x67") + 4
    end = stream.index(b"\0\0\0\x01", start)
    bits, bit_offset = "".join(f"{byte:08b}" for byte in stream[start:end]), 24
    for field in "nnnn1nn111":  # Exp-Golomb numbers (n) and flags (1), up to the VUI flag.
        bit_offset += 2 * (bits.index("1", bit_offset) - bit_offset) + 1 if field == "n" else 1
    kept_bits = (bits[:bit_offset] + "01").ljust(8 * ((bit_offset + 9) // 8), "0")
    return stream[:start] + int(kept_bits, 2).to_bytes(len(kept_bits) // 8, "big") + stream[end:]


@pytest.mark.parametrize("format_name", ["h264", "h265", "mjpeg"])
def test_raw_stream_without_a_frame_rate_defaults_to_25_fps(tmp_path, format_name):
    path = tmp_path / f"camera.{format_name}"
    if format_name == "h264":
        write_clock_video(path, encoder_options={"profile": "baseline", "g": "99"} | NO_B_FRAMES)
        path.write_bytes(strip_vui_timing(path.read_bytes()))
    elif format_name == "h265":
        write_clock_video(path, "libx265", encoder_options={"x265-params": "log-level=none:vui-timing-info=0"})
    else:
        write_clock_video(path, "mjpeg", pix_fmt="yuvj420p")
    times, metadata = read_sample_clocks(path)
    assert metadata.duration == pytest.approx(60 / 25)
    assert times == pytest.approx([0.6, 1.8, 3.1, 4.3, 5.6], abs=0.08)
    assert "25 frames a second" in metadata.warnings[0]
