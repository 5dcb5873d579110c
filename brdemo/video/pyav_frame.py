"""Converts a decoded PyAV frame to the RGB image that a player displays: upright, deinterlaced and in SDR."""

from dataclasses import dataclass, replace

import av
import numpy as np
from av.video.reformatter import Interpolation

from brdemo.regions import Region
from brdemo.video import hdr
from brdemo.video.frames import ImageArray
from brdemo.video.scaler import PixelBox, Scaler

# Without full chroma interpolation and accurate rounding, the cosine similarity to the embeddings of images resized by
# Pillow falls from 0.99 to 0.96.
INTERPOLATION = Interpolation.BICUBIC | Interpolation.FULL_CHR_H_INT | Interpolation.ACCURATE_RND
# In pixels: one chroma sample at the coarsest subsampling, and a line of both fields.
MIN_CROP_SIDE = 4


@dataclass(frozen=True)
class Orientation:
    """The operations that turn stored pixels upright, in the order of application."""

    transpose: bool = False
    flip_horizontal: bool = False
    flip_vertical: bool = False

    @classmethod
    def from_frame(cls, frame: av.VideoFrame) -> "Orientation":
        """Read the orientation from the display matrix of `frame`."""
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls()
        # A stored pixel (x, y) is shown at (a x + c y, b x + d y).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        return cls(True, c < 0, b < 0) if abs(b) > abs(a) else cls(False, a < 0, d < 0)

    @property
    def is_mirrored(self) -> bool:
        return self.transpose ^ self.flip_horizontal ^ self.flip_vertical

    def get_stored_box(self, region: Region, frame_width: int, frame_height: int) -> PixelBox:
        """Return the pixels of a stored frame of this size that are displayed in `region`."""
        horizontal = (1 - region.x - region.width if self.flip_horizontal else region.x), region.width
        vertical = (1 - region.y - region.height if self.flip_vertical else region.y), region.height
        if self.transpose:
            horizontal, vertical = vertical, horizontal
        (left, width), (top, height) = _to_pixels(*horizontal, frame_width), _to_pixels(*vertical, frame_height)
        return left, top, width, height


def _to_pixels(start: float, size: float, frame_side: int) -> tuple[int, int]:
    """Convert fractions of `frame_side` to a start and a size in pixels. An even start preserves the field order."""
    pixel_count = min(max(round(size * frame_side), MIN_CROP_SIDE), frame_side)
    return min(max(round(start * frame_side), 0), frame_side - pixel_count) // 2 * 2, pixel_count


@dataclass(frozen=True)
class PyAVFrame:
    """A `Frame` that wraps an `av.VideoFrame`."""

    av_frame: av.VideoFrame
    pixel_aspect: float
    orientation: Orientation
    scaler: Scaler

    @property
    def aspect(self) -> float:
        aspect = self.av_frame.width * self.pixel_aspect / self.av_frame.height
        return 1 / aspect if self.orientation.transpose else aspect

    @property
    def is_hdr(self) -> bool:
        return self.av_frame.color_trc in (hdr.PQ, hdr.HLG)

    def to_image(self, width: int, height: int) -> ImageArray:
        """Return the upright RGB image, resized to `width` x `height`."""
        orientation = self.orientation
        if orientation.transpose:
            width, height = height, width
        pixels = self._resize_to_rgb(width, height)
        if orientation.transpose:
            pixels = pixels.swapaxes(0, 1)
        flipped = pixels[:: -1 if orientation.flip_vertical else 1, :: -1 if orientation.flip_horizontal else 1]
        return np.ascontiguousarray(flipped, dtype=np.uint8)

    def crop(self, region: Region | None) -> "PyAVFrame":
        """Return the part of the upright frame within `region`, without copying pixels, or with None this frame."""
        if region is None:
            return self
        box = self.orientation.get_stored_box(region, self.av_frame.width, self.av_frame.height)
        return replace(self, av_frame=self.scaler.crop(self.av_frame, box))

    def _resize_to_rgb(self, width: int, height: int) -> np.ndarray:
        av_frame = self.av_frame
        pixel_format = "rgb48le" if self.is_hdr else "rgb24"
        if av_frame.interlaced_frame:  # The two fields were captured at different times, so one is dropped.
            lines = self.scaler.reformat(
                av_frame, width, av_frame.height, pixel_format, interpolation=INTERPOLATION
            ).to_ndarray()
            field: np.ndarray = np.ascontiguousarray(lines[::2])
            av_frame = av.VideoFrame.from_ndarray(field, pixel_format)
        pixels = self.scaler.reformat(av_frame, width, height, pixel_format, interpolation=INTERPOLATION).to_ndarray()
        return hdr.tone_map_to_sdr(pixels.astype(np.uint16), self.av_frame.color_trc) if self.is_hdr else pixels
