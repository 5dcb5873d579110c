"""Opens several files as one container with FFmpeg's concat demuxer, whose timestamps run on from file to file."""

import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import av
from av.container import InputContainer

from brdemo.errors import VideoError

MICROSECONDS_PER_SECOND = 1_000_000


@dataclass(frozen=True)
class ConcatEntry:
    """One file of a concatenation."""

    path: Path
    duration: float
    """Of the video, in seconds. The demuxer can seek only if it knows every duration in advance."""
    demuxers: str
    """The comma-separated demuxers that may open the file. This keeps a playlist from opening other files."""
    options: Mapping[str, str]
    video_delay: float = 0
    """The seconds from the start of the file's earliest stream to its first frame, where `duration` begins."""


def open_concatenation(entries: Sequence[ConcatEntry]) -> InputContainer:
    """Return a container of the packets of `entries`, whose streams must have the same parameters."""
    lines, end_seconds, start_microseconds = ["ffconcat version 1.0"], entries[0].video_delay, 0
    for entry, next_delay in zip(entries, [*(entry.video_delay for entry in entries[1:]), 0], strict=True):
        if {"\n", "\r"} & set(str(entry.path)):
            raise VideoError(f"The path {str(entry.path)!r} contains a line break. Rename it.")
        end_seconds += entry.duration
        # The next file starts early by its delay, so that its first frame follows this file's last. Each end is
        # rounded, instead of each duration, so that rounding errors do not accumulate.
        end_microseconds = round((end_seconds - next_delay) * MICROSECONDS_PER_SECOND)
        quoted_path = str(entry.path.absolute()).replace("'", r"'\''")
        lines += [f"file 'file:{quoted_path}'", f"duration {end_microseconds - start_microseconds}us"]
        options = {"format_whitelist": entry.demuxers, **entry.options}
        lines += [f"option {name} {value}" for name, value in options.items()]
        start_microseconds = end_microseconds
    script = io.BytesIO(os.fsencode("\n".join(lines)))
    return av.open(script, "r", "concat", container_options={"safe": "0", "protocol_whitelist": "file"})
