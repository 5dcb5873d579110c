"""Decodes a chunk into the images of its samples, with the low-resolution frames and cuts that guide sampling.

Every function takes several transforms, decodes each frame once, and returns one result per transform.
"""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from brdemo.video.chunks import Chunk
from brdemo.video.files import open_video
from brdemo.video.frames import Frame, ImageArray
from brdemo.video.packet_index import IndexedReader, IndexMismatchError
from brdemo.video.pyav_reader import open_pyav
from brdemo.video.shot_detection import FrameDiffReader, compute_frame_diff
from brdemo.video.transforms import CroppedTransform, get_required_times, transform_frames
from brdemo.video.workers import HeartbeatCallback, run_in_worker

# The frames between two keyframes are skipped only if the keyframes are at most this many seconds apart, and their mean
# difference in 8-bit levels is below this.
MAX_SKIPPED_SECONDS, MAX_SKIPPED_DIFF = 2.6, 30
# They are not skipped if their largest packet exceeds the median largest packet per interval by this ratio.
BURST_RATIO = 1.7
# Between distant keyframes, only reference frames are decoded. A cut is most likely among the B-frames that are stored
# right after the largest packets, so those are decoded too.
LARGE_PACKET_FRACTION, B_FRAME_COUNT = 0.03, 4


@dataclass
class DecodedChunk:
    """Images by sample index within the chunk, and cut times in seconds. Keyframe-first decoding omits some samples."""

    images: dict[int, ImageArray] = field(default_factory=dict)
    lowres_frames: dict[int, ImageArray] = field(default_factory=dict)
    cuts: list[float] = field(default_factory=list)
    is_damaged: bool = False


def decode_chunk_seek(
    path: Path, chunk: Chunk, transforms: Sequence[CroppedTransform], on_heartbeat: HeartbeatCallback | None = None
) -> list[DecodedChunk] | None:
    """Decode `chunk` by seeking to it. Return None if it has no packet index or the file contradicts the index."""
    if not chunk.packet_index:
        return None
    results = list(run_in_worker(_decode_chunk_in_worker, path, (chunk, transforms), on_heartbeat))
    return results[0] if results else None


def decode_samples_seek(
    path: Path,
    chunk: Chunk,
    transforms: Sequence[CroppedTransform],
    samples: Sequence[int],
    on_heartbeat: HeartbeatCallback | None = None,
) -> list[DecodedChunk] | None:
    """Decode `samples` and all other samples in their GOPs. Return None if seeking fails."""
    if not chunk.packet_index:
        return None
    results = list(run_in_worker(_decode_samples_in_worker, path, (chunk, transforms, samples), on_heartbeat))
    return results[0] if results else None


def decode_chunks_sequential(
    path: Path,
    chunks: Sequence[Chunk],
    transforms: Sequence[CroppedTransform],
    on_heartbeat: HeartbeatCallback | None = None,
) -> Generator[list[DecodedChunk], None, None]:
    """Yield the consecutive `chunks` by decoding the file from its start, which works without a packet index."""
    return run_in_worker(_decode_sequential_in_worker, path, (chunks, transforms), on_heartbeat, buffer_size=1)


class _ChunkBuilder:
    """Collects the samples and cuts of `chunk` in `results`, which has one entry per transform."""

    def __init__(self, chunk: Chunk, transforms: Sequence[CroppedTransform]) -> None:
        self.chunk, self.transforms = chunk, transforms
        self.results = [DecodedChunk() for _ in transforms]

    def add_sample(self, sample: int, images: list[ImageArray], frame: Frame, diff_reader: FrameDiffReader) -> None:
        lowres_frames = diff_reader.downscale_regions(frame)
        for decoded, cropped, image in zip(self.results, self.transforms, images, strict=True):
            decoded.images[sample], decoded.lowres_frames[sample] = image, lowres_frames[cropped.region]

    def add_undecodable_sample(self, sample: int) -> None:
        """The sample is blank, so it gets no action."""
        for decoded, cropped in zip(self.results, self.transforms, strict=True):
            decoded.images[sample], decoded.is_damaged = cropped.transform.make_blank_image(), True

    def add_cuts(self, diff_reader: FrameDiffReader, start: float, end: float) -> None:
        for decoded, cropped in zip(self.results, self.transforms, strict=True):
            decoded.cuts += diff_reader.find_cuts_between(cropped.region, start, end)

    def compute_frame_diffs(self, first_sample: int, second_sample: int) -> np.ndarray:
        """Return the mean difference in 8-bit levels between two decoded samples, for each transform."""
        lowres_frames = (decoded.lowres_frames for decoded in self.results)
        return np.array([compute_frame_diff(each[first_sample], each[second_sample]).mean() for each in lowres_frames])

    def decode_samples(
        self,
        path: Path,
        samples: Sequence[int],
        extra_positions: np.ndarray | None = None,
        should_stop: Callable[[int], bool] = lambda _: False,
    ) -> None:
        """Seek to `samples` and add them, up to the first one that satisfies `should_stop`.

        `extra_positions` are further packets to decode. Cuts are detected only if they are given.
        """
        chunk, transforms = self.chunk, self.transforms
        assert chunk.packet_index
        times = [chunk.times[sample] for sample in samples]
        positions = chunk.packet_index.get_positions_at(get_required_times(times, transforms, chunk.video_duration))
        if extra_positions is not None:
            positions = np.union1d(positions, extra_positions)
        with open_pyav(path) as reader:
            indexed_reader = IndexedReader(reader, chunk.packet_index, positions)
            diff_reader = FrameDiffReader(indexed_reader, (cropped.region for cropped in transforms))
            transformed = transform_frames(diff_reader, times, transforms, chunk.video_duration)
            for sample, (images, frame) in zip(samples, transformed, strict=True):
                self.add_sample(sample, images, frame, diff_reader)
                if should_stop(sample):
                    break
        if extra_positions is not None:
            self.add_cuts(diff_reader, times[0], times[-1])


