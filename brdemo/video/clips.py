"""Saves time ranges of videos as source-quality MP4 clips, named after their source and times."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from brdemo.errors import VideoError
from brdemo.regions import Region
from brdemo.utils.filesystem import find_unused_path, truncate_name
from brdemo.utils.progress import ProgressCallback, no_progress, track_subtasks
from brdemo.video.transcode import SOURCE_QUALITY, transcode_clip

# File names are limited to 255 bytes, including the timestamps that are appended.
MAX_NAME_BYTES = 200


@dataclass(frozen=True)
class Clip:
    """`start` to `end` seconds of `path`, cropped to `region`. Its file is named `{prefix}_{times}[_{suffix}].mp4`."""

    path: Path
    start: float
    end: float
    prefix: str
    suffix: str = ""
    region: Region | None = None


def write_clips(
    clips: Iterable[Clip], output_directory: Path, progress: ProgressCallback = no_progress
) -> tuple[list[Path], list[str]]:
    """Write each distinct one of `clips` into `output_directory`, without overwriting any file.

    Return the paths written, and an error message for each clip that failed.
    """
    clip_paths, failures = [], []
    for clip, clip_progress in track_subtasks(list(dict.fromkeys(clips)), "Writing clips", progress):
        try:
            clip_path = find_unused_path(output_directory, _format_stem(clip), ".mp4")
            transcode_clip(
                clip.path, clip_path, clip.start, clip.end, SOURCE_QUALITY, clip_progress, region=clip.region
            )
            clip_paths.append(clip_path)
        except VideoError as error:
            failures.append(str(error))
    return clip_paths, failures


def _format_stem(clip: Clip) -> str:
    prefix = truncate_name(clip.prefix, MAX_NAME_BYTES)
    suffix = truncate_name(clip.suffix, MAX_NAME_BYTES - len(prefix.encode()))
    return f"{prefix}_{_format_timestamp(clip.start)}-{_format_timestamp(clip.end)}{f'_{suffix}' if suffix else ''}"


def _format_timestamp(seconds: float) -> str:
    minutes, hundredths = divmod(round(seconds * 100), 6000)
    hours = f"{minutes // 60}h" if minutes >= 60 else ""
    return f"{hours}{minutes % 60:02}m{hundredths / 100:05.2f}s"
