"""Detects cuts from the differences between consecutive low-resolution frames."""

from collections.abc import Iterable, Iterator

import numpy as np
from av.video.reformatter import VideoReformatter

from brdemo.regions import Region
from brdemo.video.frames import TIME_TOLERANCE, Frame, FrameReader, ImageArray

# A low-resolution frame averages a point-sampled grid of 4 times its size, which is much faster than all pixels.
LOWRES_SIZE, GRID_SIZE = (32, 24), (128, 96)
# In 8-bit levels. Noise and compression change a low-resolution pixel by less than this.
NOISE_THRESHOLD = 6
# The frame difference at a cut exceeds CUT_RATIO times that of any other frame within CUT_RADIUS_SECONDS.
CUT_RATIO, CUT_RADIUS_SECONDS = 1.5, 0.45


def compute_frame_diff(first_image: ImageArray, second_image: ImageArray) -> np.ndarray:
    """Return the absolute difference in 8-bit levels, averaged over channels, with shape (height, width)."""
    return np.abs(first_image.astype(np.float32) - second_image).mean(-1)


class Downscaler:
    """Converts frames to RGB arrays of `LOWRES_SIZE`, reusing its swscale contexts."""

    def __init__(self) -> None:
        self._point_scaler, self._area_scaler = VideoReformatter(), VideoReformatter()

    def __call__(self, frame: Frame) -> ImageArray:
        grid = self._point_scaler.reformat(frame.av_frame, *GRID_SIZE, "yuv444p", interpolation="POINT")
        return (
            self._area_scaler.reformat(grid, *LOWRES_SIZE, "rgb24", interpolation="AREA").to_ndarray().astype(np.uint8)
        )


class FrameDiffReader:
    """Wraps a `FrameReader`, and records each frame's time and its mean difference from the previous frame.

    The differences are recorded for each of `regions`, among which None is the whole frame.
    """

    def __init__(self, reader: FrameReader, regions: Iterable[Region | None]) -> None:
        self.reader = reader
        self._downscalers = {region: Downscaler() for region in regions}
        self._times: list[float] = []
        self._frame_diffs: dict[Region | None, list[float]] = {region: [] for region in self._downscalers}

    @property
    def duration(self) -> float:
        return self.reader.duration

    def iter_frames(self) -> Iterator[tuple[float, Frame]]:
        """Yield the wrapped reader's `(seconds, frame)` pairs, and record their differences."""
        previous = None
        for time, frame in self.reader.iter_frames():
            current = {region: image.astype(np.float32) for region, image in self.downscale_regions(frame).items()}
            self._times.append(time)
            for region, frame_diffs in self._frame_diffs.items():
                frame_diffs.append(float(np.abs(current[region] - previous[region]).mean()) if previous else 0)
            previous = current
            yield time, frame

    def downscale_regions(self, frame: Frame) -> dict[Region | None, ImageArray]:
        """Return the low-resolution image of each region of `frame`."""
        return {region: downscale(frame.crop(region)) for region, downscale in self._downscalers.items()}

    def find_cuts_between(self, region: Region | None, start: float, end: float) -> list[float]:
        """Return the times of the cuts in `region` after `start` and up to `end` seconds."""
        cuts = find_cuts(np.array(self._times), np.array(self._frame_diffs[region]))
        return [cut for cut in cuts if start < cut - TIME_TOLERANCE <= end]

    def discard_before(self, time: float) -> None:
        """Drop the entries that are not needed to detect cuts from `time` on."""
        first_kept = int(np.searchsorted(self._times, time - CUT_RADIUS_SECONDS))
        for entries in (self._times, *self._frame_diffs.values()):
            del entries[:first_kept]


def find_cuts(times: np.ndarray, frame_diffs: np.ndarray) -> list[float]:
    """Return the times of the frames that start a shot, from each frame's time and difference from the previous one.

    A flash or fast motion changes several consecutive frames, so it is not a cut.
    """
    cuts = []
    for index in np.flatnonzero(frame_diffs > NOISE_THRESHOLD):
        first, stop = np.searchsorted(times, [times[index] - CUT_RADIUS_SECONDS, times[index] + CUT_RADIUS_SECONDS])
        before = frame_diffs[max(min(first, index - 1), 0) : index]
        after = frame_diffs[index + 1 : max(stop, index + 2)]
        if frame_diffs[index] > CUT_RATIO * max(before.max(initial=0), after.max(initial=0)):
            cuts.append(float(times[index]))
    return cuts
