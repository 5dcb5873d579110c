"""Measures a video's duration, frame times and packet index, without trusting its header."""

import functools
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

from brdemo.sources import with_region
from brdemo.video.files import get_file_version
from brdemo.video.packet_index import PacketIndex, build_packet_index
from brdemo.video.pyav_reader import MAX_HOURS, TRUNCATED_WARNING, open_pyav
from brdemo.video.workers import HeartbeatCallback, run_in_worker

LARGE_FILE_BYTES = 256 << 20
# Limits of the metadata cache: about 100 MB, or one day of video.
MAX_CACHED_FILES, MAX_CACHED_FRAMES = 256, 3_000_000


@dataclass(frozen=True)
class VideoMetadata:
    """The measured properties of a video. Times are in seconds from its first frame."""

    duration: float
    warnings: list[str]
    frame_times: np.ndarray
    frame_rate: float
    """The stream's nominal rate, which is approximate for variable frame rate video."""
    packet_index: PacketIndex | None = None
    frame_pixels: int = 0

    @property
    def frame_count(self) -> int:
        return len(self.frame_times)

    @property
    def is_truncated(self) -> bool:
        return any(warning.startswith(TRUNCATED_WARNING) for warning in self.warnings)

    @functools.cached_property
    def has_constant_rate(self) -> bool:
        frame_duration = self.duration / self.frame_count
        return bool(np.abs(self.frame_times - np.arange(self.frame_count) * frame_duration).max() < frame_duration)

    def get_frame_time(self, frame_index: float) -> float:
        """Return the presentation time in seconds of a zero-based frame index, extrapolated past the last frame."""
        if self.has_constant_rate or frame_index >= self.frame_count:
            return frame_index * self.duration / self.frame_count
        return float(self.frame_times[int(frame_index)])


_metadata_cache: dict[tuple[Path, tuple[int, ...]], VideoMetadata] = {}
_metadata_cache_lock = threading.Lock()


def probe_video(path: Path, on_heartbeat: HeartbeatCallback | None = None) -> VideoMetadata:
    """Return the metadata of `path`. It is cached, because label validation and decoding both need it."""
    key = with_region(path, None).absolute(), get_file_version(path)
    if (metadata := _metadata_cache.get(key)) is None:
        (metadata,) = run_in_worker(_probe_in_worker, path, on_heartbeat=on_heartbeat)
        with _metadata_cache_lock:
            _metadata_cache[key] = metadata
            while len(_metadata_cache) > MAX_CACHED_FILES or _count_cached_frames() > MAX_CACHED_FRAMES:
                del _metadata_cache[next(iter(_metadata_cache))]
    return metadata


def _count_cached_frames() -> int:
    return sum(len(metadata.frame_times) for metadata in _metadata_cache.values())


def check_header(path: Path) -> None:
    """Raise `VideoError` if a large file is not a video or exceeds a limit, before time is spent on hashing it."""
    if path.is_file() and path.stat().st_size > LARGE_FILE_BYTES:
        deque(run_in_worker(_check_header_in_worker, path), 0)


def _check_header_in_worker(path: Path) -> Iterator[int | None]:
    """Validate the file from its header and first frames, and yield the first frame's presentation timestamp."""
    with open_pyav(path) as reader:
        reader.check_not_photo()
        origin = reader.get_first_frame().pts
        # The header's duration can be wrong, so it is confirmed by seeking to the end.
        if reader.duration > MAX_HOURS * 3600 and origin is not None:
            with suppress(av.FFmpegError):
                reader.container.seek(origin + int(reader.duration / reader.time_base), stream=reader.stream)
                reader.check_duration(
                    ((next(reader.container.demux(reader.stream)).pts or 0) - origin) * reader.time_base
                )
    yield origin


def _probe_in_worker(path: Path) -> Iterator[VideoMetadata]:
    (origin,) = _check_header_in_worker(path)
    with open_pyav(path) as reader:
        if packet_index := build_packet_index(reader, origin):
            frame_pixels = reader.codec.width * reader.codec.height
            yield VideoMetadata(
                reader.duration,
                reader.warnings,
                packet_index.times,
                1 / reader.frame_duration,
                packet_index,
                frame_pixels,
            )
            return
    with open_pyav(path) as reader:
        times = np.fromiter((time for time, _ in reader.iter_frames()), float)
        yield VideoMetadata(reader.duration, reader.warnings, times, 1 / reader.frame_duration)
