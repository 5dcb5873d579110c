"""Transforms that turn decoded frames into the input image of an image encoder."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from brdemo.regions import Region
from brdemo.video.frames import Frame, FrameReader, ImageArray, is_blank, select_frames_at

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
# A wider or taller frame is squashed to this ratio, so that the bars never fill most of the square.
MAX_LETTERBOX_ASPECT = 16 / 9


class FrameTransform(Protocol):
    """Produces one encoder input from the frames around a sample."""

    offsets: ClassVar[tuple[float, ...]]
    """The ascending offsets in seconds, relative to the sample, of the frames that `apply` takes."""

    def apply(self, *frames: Frame) -> ImageArray:
        """Return the encoder input for one frame per entry of `offsets`. A repeated frame is the same object."""

    def make_blank_image(self) -> ImageArray:
        """Return a black encoder input, which replaces a sample that cannot be decoded."""

    def is_blank(self, image: ImageArray) -> bool:
        """Return whether the encoder input `image` shows nothing. It is then not encoded, and gets no action."""


@dataclass(frozen=True)
class CroppedTransform:
    """A transform of the part of each frame within `region`, or of the whole frame if that is None."""

    transform: FrameTransform
    region: Region | None = None


@dataclass(frozen=True)
class SquareResize:
    """Resizes one frame to `side` x `side` pixels by squashing, by letterboxing or else by a centre crop."""

    side: int
    squash: bool
    letterbox: bool = False
    offsets: ClassVar[tuple[float, ...]] = (0,)

    def apply(self, *frames: Frame) -> ImageArray:
        (frame,) = frames
        if self.squash:
            return frame.to_image(self.side, self.side)
        if self.letterbox:
            return letterbox_frame(frame, self.side)
        aspect = min(max(frame.aspect, 1 / 8), 8)
        width, height = round(self.side * max(aspect, 1)), round(self.side * max(1 / aspect, 1))
        top, left = (height - self.side) // 2, (width - self.side) // 2
        return frame.to_image(width, height)[top : top + self.side, left : left + self.side]

    def make_blank_image(self) -> ImageArray:
        return np.zeros((self.side, self.side, 3), np.uint8)

    def is_blank(self, image: ImageArray) -> bool:
        return is_blank(image)


def letterbox_frame(frame: Frame, side: int) -> ImageArray:
    """Return the whole frame, centred between black bars in a square of `side` pixels."""
    aspect = min(max(frame.aspect, 1 / MAX_LETTERBOX_ASPECT), MAX_LETTERBOX_ASPECT)
    width, height = round(side * min(aspect, 1)), round(side * min(1 / aspect, 1))
    image = frame.to_image(width, height)
    # Bars of another colour would make a blank frame look like content.
    square = np.full((side, side, 3), image[0, 0] if is_blank(image) else 0, np.uint8)
    top, left = (side - height) // 2, (side - width) // 2
    square[top : top + height, left : left + width] = image
    return square


@dataclass(frozen=True)
class MotionTransform:
    """Resizes the whole frame, in landscape or portrait like the video, and adds a motion channel.

    That fourth channel is each pixel's total change in luma over the half second around the frame.
    """

    long_side: int
    short_side: int
    offsets: ClassVar[tuple[float, ...]] = (-0.25, -0.125, 0, 0.125, 0.25)
    # Motion is measured on frames downscaled by this factor, which averages out noise.
    DOWNSCALE_FACTOR: ClassVar[int] = 4

    def apply(self, *frames: Frame) -> ImageArray:
        middle_frame = frames[len(frames) // 2]
        width, height = self.long_side, self.short_side
        if middle_frame.aspect < 1:
            width, height = height, width
        motion = _compute_motion(frames, width // self.DOWNSCALE_FACTOR, height // self.DOWNSCALE_FACTOR)
        upscaled = motion.repeat(self.DOWNSCALE_FACTOR, 0).repeat(self.DOWNSCALE_FACTOR, 1)
        return np.dstack([middle_frame.to_image(width, height), upscaled])

    def make_blank_image(self) -> ImageArray:
        return np.zeros((self.short_side, self.long_side, 4), np.uint8)

    def is_blank(self, image: ImageArray) -> bool:
        return is_blank(image)


def _compute_motion(frames: Sequence[Frame], width: int, height: int) -> ImageArray:
    """Return the summed absolute luma differences of consecutive `frames`, in 8-bit levels, shape (height, width)."""
    luma = np.stack([frame.to_image(width, height) @ LUMA for frame in frames])
    return np.abs(np.diff(luma, axis=0)).sum(0).round().clip(max=255).astype(np.uint8)


def get_required_times(
    times: Sequence[float], transforms: Sequence[CroppedTransform], video_duration: float
) -> list[float]:
    """Return the sorted frame times that `transforms` need for samples at `times`, which are among them."""
    offsets = _merge_offsets(transforms)
    return sorted({_add_offset(time, offset, video_duration) for time in times for offset in offsets})


def transform_frames(
    reader: FrameReader, times: Sequence[float], transforms: Sequence[CroppedTransform], video_duration: float
) -> Iterator[tuple[list[ImageArray], Frame]]:
    """Yield one image per transform, and the uncropped frame that is displayed, for each of the ascending `times`.

    Stop early if the video ends.
    """
    offsets, pending_times = _merge_offsets(transforms), deque(times)
    required_times = get_required_times(times, transforms, video_duration)
    buffered_frames: dict[float, Frame] = {}
    for current_time, frame in zip(required_times, select_frames_at(reader, required_times), strict=False):
        buffered_frames[current_time] = frame
        while pending_times and _add_offset(pending_times[0], offsets[-1], video_duration) <= current_time:
            time = pending_times.popleft()
            frames = {offset: buffered_frames[_add_offset(time, offset, video_duration)] for offset in offsets}
            yield [_apply_cropped(cropped, frames) for cropped in transforms], frames[0]
        buffered_frames = {
            frame_time: buffered_frame
            for frame_time, buffered_frame in buffered_frames.items()
            if pending_times and frame_time >= _add_offset(pending_times[0], offsets[0], video_duration)
        }


def _apply_cropped(cropped: CroppedTransform, frames_by_offset: dict[float, Frame]) -> ImageArray:
    frames = [frames_by_offset[offset] for offset in cropped.transform.offsets]
    crops = {id(frame): frame.crop(cropped.region) for frame in frames}
    return cropped.transform.apply(*(crops[id(frame)] for frame in frames))


def _merge_offsets(transforms: Sequence[CroppedTransform]) -> list[float]:
    return sorted({0, *(offset for cropped in transforms for offset in cropped.transform.offsets)})


def _add_offset(time: float, offset: float, video_duration: float) -> float:
    return min(max(time + offset, 0), max(video_duration, time))
