"""Opens video files, identifies them by content hash and version, and names them in errors."""

import functools
import hashlib
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path, PurePosixPath

from brdemo.errors import VideoError
from brdemo.settings import Decoder
from brdemo.sources import get_files, get_region
from brdemo.utils.filesystem import hash_file
from brdemo.video.frames import FileReader
from brdemo.video.image_sequences import RATE_FILE_NAME, load_image_sequence
from brdemo.video.pyav_reader import open_pyav


def open_video(path: Path, decoder: Decoder) -> AbstractContextManager[FileReader]:
    """Return a context manager that opens `path` with `decoder`."""
    if decoder == "decord":
        from brdemo.video.decord_reader import open_decord

        return open_decord(path)
    return open_pyav(path)


def format_video_error(name: str, error: VideoError, file_name: str | None = None) -> str:
    """Return the message of `error` with the video called `name`, such as its path relative to the input directory.

    `file_name` is the name that the message uses now, by default the last component of `name`.
    """
    file_name = file_name or PurePosixPath(name).name
    return str(error).replace(file_name, name, 1) if file_name in str(error) else f"{name}: {error}"


def rename_video_error(name: str, error: VideoError, path: Path) -> VideoError:
    """Return an error of the same type whose message calls the video at `path` by `name`."""
    return type(error)(format_video_error(name, error, path.name))


def compute_content_hash(path: Path) -> str:
    """Return the hash of the video's content, which identifies it after a copy or a move.

    It covers a region's rectangle, but not its name.
    """
    with _translate_os_errors(path):
        parts = [_hash_file_version(file.absolute(), get_file_version(file)) for file in get_files(path)]
    if region := get_region(path):
        parts.append(region.format_rectangle())
    return parts[0] if len(parts) == 1 else _hash_strings(parts)


def get_file_version(path: Path) -> tuple[int, ...]:
    """Return `stat` fields that change whenever one of the video's files does.

    This is called after every batch, so a directory is represented by itself, its frame rate and its two end images.
    """
    with _translate_os_errors(path):
        files = list(get_files(path))
        if path.is_dir():
            names = load_image_sequence(path).names
            files += filter(Path.exists, [path / names[0], path / names[-1], path / RATE_FILE_NAME])
        stats = [file.stat() for file in files]
    return tuple(field for stat in stats for field in (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino))


@contextmanager
def _translate_os_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise VideoError(f"{path.name} cannot be opened: {error.strerror}.") from error


@functools.lru_cache(maxsize=1024)
def _hash_file_version(path: Path, version: tuple[int, ...]) -> str:
    """Cached by `version`, because hashing a long video takes seconds."""
    if not path.is_dir():
        return hash_file(path)
    sequence = load_image_sequence(path)
    # The warnings are cached with the features, so they are part of the content.
    image_hashes = [hash_file(path / name) for name in sequence.names]
    return _hash_strings([str(sequence.get_frame_rate()), *sequence.get_warnings(), *image_hashes])


def _hash_strings(strings: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(strings).encode(errors="replace")).hexdigest()[:32]
