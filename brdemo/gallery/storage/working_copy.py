"""Writing a gallery on a file system without hard links, such as exFAT, FAT32 and some network mounts.

LanceDB commits each table version with a hard link. On such file systems a job therefore modifies a working copy of the
tables in the cache, and the changes are copied back.
"""

import filecmp
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from brdemo import settings
from brdemo.gallery.storage.manifest import TABLES_DIRECTORY
from brdemo.utils.filesystem import atomic_write, has_hard_links, retry_while_in_use

VERSIONS_DIRECTORY = "_versions"

# The gallery that this thread is writing, and its working copy. Other threads still read the original.
_working_copy: ContextVar[tuple[Path, Path] | None] = ContextVar("working copy", default=None)


def get_tables_directory(gallery_directory: Path) -> Path:
    """Return the directory of the gallery's tables, or of their working copy if this thread has one."""
    working_copy = _working_copy.get()
    return (
        working_copy[1]
        if working_copy and working_copy[0] == gallery_directory
        else gallery_directory / TABLES_DIRECTORY
    )


@contextmanager
def open_writable_tables(gallery_directory: Path) -> Iterator[None]:
    """Switch this thread to a working copy, if one is needed. The caller must hold the gallery's write lock.

    Completed work is copied back even if the job fails or is cancelled.
    """
    if get_tables_directory(gallery_directory) != gallery_directory / TABLES_DIRECTORY or has_hard_links(
        gallery_directory
    ):
        yield
        return
    with tempfile.TemporaryDirectory(dir=settings.get_cache_directory("tables")) as temp_directory:
        for relative_path in _list_table_files(gallery_directory / TABLES_DIRECTORY):
            (temp_directory / relative_path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(gallery_directory / TABLES_DIRECTORY / relative_path, temp_directory / relative_path)
        token = _working_copy.set((gallery_directory, Path(temp_directory)))
        try:
            yield
        finally:
            try:
                sync_working_copy(gallery_directory)
            finally:
                _working_copy.reset(token)


def sync_working_copy(gallery_directory: Path) -> None:
    """Copy the changes in this thread's working copy, if any, to the gallery. An interruption leaves it readable."""
    source, destination = get_tables_directory(gallery_directory), gallery_directory / TABLES_DIRECTORY
    if source == destination:
        return
    relative_paths = _list_table_files(source)
    for relative_path in sorted(relative_paths, key=_get_write_order):
        if not (
            (destination / relative_path).exists() and filecmp.cmp(source / relative_path, destination / relative_path)
        ):
            with atomic_write(destination / relative_path, temp_directory=gallery_directory) as temp_path:
                shutil.copyfile(source / relative_path, temp_path)
    for relative_path in sorted(_list_table_files(destination) - relative_paths, key=_get_write_order, reverse=True):
        retry_while_in_use((destination / relative_path).unlink)
    for table_path in destination.glob("*.lance"):
        if not (source / table_path.name).exists():
            shutil.rmtree(table_path, ignore_errors=True)


def _list_table_files(destination: Path) -> set[Path]:
    """Return the relative paths of table files, without the hidden files that macOS creates on these disks."""
    return {path.relative_to(destination) for path in destination.glob("*.lance/**/[!.]*") if path.is_file()}


def _get_write_order(relative_path: Path) -> tuple[bool, bool, Path]:
    """Sort data before the versions that reference it, and spans before the file table that lists their video."""
    return VERSIONS_DIRECTORY in relative_path.parts, not relative_path.parts[0].startswith("spans-"), relative_path
