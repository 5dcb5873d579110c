"""Paths that stand for more than one whole file: a recording in several files, or a region of a recording."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from brdemo.regions import Region

# In `path == source`, Python calls the right operand's `__eq__` first only if it subclasses the left one's class.
if sys.platform == "win32":
    from pathlib import WindowsPath as ConcretePath
else:
    from pathlib import PosixPath as ConcretePath


class VideoSource(ConcretePath):
    """The recording in the consecutive `files`, cropped to `region`. It is accepted wherever a video's path is.

    As a `Path` it is the first file, made absolute. Derived paths, such as `parent`, `resolve()` or `Path(source)`, are
    plain paths without the other files and the region.
    """

    def __init__(self, files: Sequence[Path], region: Region | None = None) -> None:
        self.files, self.region = tuple(Path(file).absolute() for file in files), region
        super().__init__(self.files[0])

    def with_segments(self, *segments: Any) -> Any:
        """Return a plain path. `pathlib` creates every derived path through this method."""
        return Path(*segments)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, VideoSource) and (self.files, self.region) == (other.files, other.region)

    def __hash__(self) -> int:
        return hash((self.files, self.region))

    def __reduce__(self) -> tuple[Any, ...]:
        return VideoSource, (self.files, self.region)

    def __repr__(self) -> str:
        return f"VideoSource({self.files!r}, {self.region!r})"


def to_path(video: str | Path) -> Path:
    """Return `video` as a path. Unlike `Path(video)`, this preserves a `VideoSource`."""
    return video if isinstance(video, Path) else Path(video)


def get_files(path: Path) -> tuple[Path, ...]:
    """Return the plain paths of the files that hold the recording, in order."""
    return path.files if isinstance(path, VideoSource) else (path,)


def get_region(path: Path) -> Region | None:
    """Return the region that `path` is cropped to, or None for the whole frame."""
    return path.region if isinstance(path, VideoSource) else None


def with_region(path: Path, region: Region | None) -> Path:
    """Return the recording of `path` cropped to `region`, or uncropped if that is None."""
    files = get_files(path)
    return VideoSource(files, region) if region or len(files) > 1 else files[0]
