"""Converts frames to upright yuv420p for the encoder, and gives access to their planes as arrays."""

import av
import numpy as np
from av.video.reformatter import ColorRange, Interpolation

from brdemo.video.frames import ImageArray
from brdemo.video.pyav_frame import Orientation, PyAVFrame

ENCODER_FORMAT = "yuv420p"
# FFmpeg's number for the colour matrix with which RGB images are converted.
BT601 = 6
COLOR_ATTRIBUTES = ("colorspace", "color_range", "color_primaries", "color_trc")
UPRIGHT = Orientation()


def get_planes(frame: av.VideoFrame) -> list[np.ndarray]:
    """Return a (height, width) view of each plane of an 8-bit planar `frame`."""
    return [
        np.ndarray((plane.height, plane.width), np.uint8, plane, strides=(plane.line_size, 1)) for plane in frame.planes
    ]


def copy_frame(frame: av.VideoFrame, orientation: Orientation = UPRIGHT) -> av.VideoFrame:
    """Return a writable copy of the yuv420p `frame`, turned by `orientation`. A decoder reuses its own frames."""
    width, height = (frame.height, frame.width) if orientation.transpose else (frame.width, frame.height)
    copy = av.VideoFrame(width, height, ENCODER_FORMAT)
    for name in COLOR_ATTRIBUTES:
        setattr(copy, name, getattr(frame, name))
    for source, destination in zip(get_planes(frame), get_planes(copy), strict=True):
        pixels = source.T if orientation.transpose else source
        destination[:] = pixels[:: -1 if orientation.flip_vertical else 1, :: -1 if orientation.flip_horizontal else 1]
    return copy


def convert_to_yuv(frame: PyAVFrame, size: tuple[int, int]) -> av.VideoFrame:
    """Return `frame` upright, progressive and in SDR at the even `(width, height)`. It may share `frame`'s pixels."""
    av_frame, orientation = frame.av_frame, frame.orientation
    # A full-range "yuvj" frame takes the RGB path too, because some players ignore the range tag.
    is_yuv = av_frame.format.name.startswith(("yuv4", "nv"))
    if not is_yuv or av_frame.interlaced_frame or frame.is_hdr:
        return _convert_image(frame.to_image(*size))
    width, height = size[::-1] if orientation.transpose else size
    resized = frame.scaler.reformat(av_frame, width, height, ENCODER_FORMAT, interpolation=Interpolation.BICUBIC)
    return resized if orientation == UPRIGHT else copy_frame(resized, orientation)


def _convert_image(image: ImageArray) -> av.VideoFrame:
    frame = av.VideoFrame.from_ndarray(image, "rgb24").reformat(
        format=ENCODER_FORMAT, dst_colorspace="ITU601", dst_color_range=ColorRange.MPEG
    )
    frame.colorspace = BT601
    return frame
