"""File hashing, atomic writes, and workarounds for Windows path limits and file locks."""

import errno
import filecmp
import functools
import hashlib
import os
import re
import secrets
import shutil
import stat
import sys
import time
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path, PurePosixPath

TEMP_PREFIX = ".brdemo-draft-"
STALE_TEMP_SECONDS = 24 * 3600
# ERROR_ACCESS_DENIED and ERROR_SHARING_VIOLATION: Windows reports an open handle on a path as either.
WINDOWS_IN_USE_ERRORS = (5, 32)
RESERVED_CHARACTERS = re.compile(r'[\s\x00-\x1f<>:"/\\|?*]+')
RETRY_COUNT, RETRY_INTERVAL_SECONDS = 200, 0.05


def hash_file(path: Path) -> str:
    """Return the first 32 hexadecimal digits of the file's SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def make_unique_name(name: str, existing_names: Container[str]) -> str:
    """Return `name`, with a counter before its suffix if it is in `existing_names`: "a.mp4" becomes "a (2).mp4"."""
    suffix, candidate, counter = PurePosixPath(name).suffix, name, 1
    while candidate in existing_names:
        counter += 1
        candidate = f"{name.removesuffix(suffix)} ({counter}){suffix}"
    return candidate


def find_unused_path(directory: Path, stem: str, suffix: str) -> Path:
    """Return the first of `{stem}{suffix}`, `{stem}_2{suffix}` and so on that does not exist in `directory`."""
    paths = (directory / f"{stem}{f'_{number}' if number > 1 else ''}{suffix}" for number in count(1))
    return next(path for path in paths if not os.path.lexists(path))


def get_output_subdirectory(directory: Path, video_name: str) -> Path:
    """Return `directory` joined with the parent directories in `video_name`, less those that could lead out of it."""
    parents = PurePosixPath(video_name).parent.parts
    return Path(directory, *(name for name in parents if name.strip("./") and not {":", "\\"} & set(name)))


def sanitize_name(text: str) -> str:
    """Return `text` for use within a file name: whitespace and reserved characters become hyphens."""
    return RESERVED_CHARACTERS.sub("-", text).strip("-.")


def truncate_name(name: str, max_bytes: int) -> str:
    """Return the longest start of `name` that has at most `max_bytes` in UTF-8."""
    return name.encode(errors="replace")[:max_bytes].decode(errors="ignore")


def to_long_path(path: Path) -> str:
    """Return `path` in a form that is exempt from Windows' 260-character limit. Elsewhere it is unchanged."""
    return to_extended_windows_path(str(path.resolve())) if sys.platform == "win32" else str(path)


def to_extended_windows_path(absolute_path: str) -> str:
    """Add the extended-length prefix to a drive or UNC path."""
    if absolute_path.startswith("\\\\?\\"):
        return absolute_path
    is_unc_path = absolute_path.startswith("\\\\")
    return rf"\\?\UNC{absolute_path[1:]}" if is_unc_path else rf"\\?\{absolute_path}"


def has_hard_links(directory: Path) -> bool:
    """Return whether the file system of `directory` supports hard links. A full disk raises OSError."""
    with create_staging_directory(directory) as staging_directory:
        (original := staging_directory / "original").touch()
        try:
            os.link(original, original.with_name("link"))
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            return False
    return True


@contextmanager
def atomic_write(path: Path, temp_directory: Path | None = None) -> Iterator[Path]:
    """Yield a temporary path for a new file or directory, and move it to `path` if the block succeeds.

    It is staged beside `path`, or in `temp_directory`, which must be on the same file system.
    """
    path = path.absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    staging_parent = temp_directory or path.parent
    _remove_abandoned_directories(staging_parent, hour=int(time.time() // 3600))
    with create_staging_directory(staging_parent) as staging_directory:
        temp_path = staging_directory / path.name
        yield temp_path
        replace_path(temp_path, path)


@contextmanager
def create_staging_directory(parent: Path) -> Iterator[Path]:
    """Yield a temporary directory with default permissions, for files that will be moved or copied out of it.

    `tempfile` uses mode 0o700. On Windows that sets an owner-only ACL, which files inherit and keep when moved.
    """
    directory = parent / f"{TEMP_PREFIX}{secrets.token_hex(6)}"
    directory.mkdir()
    try:
        yield directory
    finally:
        _remove_tree(directory)


def replace_path(source: Path, destination: Path) -> None:
    """Like `os.replace`, but on Windows wait for other threads and processes to close either path."""
    try:
        source.replace(destination)
    except PermissionError as error:
        if not _is_in_use(error):
            raise
        # A reader that streams a file can outlast the retries, and identical content needs no replacement.
        if _has_same_content(source, destination):
            retry_while_in_use(source.unlink)
        else:
            retry_while_in_use(lambda: source.replace(destination))


def retry_while_in_use[T](operation: Callable[[], T]) -> T:
    """Run a rename or a deletion, and repeat it for up to 10 s while Windows reports that a path is in use."""
    retries_left = RETRY_COUNT
    while True:
        try:
            return operation()
        except PermissionError as error:
            if not _is_in_use(error):
                raise
            if not retries_left:
                message = "The path is read-only or open in another program"
                raise PermissionError(errno.EACCES, message, error.filename2 or error.filename) from error
        retries_left -= 1
        time.sleep(RETRY_INTERVAL_SECONDS)


def _has_same_content(source: Path, destination: Path) -> bool:
    with suppress(OSError):
        return not source.samefile(destination) and filecmp.cmp(source, destination, shallow=False)
    return False


def _is_in_use(error: OSError) -> bool:
    return getattr(error, "winerror", None) in WINDOWS_IN_USE_ERRORS


@functools.lru_cache(maxsize=1024)
def _remove_abandoned_directories(parent: Path, hour: int) -> None:
    """Remove the staging directories of killed processes. `hour` is a cache key: `parent` is listed once an hour."""
    for directory in parent.glob(f"{TEMP_PREFIX}*"):
        with suppress(OSError):
            if time.time() - directory.stat().st_mtime > STALE_TEMP_SECONDS:
                _remove_tree(directory)


def _remove_tree(directory: Path) -> None:
    """Never raise: `atomic_write` removes what remains once it is `STALE_TEMP_SECONDS` old."""
    shutil.rmtree(directory, ignore_errors=True)
    if sys.platform == "win32" and directory.exists():  # Windows does not delete read-only files.
        with suppress(OSError):
            for path in directory.rglob("*"):
                path.chmod(stat.S_IWRITE)
            shutil.rmtree(directory)
