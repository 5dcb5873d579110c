"""Splits a video's samples into chunks, so that decoded images fit in memory and no frame is decoded twice."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from brdemo.settings import Decoder
from brdemo.video.frames import SAMPLES_PER_SECOND, TIME_TOLERANCE, count_samples, get_sample_time
from brdemo.video.packet_index import PacketIndex
from brdemo.video.probe import VideoMetadata

CHUNK_SAMPLES = 20 * SAMPLES_PER_SECOND
# If keyframes are further apart than this, chunks are not decoded by seeking.
MAX_KEYFRAME_GAP_SECONDS = 60
# From this many pixels per second, decoding every frame would cost about as much as encoding the sampled ones.
KEYFRAME_FIRST_PIXEL_RATE = 1280 * 720 * 20
# In seconds. No `FrameTransform.offsets` entry is larger in magnitude.
MAX_TRANSFORM_OFFSET = 0.25


@dataclass(frozen=True)
class Chunk:
    """Consecutive samples. The last is also the first of the next chunk, so that no cut falls between two chunks."""

    first_sample: int
    times: list[float]
    """The time of each sample in seconds."""
    is_last: bool
    video_duration: float
    decoder: Decoder
    packet_index: PacketIndex | None
    """The packets that the chunk needs. None if it cannot be decoded by seeking."""
    keyframe_first: bool
    """Whether keyframes are decoded first, and the frames between them only where a change is likely."""


def split_into_chunks(
    metadata: VideoMetadata, decoder: Decoder, allow_keyframe_first: bool = False, frame_step: int = 0
) -> list[Chunk]:
    """Return chunks of the sampling grid or, if `frame_step` is not 0, of every `frame_step`-th frame."""
    if frame_step:
        times = np.unique(metadata.frame_times[::frame_step])
    else:
        times = np.array([get_sample_time(sample) for sample in range(count_samples(metadata.duration))])
    packet_index = metadata.packet_index if decoder == "pyav" else None
    if (
        packet_index
        and np.diff([*packet_index.get_keyframe_times(), metadata.duration]).max() > MAX_KEYFRAME_GAP_SECONDS
    ):
        packet_index = None
    starts, keyframe_first = np.arange(len(times)), False
    if packet_index:
        keyframe_times = packet_index.get_keyframe_times()
        keyframe_first = (
            allow_keyframe_first
            and metadata.frame_pixels * len(packet_index.times) >= KEYFRAME_FIRST_PIXEL_RATE * metadata.duration
        )
        if keyframe_first:
            times = _snap_to_keyframes(times, keyframe_times)
        starts = np.unique(np.searchsorted(times, keyframe_times - TIME_TOLERANCE))
    chunks = []
    for first, last in pairwise(_select_boundaries(starts.tolist(), len(times) - 1)):
        chunk_packets = (
            packet_index.slice_by_time(max(times[first] - MAX_TRANSFORM_OFFSET, 0), times[last] + MAX_TRANSFORM_OFFSET)
            if packet_index
            else None
        )
        chunk_times, is_last = times[first : last + 1].tolist(), last == len(times) - 1
        chunks.append(Chunk(first, chunk_times, is_last, metadata.duration, decoder, chunk_packets, keyframe_first))
    return chunks


def _snap_to_keyframes(times: np.ndarray, keyframe_times: np.ndarray) -> np.ndarray:
    """Move each sample to a keyframe within its half second, if any, because a keyframe needs no other frame."""
    snapped = times.copy()
    for keyframe_time in keyframe_times:
        sample = int(keyframe_time * SAMPLES_PER_SECOND)
        if sample < len(times) and (snapped[sample] == times[sample] or keyframe_time <= times[sample]):
            snapped[sample] = keyframe_time
    return snapped


def _select_boundaries(starts: list[int], last: int) -> list[int]:
    """Return the chunk boundaries, chosen from the samples in `starts`. A short remainder joins the last chunk."""
    boundaries = [0]
    for start in starts:
        if start - boundaries[-1] >= CHUNK_SAMPLES and last - start >= CHUNK_SAMPLES // 2:
            boundaries.append(start)
    return [*boundaries, last]
