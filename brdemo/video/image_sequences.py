"""A video that is stored as a directory of numbered images: its frames, their order and their rate."""

import functools
import os
import re
import shlex
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from brdemo.errors import VideoError
from brdemo.video.concatenation import ConcatEntry
from brdemo.video.frames import SAMPLES_PER_SECOND

IMAGE_NAME = re.compile(r"[^.].*\.(?:jpe?g|png|bmp|tiff?|webp|exr|dpx|tga|p[gp]m)", re.IGNORECASE)
DIGITS = re.compile(r"[0-9]+")
IMAGE_DEMUXERS = ",".join(["image2", *(f"{name}_pipe" for name in "jpeg png bmp tiff webp exr dpx pgm ppm".split())])
# FFmpeg lists every image each time that it opens the sequence.
MIN_IMAGE_COUNT, MAX_IMAGE_COUNT = 8, 100_000
RATE_FILE_NAME = "frame_rate.txt"
# In frames per second.
MIN_RATE, MAX_RATE, VIDEO_RATE = Fraction(1, 10), 240, 25
# A sequence that would be shorter at VIDEO_RATE was probably subsampled, so each of its images becomes one sample.
MIN_SECONDS_AT_VIDEO_RATE = 10


@dataclass(frozen=True)
class ImageSequence:
    """The image files of one directory whose names differ only in their numbers."""

    directory: Path
    names: Sequence[str]
    """In natural order: 2 precedes 10."""
    other_image_count: int

    def get_frame_rate(self) -> Fraction:
        """Return the frames per second that `RATE_FILE_NAME` states or, without that file, the assumed rate."""
        if not (rate_path := self.directory / RATE_FILE_NAME).exists():
            is_long = len(self.names) >= VIDEO_RATE * MIN_SECONDS_AT_VIDEO_RATE
            return Fraction(VIDEO_RATE if is_long else SAMPLES_PER_SECOND)
        # A Windows shell writes UTF-16, so everything but the number's own characters is ignored.
        text = re.sub(rb"[^0-9.,/\s-]", b"", rate_path.read_bytes()[:100]).decode().replace(",", ".")
        try:
            rate = Fraction(text).limit_denominator(1001)
        except (ValueError, ZeroDivisionError):
            rate = Fraction(0)
        if not MIN_RATE <= rate <= MAX_RATE:
            raise VideoError(
                f"{self.directory.name}: {RATE_FILE_NAME} must contain one number of frames a second from "
                f"{float(MIN_RATE)} to {MAX_RATE}, such as 29.97."
            )
        return rate

    def get_warnings(self) -> list[str]:
        """Return messages about an assumed frame rate, and about images that are not part of the sequence."""
        warnings = []
        if not (self.directory / RATE_FILE_NAME).exists():
            warnings.append(
                f"The {len(self.names):,} images state no frame rate, so {self.get_frame_rate()} frames a second were "
                f"assumed. For correct times, write their rate in a file named {RATE_FILE_NAME} beside them."
            )
        if self.other_image_count:
            warnings.append(
                f"Only the images named like {self.names[0]} were read, not the other {self.other_image_count:,}."
            )
        return warnings

    def get_concat_entries(self) -> list[ConcatEntry]:
        """Return one entry for each frame."""
        rate = self.get_frame_rate()
        options = {"framerate": str(rate), "pattern_type": "none"}
        # The first image gives the stream's parameters. Without a decoder, probing the others does not decode them.
        later_options = options | {"codec_whitelist": "none"}
        return [
            ConcatEntry(self.directory / name, float(1 / rate), IMAGE_DEMUXERS, later_options if index else options)
            for index, name in enumerate(self.names)
        ]

    def format_command(self) -> str:
        """Return the shell command that encodes the images as an MP4 file beside their directory."""
        directory = self.directory.absolute()
        *_, number = DIGITS.finditer(first_name := self.names[0])
        prefix, suffix = (
            part.replace("%", "%%") for part in (first_name[: number.start()], first_name[number.end() :])
        )
        pattern, first_number = f"{prefix}%0{len(number[0])}d{suffix}", int(number[0])
        if all(name == pattern % index for index, name in enumerate(self.names, first_number)):
            escaped_directory = Path(str(directory).replace("%", "%%"))
            source = ["-start_number", str(first_number), "-i", str(escaped_directory / pattern)]
        else:  # A numbered pattern ends at the first gap.
            source = ["-pattern_type", "glob", "-i", str(directory / DIGITS.sub("*", first_name))]
        output = ["-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2,format=yuv420p", f"{directory}.mp4"]
        arguments = ["ffmpeg", "-framerate", str(VIDEO_RATE), *source, *output]
        return subprocess.list2cmdline(arguments) if os.name == "nt" else shlex.join(arguments)


def find_image_sequence(directory: Path, names: Iterable[str]) -> ImageSequence | None:
    """Return the longest sequence among the file `names`, if it has at least `MIN_IMAGE_COUNT` images."""
    image_names = list(filter(IMAGE_NAME.fullmatch, names))
    names_by_template: dict[str, list[str]] = defaultdict(list)
    for name in sorted(image_names):
        names_by_template[DIGITS.sub("0", name).casefold()].append(name)
    frame_names = max(names_by_template.values(), key=len, default=[])
    if len(frame_names) < MIN_IMAGE_COUNT:
        return None
    frame_names.sort(key=lambda name: list(map(int, DIGITS.findall(name))))
    return ImageSequence(directory, frame_names, len(image_names) - len(frame_names))


def load_image_sequence(directory: Path) -> ImageSequence:
    """Return the sequence in `directory`, or raise `VideoError` if it has none or too many images."""
    sequence = _list_directory_version(directory.absolute(), directory.stat().st_mtime_ns)
    if sequence is None:
        raise VideoError(f"{directory.name} is a directory with fewer than {MIN_IMAGE_COUNT} numbered images.")
    if len(sequence.names) > MAX_IMAGE_COUNT:
        raise VideoError(
            f"{directory.name} has more than {MAX_IMAGE_COUNT:,} images. Convert them to a video, with their frame "
            f"rate instead of {VIDEO_RATE}: {sequence.format_command()}"
        )
    return sequence


@functools.lru_cache(maxsize=16)
def _list_directory_version(directory: Path, modification_time: int) -> ImageSequence | None:
    return find_image_sequence(directory, (path.name for path in directory.iterdir()))


def describe_image_sequences(sequences: Sequence[ImageSequence]) -> str:
    """Return one message for all `sequences` that were not read, with the command for the first."""
    first, other_count = sequences[0], len(sequences) - 1
    others = f" So do other directories ({other_count:,})." if other_count else ""
    return (
        f"{first.directory} holds {len(first.names):,} numbered images, which were not read.{others} If they are the "
        f"frames of a video, convert them, with their frame rate instead of {VIDEO_RATE}: {first.format_command()}"
    )
