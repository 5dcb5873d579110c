"""An index of a file's video packets, and a reader that uses it to decode selected frames only."""

import math
from array import array
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import av
import numpy as np
from joblib import cpu_count

from brdemo.video.frames import TIME_TOLERANCE, Frame
from brdemo.video.pyav_reader import CLOCK_RESET_SECONDS, SEEK_OFFSETS_SECONDS, PyAVReader

# In these codecs, a packet holds one frame and a keyframe depends on no earlier packet.
INDEXED_CODECS = frozenset("h264 hevc av1 vp8 vp9 mpeg2video mpeg4 prores dnxhd mjpeg png bmp tiff webp".split())
MAX_THREADS = 8


@dataclass(frozen=True)
class PacketIndex:
    """The video packets of a file or of a time range. A position is a packet's index in decoding order."""

    pts: np.ndarray
    """The presentation timestamp of each packet, in the stream's time base."""
    sizes: np.ndarray
    """The size of each packet in bytes."""
    keyframe_positions: np.ndarray
    presentation_order: np.ndarray
    """The positions of the displayed packets, in presentation order."""
    times: np.ndarray
    """The time in seconds of each entry of `presentation_order`."""
    starts_file: bool = True
    """False for a slice that starts later in the file. Its positions count from its own first packet."""

    def get_keyframe_times(self) -> np.ndarray:
        """Return the times of the displayed keyframes in seconds."""
        return self.times[np.isin(self.presentation_order, self.keyframe_positions)]

    def get_positions_at(self, times: Sequence[float]) -> np.ndarray:
        """Return the position of the packet displayed at each of `times`."""
        return self.presentation_order[np.searchsorted(self.times, np.add(times, TIME_TOLERANCE), "right") - 1]

    def get_decode_mask(self, positions: np.ndarray) -> np.ndarray:
        """Return a boolean mask of the packets that must be decoded to get the frames at `positions`."""
        decode_mask = np.zeros(len(self.pts), bool)
        for first, position in zip(self._get_decode_starts(positions), positions, strict=True):
            decode_mask[first : position + 1] = True
        return decode_mask

    def get_presentation_slice(self, start: float, end: float) -> slice:
        """Return the slice of `presentation_order` and `times` that is displayed from `start` to `end` seconds."""
        first, last = np.searchsorted(self.times, np.add([start, end], TIME_TOLERANCE), "right") - 1
        return slice(first, last + 1)

    def slice_by_time(self, start: float, end: float) -> "PacketIndex":
        """Return the index of the packets needed to decode the frames displayed from `start` to `end` seconds."""
        rows = self.get_presentation_slice(start, end)
        first = self._get_decode_starts(self.presentation_order[rows]).min()
        stop = self.presentation_order[rows].max() + 1
        keyframes = self.keyframe_positions[
            np.searchsorted(self.keyframe_positions, first) : np.searchsorted(self.keyframe_positions, stop)
        ]
        packets, starts_file = slice(first, stop), self.starts_file and first == 0
        return PacketIndex(
            self.pts[packets],
            self.sizes[packets],
            keyframes - first,
            self.presentation_order[rows] - first,
            self.times[rows],
            starts_file,
        )

    def _get_decode_starts(self, positions: np.ndarray) -> np.ndarray:
        gop_indices = np.searchsorted(self.keyframe_positions, positions, "right") - 1
        # In an open GOP, a frame stored after a keyframe but displayed before it also depends on the previous GOP.
        is_leading = (gop_indices > 0) & (self.pts[positions] < self.pts[self.keyframe_positions[gop_indices]])
        return self.keyframe_positions[gop_indices - is_leading]


