"""Per-chunk shot boundaries, static ranges, motion and brightness, computed from 32x24 frames before encoding."""

from itertools import pairwise

import numpy as np
from pydantic import BaseModel

from brdemo.video.chunk_decoding import DecodedChunk
from brdemo.video.chunks import Chunk
from brdemo.video.frames import TIME_TOLERANCE, ImageArray
from brdemo.video.shot_detection import NOISE_THRESHOLD, compute_frame_diff
from brdemo.video.transforms import FrameTransform

# A static range has at least this many samples.
MIN_STATIC_SAMPLES = 4
# In a dark frame, a change of this fraction of its brightness is motion, even below NOISE_THRESHOLD.
DARK_NOISE_FRACTION = 0.05
# At a change point, the mean frame difference exceeds both this many 8-bit levels and this ratio to the shot's median.
MIN_CHANGE_POINT_DIFF, CHANGE_POINT_RATIO = 15, 2.5


class ChunkStats(BaseModel):
    """The statistics that guide sampling. Sample indices are relative to the chunk's first sample.

    They are cached as JSON, so a change to the fields requires a new `cache.STATS_VERSION`.
    """

    first_sample: int
    times: list[float]
    is_last: bool
    is_damaged: bool
    decoded_samples: list[int]
    """The samples whose images need no further decoding."""
    blank: list[bool]
    cuts: dict[int, float]
    """The time in seconds of each cut, keyed by the first sample after it."""
    static_ranges: list[tuple[int, int]]
    """The `(start, stop)` samples of each range without motion."""
    change_points: list[int]
    """The samples at which the content changes abruptly without a cut."""
    motion: list[float]
    """The fraction of pixels that changed since the previous sample."""
    brightness: list[float]
    """The 95th percentile of each sample's pixel brightness, in 8-bit levels."""

    def get_shots(self) -> list[range]:
        """Return the sample range of each shot."""
        return _split_range(range(len(self.times)), find_shot_starts(self.blank, self.cuts))

    def get_runs(self) -> list[range]:
        """Return the shots, split further at static ranges and change points. Each non-blank run needs an anchor."""
        boundaries = [
            *find_shot_starts(self.blank, self.cuts),
            *self.change_points,
            *(boundary for static_range in self.static_ranges for boundary in static_range),
        ]
        return _split_range(range(len(self.times)), boundaries)


def find_shot_starts(blank: list[bool], cuts: dict[int, float]) -> list[int]:
    """Return the unsorted samples, other than 0, that start a shot. A blank range counts as a shot."""
    return [*cuts, *(np.flatnonzero(np.diff(blank)) + 1).tolist()]


def compute_chunk_stats(chunk: Chunk, decoded: DecodedChunk, transform: FrameTransform) -> ChunkStats:
    """Compute the statistics of `chunk` from the images of `transform`, its low-resolution frames and cuts."""
    times, decoded_samples = chunk.times, sorted(decoded.images)
    # A skipped sample takes the values of the last decoded one.
    source_samples = [
        decoded_samples[sample] for sample in np.searchsorted(decoded_samples, range(len(times)), "right") - 1
    ]
    is_blank_by_sample = {sample: transform.is_blank(image) for sample, image in decoded.images.items()}
    blank = [is_blank_by_sample[sample] for sample in source_samples]
    brightness = {
        sample: float(np.quantile(lowres_frame.mean(-1), 0.95))
        for sample, lowres_frame in decoded.lowres_frames.items()
    }
    cuts = {int(np.searchsorted(times, cut - TIME_TOLERANCE)): cut for cut in decoded.cuts}
    motion, static_ranges, change_points = np.zeros(len(times)), [], []
    for shot in _split_range(range(len(times)), find_shot_starts(blank, cuts)):
        samples = [sample for sample in shot if sample in decoded.lowres_frames and not blank[sample]]
        frame_diffs = {
            pair: compute_frame_diff(decoded.lowres_frames[pair[0]], decoded.lowres_frames[pair[1]])
            for pair in pairwise(samples)
        }
        if frame_diffs:
            median_diff = np.median([frame_diff.mean() for frame_diff in frame_diffs.values()])
            for (previous_sample, sample), frame_diff in frame_diffs.items():
                motion[previous_sample + 1 : sample + 1] = (frame_diff > NOISE_THRESHOLD).mean()
                if frame_diff.mean() > max(MIN_CHANGE_POINT_DIFF, CHANGE_POINT_RATIO * median_diff):
                    change_points.append(sample)
            motion[shot.start] = motion[shot.start + 1]
            static_ranges += _find_static_ranges(samples, decoded.lowres_frames, brightness)
    return ChunkStats(
        first_sample=chunk.first_sample,
        times=times,
        is_last=chunk.is_last,
        is_damaged=decoded.is_damaged,
        decoded_samples=decoded_samples,
        blank=blank,
        cuts=cuts,
        static_ranges=static_ranges,
        change_points=change_points,
        motion=motion.round(4).tolist(),
        brightness=[round(brightness.get(sample, 0), 1) for sample in source_samples],
    )


def _find_static_ranges(
    samples: list[int], lowres_frames: dict[int, ImageArray], brightness: dict[int, float]
) -> list[tuple[int, int]]:
    """Each frame is compared with the first of its range, so that a slow drift also ends the range."""
    ranges = [(samples[0], samples[0] + 1)]
    for sample in samples[1:]:
        start, _ = ranges[-1]
        threshold = min(NOISE_THRESHOLD, DARK_NOISE_FRACTION * brightness[start])
        if compute_frame_diff(lowres_frames[start], lowres_frames[sample]).max() <= threshold:
            ranges[-1] = start, sample + 1
        else:
            ranges.append((sample, sample + 1))
    return [(start, stop) for start, stop in ranges if stop - start >= MIN_STATIC_SAMPLES]


def _split_range(samples: range, starts: list[int]) -> list[range]:
    return [range(start, stop) for start, stop in pairwise(sorted({samples.start, *starts, samples.stop}))]
