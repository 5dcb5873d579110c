"""The sampling grid, and the frame and reader protocols that every decoder implements."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from brdemo.regions import Region

ImageArray = NDArray[np.uint8]
"""Upright RGB pixels of shape (height, width, 3). A `FrameTransform` may add a channel."""

SAMPLES_PER_SECOND = 2
# Optical flow divides each sample's half second into this many steps.
SUBSTEPS_PER_SAMPLE = 5
# In seconds. Times that differ by less are equal.
TIME_TOLERANCE = 1e-4
# An image is blank if the range of each channel is at most this many 8-bit levels.
BLANK_RANGE = 6


def get_sample_time(index: int) -> float:
    """Return the time in seconds of sample `index`: the middle of the half second that it represents."""
    return (index + 0.5) / SAMPLES_PER_SECOND


def count_samples(duration: float) -> int:
    """Return the number of samples, at least 1, in `duration` seconds."""
    return max(1, math.ceil(duration * SAMPLES_PER_SECOND - 0.5))


def is_blank(image: ImageArray) -> bool:
    """Return whether `image` is one flat colour."""
    return bool(np.ptp(image[::4, ::4, :3], (0, 1)).max() <= BLANK_RANGE)


class Frame(Protocol):
    """A decoded frame whose pixels are converted on demand."""

    @property
    def av_frame(self) -> Any:
        """The underlying `av.VideoFrame`, before rotation and flipping."""

    @property
    def aspect(self) -> float:
        """The display aspect ratio, width / height."""

    def to_image(self, width: int, height: int) -> ImageArray:
        """Return the upright RGB image, resized to `width` x `height`."""

    def crop(self, region: Region | None) -> "Frame":
        """Return the part of the upright frame within `region` at full resolution, or with None this frame."""


class FrameReader(Protocol):
    """A source of timed frames."""

    @property
    def duration(self) -> float:
        """In seconds: the header's value (0 if absent) until all frames are read, then the decoded duration."""

    def iter_frames(self) -> Iterator[tuple[float, Frame]]:
        """Yield `(seconds since the video's first frame, frame)` in presentation order."""


class FileReader(FrameReader, Protocol):
    """A reader that yields every decodable frame of a file."""

    is_damaged: bool


def select_frames_at(reader: FrameReader, times: Sequence[float]) -> Iterator[Frame]:
    """Yield the frame displayed at each of the ascending `times`. Stop early if the video ends first."""
    index = 0
    displayed: Frame | None = None
    for time, frame in reader.iter_frames():
        while displayed is not None and times[index] < time - TIME_TOLERANCE:
            yield displayed
            if (index := index + 1) == len(times):
                return
        displayed = frame
    while displayed is not None and index < len(times) and times[index] <= max(reader.duration, get_sample_time(0)):
        yield displayed
        index += 1


def get_fitted_size(frame: Frame, longest_side: int) -> tuple[int, int]:
    """Return `(width, height)` at the frame's aspect ratio, rounded to the even sizes that H.264 requires."""
    width, height = min(frame.aspect, 1) * longest_side, min(1 / frame.aspect, 1) * longest_side
    return max(2, 2 * round(width / 2)), max(2, 2 * round(height / 2))