def build_packet_index(reader: PyAVReader, origin: int | None) -> PacketIndex | None:
    """Demux the file and return its index, or None if its frames and their times can only be found by decoding.

    `origin` is the presentation timestamp of the first frame.
    """
    if origin is None or reader.lacks_pts or reader.codec.codec.canonical_name not in INDEXED_CODECS:
        return None
    timestamps, sizes, keyframes, displayed = array("q"), array("q"), array("q"), array("q")
    end = 0.0
    for position, packet in enumerate(reader.iter_packets()):
        # An interrupted download into a preallocated file ends in zeros.
        if packet.pts is None or packet.is_corrupt or not any(memoryview(packet)[:16]):
            return None
        if position and (
            packet.has_sidedata("new_extradata")
            or not -CLOCK_RESET_SECONDS <= (packet.pts - timestamps[-1]) * reader.time_base <= reader.max_pts_jump
        ):
            return None
        timestamps.append(packet.pts)
        sizes.append(packet.size)
        if packet.is_keyframe:
            keyframes.append(position)
        if packet.pts >= origin and not packet.is_discard:
            displayed.append(position)
            display_seconds = reader.get_display_seconds(packet.duration)
            reader.check_duration(end := max(end, (packet.pts - origin) * reader.time_base + display_seconds))
    presentation_order = np.array(displayed, np.int64)[np.argsort(np.array(timestamps)[displayed])]
    times = (np.array(timestamps)[presentation_order] - origin) * reader.time_base
    if (
        reader.is_damaged
        or not (keyframes and displayed)
        or keyframes[0] != 0
        or times[0] != 0
        or not np.diff(times).all()
    ):
        return None
    reader.finalize(end)
    return PacketIndex(np.array(timestamps), np.array(sizes), np.array(keyframes), presentation_order, times)


class IndexMismatchError(Exception):
    """The file contradicts its packet index, so it must be decoded sequentially."""


class IndexedReader:
    """A `FrameReader` that decodes only the packets at `positions` and their reference frames."""

    duration = math.inf

    def __init__(self, reader: PyAVReader, index: PacketIndex, positions: np.ndarray) -> None:
        self.reader, self.index, self.positions = reader, index, positions

    def iter_frames(self) -> Iterator[tuple[float, Frame]]:
        """Yield `(seconds, frame)`, reference frames included. Raise `IndexMismatchError` if a frame is missing."""
        index = self.index
        time_by_pts = dict(zip(index.pts[index.presentation_order].tolist(), index.times.tolist(), strict=True))
        pending_pts = deque(np.unique(index.pts[self.positions]).tolist())
        try:
            for av_frame in self._decode_packets():
                if av_frame.pts is None or av_frame.pts > pending_pts[0]:
                    break
                if av_frame.pts in time_by_pts:
                    yield time_by_pts[av_frame.pts], self.reader.wrap_frame(av_frame)
                if av_frame.pts == pending_pts[0]:
                    pending_pts.popleft()
                    if not pending_pts:
                        return
        except av.FFmpegError as error:
            raise IndexMismatchError from error
        raise IndexMismatchError

    def _decode_packets(self) -> Iterator[av.VideoFrame]:
        index, codec = self.index, self.reader.codec
        requested, keyframe_pts = set(self.positions.tolist()), set(index.pts[index.keyframe_positions].tolist())
        codec.thread_count = min(MAX_THREADS, cpu_count() + 1)
        decode_mask = [*index.get_decode_mask(self.positions).tolist(), False]
        for position, packet in zip(range(max(requested) + 1), self._seek_to_first_packet(), strict=False):
            if not decode_mask[position]:
                continue
            if codec.name == "h264":  # In HEVC, a non-reference frame can still be a reference for a higher layer.
                codec.skip_frame = "DEFAULT" if position in requested else "NONREF"
            frames = codec.decode(packet)
            if not decode_mask[position + 1]:
                frames += codec.decode(None)
                codec.flush_buffers()
            for frame in frames:
                if frame.pts in keyframe_pts and not frame.key_frame:  # The container marks every frame as a keyframe.
                    raise IndexMismatchError
                yield frame

    def _seek_to_first_packet(self) -> Iterator[av.Packet]:
        reader, first_pts = self.reader, int(self.index.pts[0])
        if self.index.starts_file:
            return reader.iter_packets()
        for seek_offset in SEEK_OFFSETS_SECONDS:
            reader.container.seek(first_pts - int(seek_offset / reader.time_base), stream=reader.stream)
            packets = reader.iter_packets()
            for packet in packets:
                if packet.pts == first_pts and packet.size == self.index.sizes[0]:
                    return chain([packet], packets)
                if (packet.pts or 0) > first_pts + CLOCK_RESET_SECONDS / reader.time_base:
                    break
        raise IndexMismatchError