def _decode_sequential_in_worker(
    path: Path, chunks: Sequence[Chunk], transforms: Sequence[CroppedTransform]
) -> Iterator[list[DecodedChunk]]:
    all_times = sorted({time for chunk in chunks for time in chunk.times})
    with open_video(path, chunks[0].decoder) as reader:
        diff_reader = FrameDiffReader(reader, (cropped.region for cropped in transforms))
        transformed = transform_frames(diff_reader, all_times, transforms, chunks[0].video_duration)
        current = next(transformed, None)
        for chunk in chunks:
            builder = _ChunkBuilder(chunk, transforms)
            for sample in range(len(chunk.times)):
                if sample:  # Sample 0 is the last sample of the previous chunk.
                    current = next(transformed, None)
                if current is None:
                    builder.add_undecodable_sample(sample)
                else:
                    builder.add_sample(sample, *current, diff_reader)
            builder.add_cuts(diff_reader, chunk.times[0], chunk.times[-1])
            for decoded in builder.results:
                decoded.is_damaged |= reader.is_damaged
            diff_reader.discard_before(chunk.times[-1])
            yield builder.results


def _decode_chunk_in_worker(
    path: Path, chunk: Chunk, transforms: Sequence[CroppedTransform]
) -> Iterator[list[DecodedChunk]]:
    assert chunk.packet_index
    builder = _ChunkBuilder(chunk, transforms)
    with suppress(IndexMismatchError):
        if chunk.keyframe_first:
            _decode_keyframe_first(path, builder)
        else:
            rows = chunk.packet_index.get_presentation_slice(chunk.times[0], chunk.times[-1])
            builder.decode_samples(path, range(len(chunk.times)), chunk.packet_index.presentation_order[rows])
        yield builder.results


def _decode_keyframe_first(path: Path, builder: _ChunkBuilder) -> None:
    """Decode the keyframes, then the intervals between them that are likely to contain a change in any region."""
    packet_index, times = builder.chunk.packet_index, builder.chunk.times
    assert packet_index
    is_keyframe = np.isin(packet_index.get_positions_at(times), packet_index.keyframe_positions)
    keyframe_samples = np.flatnonzero(is_keyframe).tolist()
    if keyframe_samples:
        builder.decode_samples(path, keyframe_samples)
    intervals = list(pairwise(sorted({0, *keyframe_samples, len(times) - 1}))) or [(0, 0)]
    interval_positions = [
        packet_index.presentation_order[packet_index.get_presentation_slice(times[first], times[last])]
        for first, last in intervals
    ]
    sizes = packet_index.sizes.copy()
    sizes[packet_index.keyframe_positions] = 0
    median_peak_size = np.median([sizes[positions].max() for positions in interval_positions])
    for (first, last), positions in zip(intervals, interval_positions, strict=True):
        samples = range(first, last + 1)
        ends_are_keyframes = first in keyframe_samples and last in keyframe_samples
        if not ends_are_keyframes or times[last] - times[first] > MAX_SKIPPED_SECONDS:
            # The interval cannot be judged by its two ends.
            largest_positions = positions[sizes[positions] > np.quantile(sizes[positions], 1 - LARGE_PACKET_FRACTION)]
            cut_candidates = np.intersect1d(positions, np.add.outer(largest_positions, np.arange(B_FRAME_COUNT + 1)))
            builder.decode_samples(path, samples, np.union1d(cut_candidates, positions[-2:]))
        elif sizes[positions].max() > BURST_RATIO * median_peak_size:
            # Something entered the frame, and may have left before the next keyframe.
            builder.decode_samples(path, samples, positions)
        elif (frame_diffs := builder.compute_frame_diffs(first, last)).max() >= MAX_SKIPPED_DIFF:
            # Probably a cut. Stop at the first sample that resembles the later keyframe in every region that changed.
            thresholds = np.where(
                frame_diffs >= MAX_SKIPPED_DIFF, np.minimum(frame_diffs / 2, MAX_SKIPPED_DIFF), np.inf
            )
            builder.decode_samples(path, samples, positions, partial(_is_similar, builder, last, thresholds))


def _is_similar(builder: _ChunkBuilder, reference_sample: int, thresholds: np.ndarray, sample: int) -> bool:
    return bool((builder.compute_frame_diffs(reference_sample, sample) < thresholds).all())


def _decode_samples_in_worker(
    path: Path, chunk: Chunk, transforms: Sequence[CroppedTransform], samples: Sequence[int]
) -> Iterator[list[DecodedChunk]]:
    assert chunk.packet_index
    positions = chunk.packet_index.get_positions_at(chunk.times)
    gop_indices = np.searchsorted(chunk.packet_index.keyframe_positions, positions, "right")
    builder = _ChunkBuilder(chunk, transforms)
    with suppress(IndexMismatchError):
        builder.decode_samples(path, np.flatnonzero(np.isin(gop_indices, gop_indices[list(samples)])).tolist())
        yield builder.results
