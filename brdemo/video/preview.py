"""Thumbnails, single images and low-resolution previews of a video."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from brdemo.segments import TimeRange
from brdemo.utils.progress import ProgressCallback, no_progress
from brdemo.video.audio import AudioFormat
from brdemo.video.frames import ImageArray, get_fitted_size
from brdemo.video.pyav_reader import open_pyav
from brdemo.video.seeking import can_seek, decode_frames_from
from brdemo.video.transcode import TranscodePreset, transcode_clip
from brdemo.video.transforms import FrameTransform
from brdemo.video.workers import run_in_worker

THUMBNAIL_SIDE = 320
PREVIEW_QUALITY = TranscodePreset("Preparing the player", 640, 30, AudioFormat())
# Long previews get a lower frame rate, because the wait then matters more than smooth motion.
LONG_PREVIEW_RATE, LONG_PREVIEW_SECONDS = 15, 60


def extract_thumbnails(path: Path, ranges: Sequence[TimeRange], longest_side: int = THUMBNAIL_SIDE) -> list[ImageArray]:
    """Return one image from within each of the ascending time `ranges`."""
    return list(run_in_worker(_extract_thumbnails_in_worker, path, (ranges, longest_side)))


def _extract_thumbnails_in_worker(path: Path, ranges: Sequence[TimeRange], longest_side: int) -> Iterator[ImageArray]:
    with open_pyav(path) as reader:
        # Frame threading would decode several frames for each requested one.
        reader.codec.thread_type = "SLICE"
        is_seekable, frames = can_seek(path, reader), reader.iter_frames()
        time, frame = next(frames)
        for start, end in ranges:
            middle = (start + end) / 2
            if is_seekable and middle - time > 1:
                time, frame = next(frames := reader.iter_frames(middle))
            # The keyframe before the middle is the cheapest frame, and is used if it lies well inside the range.
            while time < (start + middle) / 2 and (next_frame := next(frames, None)):
                if next_frame[0] >= end:
                    frames = chain([next_frame], frames)
                    break
                time, frame = next_frame
            yield frame.to_image(*get_fitted_size(frame, longest_side))


def decode_first_image(path: Path, transform: FrameTransform) -> ImageArray:
    """Return a photo, or the first frame of a video, after `transform`."""
    (image,) = run_in_worker(_decode_first_image_in_worker, path, (transform,))
    return image


def _decode_first_image_in_worker(path: Path, transform: FrameTransform) -> Iterator[ImageArray]:
    yield transform.apply(next(decode_frames_from(path, 0))[1])


def write_preview(
    path: Path, output_path: Path, start: float = 0, end: float = math.inf, progress: ProgressCallback = no_progress
) -> None:
    """Write a small H.264 copy of `start` to `end` seconds of the video, with audio."""
    (duration,) = run_in_worker(_read_header_duration, path)
    is_long = min(end, duration or end) - start >= LONG_PREVIEW_SECONDS
    preset = replace(PREVIEW_QUALITY, max_frame_rate=LONG_PREVIEW_RATE) if is_long else PREVIEW_QUALITY
    transcode_clip(path, output_path, start, end, preset, progress)


def _read_header_duration(path: Path) -> Iterator[float]:
    with open_pyav(path) as reader:
        yield reader.duration
