"""Each sample is the right frame, whether chunks are decoded by seeking or sequentially."""

import pytest

from brdemo.video import chunks
from brdemo.video.probe import probe_video
from tests.video.clips import EXPECTED_SAMPLE_TIMES, read_sample_clocks, write_clock_video


def test_each_sample_is_the_frame_displayed_at_its_time(clip, monkeypatch):
    assert read_sample_clocks(clip)[0] == EXPECTED_SAMPLE_TIMES
    monkeypatch.setattr(chunks, "CHUNK_SAMPLES", 3)
    times, metadata = read_sample_clocks(clip)
    assert times == EXPECTED_SAMPLE_TIMES
    assert (metadata.duration, metadata.warnings) == (pytest.approx(6, abs=0.11), [])


def test_concurrent_chunk_decoding_returns_the_same_frames(indexed_clip, monkeypatch):
    monkeypatch.setattr("brdemo.features.prefetch.cpu_count", lambda: 6)
    monkeypatch.setattr(chunks, "CHUNK_SAMPLES", 3)
    monkeypatch.setattr("brdemo.features.image_source.decode_chunks_sequential", None)
    assert len(chunks.split_into_chunks(probe_video(indexed_clip[0]), "pyav")) >= 3
    assert read_sample_clocks(indexed_clip[0])[0] == EXPECTED_SAMPLE_TIMES


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.flv"])
def test_later_chunks_are_decoded_by_seeking(tmp_path, monkeypatch, name):
    monkeypatch.setattr(chunks, "CHUNK_SAMPLES", 3)
    monkeypatch.setattr("brdemo.features.image_source.decode_chunks_sequential", None)
    assert read_sample_clocks(write_clock_video(tmp_path / name, offset=1000))[0] == EXPECTED_SAMPLE_TIMES


def test_a_single_frame_is_a_video(tmp_path):
    assert read_sample_clocks(write_clock_video(tmp_path / "one.mp4", ticks=[40]))[0] == pytest.approx([4], abs=0.08)
