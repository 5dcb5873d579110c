"""Transcodes a time range of a video to MP4: as a preview, a streaming segment or a source-quality clip."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av

from brdemo.regions import Region
from brdemo.utils.filesystem import atomic_write
from brdemo.utils.progress import ProgressCallback, no_progress
from brdemo.video.audio import AudioFormat, decode_audio, get_audio_stream, pad_with_silence
from brdemo.video.frames import get_fitted_size
from brdemo.video.overlay import Sprite, draw_sprites
from brdemo.video.pyav_frame import PyAVFrame
from brdemo.video.pyav_reader import PyAVReader, open_pyav
from brdemo.video.seeking import iter_reader_frames
from brdemo.video.workers import report_position, run_in_worker
from brdemo.video.writer import EncoderOptions, write_video
from brdemo.video.yuv import convert_to_yuv

# Callers round times to this, so a frame that starts this much after a time counts as starting at it.
ROUNDING_SECONDS = 0.001
# A nominal rate above MAX_RATE is really a time base, as in browser recordings. FALLBACK_RATE replaces it.
MAX_RATE, FALLBACK_RATE = 240, 30


@dataclass(frozen=True)
class TranscodePreset:
    """Output limits and encoder options. `stage` is the name under which progress is reported."""

    stage: str
    longest_side: float = math.inf
    max_frame_rate: int = MAX_RATE
    audio_format: AudioFormat | None = None
    """None selects the format closest to the source's."""
    encoder_options: EncoderOptions = EncoderOptions()  # noqa: RUF009


SOURCE_QUALITY = TranscodePreset("Writing the clip", encoder_options=EncoderOptions(crf=16, audio_bit_rate=128_000))
STREAMING_QUALITY = TranscodePreset(
    "Preparing the player", 960, 30, AudioFormat(), EncoderOptions("ultrafast", 25, fragmented=True)
)


def transcode_clip(
    path: Path,
    output_path: Path,
    start: float,
    end: float,
    preset: TranscodePreset,
    progress: ProgressCallback = no_progress,
    *,
    region: Region | None = None,
    sprites: Sequence[Sprite] = (),
) -> None:
    """Write `start` to `end` seconds of `path` as upright H.264 and AAC at a constant frame rate.

    The frames are cropped to `region`, and then `sprites` are drawn on them, timed from `start`.
    """
    with atomic_write(output_path) as temp_path:
        total_seconds = 0.0

        def report_progress(position_seconds: float) -> None:
            progress(preset.stage, max(position_seconds - start, 0), total_seconds)

        for duration in run_in_worker(
            _transcode_in_worker, path, (temp_path, start, end, preset, region, sprites), on_heartbeat=report_progress
        ):
            total_seconds = max(min(end, duration) - start, 0)


def read_display_size(path: Path) -> tuple[int, int]:
    """Return the `(width, height)` at which `transcode_clip` writes `path` when it is neither limited nor cropped."""
    (size,) = run_in_worker(_read_display_size_in_worker, path)
    return size


def _read_display_size_in_worker(path: Path) -> Iterator[tuple[int, int]]:
    with open_pyav(path) as reader:
        yield _get_display_size(reader.wrap_frame(reader.get_first_frame()))


def get_frame_rate(reader: PyAVReader) -> Fraction:
    """Return the nominal frame rate, or `FALLBACK_RATE` if it is implausible."""
    rate = Fraction(1 / reader.frame_duration).limit_denominator(1001)
    return rate if 0 < rate <= MAX_RATE else Fraction(FALLBACK_RATE)


def _get_display_size(frame: PyAVFrame, longest_side: float = math.inf) -> tuple[int, int]:
    """Return the display `(width, height)` of `frame`, limited to `longest_side`."""
    width, height = frame.av_frame.width * frame.pixel_aspect, frame.av_frame.height
    return get_fitted_size(frame, round(min(longest_side, max(width, height))))


def _transcode_in_worker(
    path: Path,
    output_path: Path,
    start: float,
    end: float,
    preset: TranscodePreset,
    region: Region | None,
    sprites: Sequence[Sprite],
) -> Iterator[float]:
    """Yield the header's duration for progress reporting, then write the clip."""
    with open_pyav(path) as reader:
        first_frame = reader.wrap_frame(reader.get_first_frame()).crop(region)
        size = _get_display_size(first_frame, preset.longest_side)
        rate = min(get_frame_rate(reader), Fraction(preset.max_frame_rate))
        audio: Iterator[tuple[float, av.AudioFrame]] = iter(())
        if stream := get_audio_stream(reader):
            audio_format = preset.audio_format or AudioFormat.from_stream(stream)
            audio = decode_audio(path, start, end, audio_format)
            if preset.encoder_options.fragmented:  # A player would stall where the audio ends.
                audio = pad_with_silence(audio, end - start, audio_format)
        yield reader.duration
        frames = _resample_frames(
            path, reader, start, end, rate, lambda frame: convert_to_yuv(frame.crop(region), size)
        )
        write_video(
            output_path, draw_sprites(frames, sprites) if sprites else frames, rate, audio, preset.encoder_options
        )


def _resample_frames(
    path: Path,
    reader: PyAVReader,
    start: float,
    end: float,
    rate: Fraction,
    convert_frame: Callable[[PyAVFrame], av.VideoFrame],
) -> Iterator[tuple[float, av.VideoFrame]]:
    """Yield `(seconds since start, image)` for every output frame, repeating a source frame while it is displayed."""
    start_index = round(start * rate)
    output_index, image = -1, None

    def repeat_until(stop: int) -> Iterator[tuple[float, av.VideoFrame]]:
        for index in range(output_index, stop):
            report_position(start + index / float(rate))
            if image is not None:
                yield index / float(rate), image

    for time, frame in iter_reader_frames(path, reader, start + ROUNDING_SECONDS):
        if image is not None and time >= end - ROUNDING_SECONDS:
            break
        if (next_index := 0 if image is None else round(time * rate) - start_index) > output_index:
            yield from repeat_until(next_index)
            assert isinstance(frame, PyAVFrame)
            output_index, image = next_index, convert_frame(frame)
    else:
        end = min(end, reader.duration)
    yield from repeat_until(max(output_index + 1, round(end * rate) - start_index))
