"""Reads a video from a start time, by seeking where its timestamps allow that."""

import functools
import math
from collections.abc import Iterator
from pathlib import Path

from brdemo.video.frames import Frame
from brdemo.video.packet_index import build_packet_index
from brdemo.video.pyav_reader import PyAVReader, open_pyav


def decode_frames_from(path: Path, start: float) -> Iterator[tuple[float, Frame]]:
    """Open `path` and yield `(seconds, frame)` for the frame displayed at `start` seconds and all later frames."""
    with open_pyav(path) as reader:
        yield from iter_reader_frames(path, reader, start)


def iter_reader_frames(path: Path, reader: PyAVReader, start: float) -> Iterator[tuple[float, Frame]]:
    """Yield `(seconds, frame)` from an open `reader` of `path`, beginning with the frame displayed at `start`.

    That frame's time is reported as `start`.
    """
    displayed = None
    for time, frame in reader.iter_frames(start if start and can_seek(path, reader) else 0):
        if time > start:
            if displayed is not None:
                yield start, displayed
                displayed = None
            yield time, frame
        else:
            displayed = frame
    if displayed is not None:
        yield start, displayed


def can_seek(path: Path, reader: PyAVReader) -> bool:
    """Return whether seeking by timestamp gives the same frames as sequential decoding."""
    origin = reader.get_first_frame().pts
    # A raw stream has no timestamps, and each frame of a GIF depends on all earlier ones.
    if origin is None or reader.codec.name in ("gif", "apng"):
        return False
    if math.isinf(reader.max_pts_jump):
        return True
    stat = path.stat()
    return _has_continuous_pts(path, origin, (stat.st_size, stat.st_mtime_ns))


@functools.lru_cache(maxsize=32)
def _has_continuous_pts(path: Path, origin: int, version: tuple[int, int]) -> bool:
    """Return whether a broadcast stream has no clock reset, after which timestamps would not identify frames."""
    with open_pyav(path) as reader:
        return build_packet_index(reader, origin) is not None
