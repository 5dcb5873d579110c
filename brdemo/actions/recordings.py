"""Resolve the inputs of a batch to named recordings, joining the files if that is requested."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from brdemo.utils.progress import ProgressCallback, no_progress
from brdemo.video.discovery import CollectedVideos, collect_videos
from brdemo.video.joining import find_chapter_groups, join_videos

type VideoInputs = str | Path | Iterable[str | Path] | Mapping[str, Path] | CollectedVideos
type NamedPath = tuple[str, Path]

logger = logging.getLogger("brdemo")


def list_recordings(
    videos: VideoInputs, join: bool = False, progress: ProgressCallback = no_progress
) -> list[NamedPath]:
    """Return each recording's display name and path. `join` gives one recording, or raises InputError.

    Files are joined in the order given. Those of a directory have no given order, and get that of `sort_for_joining`.
    """
    if isinstance(videos, Mapping):
        videos = CollectedVideos(list(videos.items()))
    elif not isinstance(videos, CollectedVideos):
        videos = collect_videos([videos] if isinstance(videos, str | Path) else videos)
    if not join or len(videos.named_paths) < 2:
        return videos.named_paths
    named_paths = videos.named_paths
    if all(path in videos.from_directories for _, path in named_paths):
        paths = dict(named_paths)
        named_paths = [(name, paths[name]) for name in sort_for_joining(paths)]
    if warning := get_join_warning([name for name, _ in named_paths]):
        logger.warning("%s", warning)
    return [(named_paths[0][0], join_videos([path for _, path in named_paths], progress))]


def sort_for_joining(names: Iterable[str]) -> list[str]:
    """Return file `names` in recording order if they are a camera's chapters, and otherwise in natural order."""
    names_by_path = {Path(name): name for name in sorted(names, key=_get_natural_key)}
    groups = (group for group in find_chapter_groups(names_by_path) if len(group) == len(names_by_path))
    return [names_by_path[path] for path in next(groups, list(names_by_path))]


def get_join_warning(names: Sequence[str]) -> str:
    """Return a warning if joining the files `names` would mix a camera's chapters with other recordings, or ""."""
    groups = find_chapter_groups(map(Path, names))
    if not groups or len(groups[0]) == len(names):
        return ""
    return (
        f"All {len(names):,} files are joined, but by their names only {len(groups[0]):,} belong to the recording "
        f"that starts with {groups[0][0].name}. Join each recording's files separately."
    )


def _get_natural_key(name: str) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split("([0-9]+)", name.casefold()))]
