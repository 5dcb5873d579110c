"""Decodes and resamples a time range of a video's audio for the AAC encoder."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

from brdemo.video.pyav_reader import PyAVReader, open_pyav
from brdemo.video.seeking import can_seek

AAC_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000, 64000, 88200, 96000)
AAC_LAYOUTS = {1: "mono", 2: "stereo", 3: "3.0", 4: "4.0", 5: "5.0", 6: "5.1", 8: "7.1"}
# A shorter gap between audio timestamps is a rounding error.
MIN_GAP_SECONDS = 0.25
SILENT_FRAME_SAMPLES = 1024


@dataclass(frozen=True)
class AudioFormat:
    """A sample rate and channel count that AAC supports."""

    sample_rate: int = 44_100
    channel_count: int = 2

    @property
    def layout(self) -> str:
        return AAC_LAYOUTS[self.channel_count]

    @classmethod
    def from_stream(cls, stream: av.AudioStream) -> "AudioFormat":
        """Return the supported format that is closest to that of `stream`."""
        sample_rate, channel_count = stream.codec_context.sample_rate, stream.codec_context.layout.nb_channels
        return cls(
            min(AAC_RATES, key=lambda supported_rate: abs(supported_rate - sample_rate)),
            channel_count if channel_count in AAC_LAYOUTS else 2,
        )


def get_audio_stream(reader: PyAVReader) -> av.AudioStream | None:
    """Return the first audio stream that has a decoder, if any."""
    return next((stream for stream in reader.container.streams.audio if stream.codec_context), None)


def decode_audio(
    path: Path, start: float, end: float, audio_format: AudioFormat
) -> Iterator[tuple[float, av.AudioFrame]]:
    """Yield `(seconds since start, frame)` for the audio from `start` to `end` seconds, trimmed to the sample.

    Timestamp gaps are filled with silence. The audio ends at the first decoding error.
    """
    written_samples, total_samples = 0, (end - start) * audio_format.sample_rate
    for offset, samples in _decode_with_offsets(path, start, audio_format):
        if offset >= total_samples:
            yield from _generate_silence(written_samples, round(total_samples), audio_format)
            return
        yield from _generate_silence(written_samples, offset, audio_format)
        written_samples = max(written_samples, offset)
        trimmed = samples[:, written_samples - offset : round(min(total_samples - offset, samples.shape[1]))]
        if trimmed.size:
            yield written_samples / audio_format.sample_rate, _create_frame(trimmed, audio_format)
            written_samples += trimmed.shape[1]


def pad_with_silence(
    audio: Iterator[tuple[float, av.AudioFrame]], seconds: float, audio_format: AudioFormat
) -> Iterator[tuple[float, av.AudioFrame]]:
    """Yield the timed frames of `audio`, followed by silence up to `seconds`."""
    written_samples = 0
    for time, frame in audio:
        written_samples += frame.samples
        yield time, frame
    yield from _generate_silence(written_samples, round(seconds * audio_format.sample_rate), audio_format)


def _decode_with_offsets(path: Path, start: float, audio_format: AudioFormat) -> Iterator[tuple[int, np.ndarray]]:
    """Yield `(offset in samples from start, samples)`. Timestamps that jump backwards are ignored."""
    with open_pyav(path) as probe_reader:
        origin = (probe_reader.get_first_frame().pts or 0) * probe_reader.time_base
        should_seek = start > 1 and can_seek(path, probe_reader)
    with open_pyav(path) as reader, suppress(av.FFmpegError, ValueError):
        if (stream := get_audio_stream(reader)) is None:
            return
        if should_seek:
            reader.container.seek(int((origin + start - 1) * av.time_base))
        resampler = av.AudioResampler("fltp", audio_format.layout, audio_format.sample_rate)
        offset, expected_time = 0, origin + start
        for frame_index, source_frame in enumerate(reader.container.decode(stream)):
            assert isinstance(source_frame, av.AudioFrame)
            frame_time = expected_time if source_frame.time is None else source_frame.time
            if frame_index == 0 or frame_time - expected_time > MIN_GAP_SECONDS:
                offset += round((frame_time - expected_time) * audio_format.sample_rate)
            expected_time, source_frame.pts = frame_time + source_frame.samples / source_frame.sample_rate, None
            for frame in resampler.resample(source_frame):
                yield offset, frame.to_ndarray()
                offset += frame.samples


def _generate_silence(
    start_offset: int, stop_offset: int, audio_format: AudioFormat
) -> Iterator[tuple[float, av.AudioFrame]]:
    for offset in range(start_offset, stop_offset, SILENT_FRAME_SAMPLES):
        samples = np.zeros((audio_format.channel_count, min(stop_offset - offset, SILENT_FRAME_SAMPLES)), np.float32)
        yield offset / audio_format.sample_rate, _create_frame(samples, audio_format)


def _create_frame(samples: np.ndarray, audio_format: AudioFormat) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples), "fltp", audio_format.layout)
    frame.sample_rate = audio_format.sample_rate
    return frame
