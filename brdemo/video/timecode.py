"""SMPTE timecode of source videos, for timeline export."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from timecode import Timecode

from brdemo.video.audio import get_audio_stream
from brdemo.video.pyav_reader import open_pyav
from brdemo.video.transcode import get_frame_rate
from brdemo.video.workers import run_in_worker

TIMECODE = re.compile(r"(\d+):(\d+):(\d+)([:;.])(\d+)")
# The nominal frame rates for which drop-frame timecode is defined.
DROP_FRAME_RATES = (30, 60)


@dataclass(frozen=True)
class Reel:
    """The properties of a source video that an editing program needs."""

    rate: Fraction
    first_frame: int
    """The frame number of the start timecode. A camera's need not be zero, and editing programs use it."""
    has_audio: bool
    is_drop_frame: bool = False

    def get_frame_number(self, seconds: float) -> int:
        """Return the timecode frame number at `seconds` into the video."""
        return self.first_frame + round(seconds * self.rate)


def read_reel(path: Path) -> Reel:
    """Read the frame rate, start timecode and audio presence of `path` in a worker process."""
    (reel,) = run_in_worker(_read_reel_in_worker, path)
    return reel


def _read_reel_in_worker(path: Path) -> Iterator[Reel]:
    with open_pyav(path) as reader:
        tags = [
            reader.stream.metadata,
            reader.container.metadata,
            *(stream.metadata for stream in reader.container.streams),
        ]
        start_timecode = next(
            (value for metadata in tags for key, value in metadata.items() if key.lower() == "timecode"), ""
        )
        rate = get_frame_rate(reader)
        yield Reel(
            rate,
            parse_timecode(start_timecode, rate),
            get_audio_stream(reader) is not None,
            _is_drop_frame(start_timecode, rate),
        )


def parse_timecode(timecode: str, rate: Fraction) -> int:
    """Return the zero-based frame number of `timecode`, or 0 if it is not a timecode."""
    if not TIMECODE.fullmatch(timecode):
        return 0
    # The library reads a full stop as a decimal point, where FFmpeg means drop-frame.
    return _create_timecode(rate, _is_drop_frame(timecode, rate)).tc_to_frames(timecode.replace(".", ";")) - 1


def format_timecode(frame: int, rate: Fraction, is_drop_frame: bool = False) -> str:
    """Format a zero-based frame number as SMPTE timecode, which wraps at 24 hours."""
    timecode = _create_timecode(rate, is_drop_frame)
    timecode.frames = frame + 1
    return str(timecode)


def convert_frame(frame: int, reel: Reel, rate: Fraction) -> tuple[int, bool]:
    """Return the frame number at `rate` that has the timecode of `frame` in `reel`, and whether that is drop-frame."""
    is_drop_frame = reel.is_drop_frame and _get_nominal_rate(rate) in DROP_FRAME_RATES
    if reel.is_drop_frame and not is_drop_frame:
        frame = parse_timecode(format_timecode(frame, reel.rate, True).replace(";", ":"), reel.rate)
    return round(frame * _get_nominal_rate(rate) / _get_nominal_rate(reel.rate)), is_drop_frame


def _is_drop_frame(timecode: str, rate: Fraction) -> bool:
    match = TIMECODE.fullmatch(timecode)
    return match is not None and match[4] != ":" and _get_nominal_rate(rate) in DROP_FRAME_RATES


def _create_timecode(rate: Fraction, is_drop_frame: bool) -> Timecode:
    """The library truncates a measured rate such as 24.99, and makes every NTSC rate drop-frame by default."""
    nominal_rate = _get_nominal_rate(rate)
    return Timecode(Fraction(1000 * nominal_rate, 1001) if is_drop_frame else nominal_rate)


def _get_nominal_rate(rate: Fraction) -> int:
    return max(1, round(rate))
