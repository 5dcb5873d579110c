"""Saves the actions of a result as video clips."""

from pathlib import Path

from brdemo.actions.results import Recognition
from brdemo.sources import to_path
from brdemo.study.output_names import RegionList, get_output_prefix, resolve_regions
from brdemo.utils.filesystem import sanitize_name
from brdemo.utils.progress import ProgressCallback, no_progress
from brdemo.video.clips import Clip, write_clips


def write_action_clips(
    result: Recognition,
    video: str | Path,
    directory: str | Path,
    *,
    regions: RegionList = None,
    progress: ProgressCallback = no_progress,
) -> tuple[list[Path], list[str]]:
    """Write an MP4 of each action of `result`, cut from its source `video`, under `directory`. Overwrite no file.

    A result for a region is cropped to the one of that name in `regions`. Return the paths written, and an error
    message for each clip that failed.
    """
    path = to_path(video)
    region, _ = resolve_regions(result, path, regions)
    output_directory, prefix = get_output_prefix(result, path, directory)
    clips = (
        Clip(path, action.start, action.end, prefix, sanitize_name(action.label), region) for action in result.actions
    )
    return write_clips(clips, output_directory, progress)
