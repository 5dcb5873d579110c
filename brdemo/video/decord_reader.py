"""The optional decord decoder. decord miscounts or misreads many files, so each file is validated with PyAV first."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import av
import numpy as np

from brdemo.errors import VideoError, format_exception
from brdemo.regions import Region
from brdemo.sources import get_files
from brdemo.video.colour import BT709, is_untagged_hd
from brdemo.video.frames import Frame, ImageArray
from brdemo.video.packet_index import build_packet_index
from brdemo.video.pyav_frame import Orientation, PyAVFrame
from brdemo.video.pyav_reader import open_pyav
from brdemo.video.workers import report_position

SUPPORTED_CODECS = {"h264", "hevc", "vp9"}
# The largest mean difference, in 8-bit levels, that rounding in the two decoders explains.
MAX_DIFFERENCE = 3


@dataclass(frozen=True)
class DecordFrame:
    """A `Frame` that wraps a decord RGB array."""

    pixels: Any
    is_untagged_hd: bool
    reference_frame: PyAVFrame
    """The first frame as PyAV decodes it, which gives the aspect ratio and the scaler."""

    @property
    def aspect(self) -> float:
        return self.reference_frame.aspect

    @functools.cached_property
    def av_frame(self) -> av.VideoFrame:
        frame = av.VideoFrame.from_ndarray(self.pixels.asnumpy(), "rgb24")
        if self.is_untagged_hd:  # Undoes decord's conversion, which used BT.601.
            frame = frame.reformat(format="yuv444p", dst_colorspace="ITU601", dst_color_range="MPEG")
            frame.colorspace = BT709
        return frame

    def to_image(self, width: int, height: int) -> ImageArray:
        return replace(self.reference_frame, av_frame=self.av_frame).to_image(width, height)

    def crop(self, region: Region | None) -> Frame:
        return replace(self.reference_frame, av_frame=self.av_frame).crop(region)


class DecordReader:
    """A `FileReader` that raises `VideoError` for any file that decord would decode incorrectly."""

    def __init__(self, path: Path, decord: Any) -> None:
        self.name, self.is_damaged = path.name, False
        if len(get_files(path)) > 1 or path.is_dir():
            raise self._create_error("it reads only single files")
        with open_pyav(path) as probe_reader:
            if (codec := probe_reader.codec.codec.canonical_name) not in SUPPORTED_CODECS:
                raise self._create_error(f"it does not decode {codec}")
            if "mp4" not in probe_reader.container.format.name:
                raise self._create_error("it returns wrong frames from containers other than MP4 and MOV")
            self.is_untagged_hd = is_untagged_hd(probe_reader.get_first_frame())
            self.reference_frame = probe_reader.wrap_frame(probe_reader.get_first_frame())
        av_frame = self.reference_frame.av_frame
        if (
            self.reference_frame.orientation != Orientation()
            or av_frame.interlaced_frame
            or self.reference_frame.is_hdr
        ):
            raise self._create_error("the video is rotated, flipped, interlaced or HDR")
        with open_pyav(path) as probe_reader:
            packet_index = build_packet_index(probe_reader, av_frame.pts)
            if packet_index is None or len(packet_index.presentation_order) != probe_reader.stream.frames:
                raise self._create_error("the file is trimmed, concatenated or truncated")
            self.times, self.duration = packet_index.times.tolist(), probe_reader.duration
        self.video_reader = decord.VideoReader(str(path))
        if len(self.video_reader) != len(self.times):
            raise self._create_error("it miscounts the frames")

    def iter_frames(self) -> Iterator[tuple[float, Frame]]:
        """Yield `(seconds, frame)` sequentially, because decord returns wrong frames after some seeks."""
        for time in self.times:
            frame = DecordFrame(self.video_reader.next(), self.is_untagged_hd, self.reference_frame)
            if time == 0:
                if frame.pixels.shape != (self.reference_frame.av_frame.height, self.reference_frame.av_frame.width, 3):
                    raise self._create_error("its frame size differs from PyAV's")
                difference = np.abs(frame.to_image(32, 32).astype(int) - self.reference_frame.to_image(32, 32)).mean()
                if difference > MAX_DIFFERENCE:
                    raise self._create_error("its colours differ from PyAV's")
            report_position(time)
            yield time, frame

    def _create_error(self, reason: str) -> VideoError:
        return VideoError(f"decord cannot read {self.name} correctly: {reason}. Use the default decoder.")


@contextmanager
def open_decord(path: Path) -> Iterator[DecordReader]:
    """Open `path` with decord, and translate decord's exceptions to `VideoError`."""
    try:
        import decord
    except ImportError as error:
        raise VideoError("decord has no build for this machine. Use the default decoder.") from error
    try:
        yield DecordReader(path, decord)
    except (decord.DECORDError, RuntimeError) as error:
        raise VideoError(
            f"decord failed on {path.name} ({format_exception(error)}). Use the default decoder."
        ) from error
