"""sources.json: the paths that were indexed, and the files that the user removed from the gallery.

It is stored outside the tables, so that they can be rebuilt from it.
"""

import json
from collections.abc import Collection, Iterable
from dataclasses import astuple, dataclass, replace
from pathlib import Path

from brdemo.errors import GalleryError
from brdemo.gallery.storage.file_table import VideoFile, is_deleted
from brdemo.utils.filesystem import atomic_write
from brdemo.video.files import compute_content_hash

FILE_NAME = "sources.json"
FORMAT_VERSION = 2  # The gallery format in which this file last changed.
# The stored keys. Changing one changes the gallery format.
ROOTS_KEY, REMOVED_KEY = "places", "removed"
REMOVAL_KEYS = ("size", "modified", "content", "was_missing")  # In the order of `Removal`'s fields.


@dataclass(frozen=True)
class Removal:
    """The identity of a removed file."""

    size: int
    mtime_ns: int
    content_hash: str
    was_missing: bool
    """Whether the file was already missing. If so, the same video is still indexed if it appears at another path."""


class Sources:
    """The contents of sources.json. The caller must hold the gallery's write lock."""

    def __init__(self, gallery_directory: Path) -> None:
        self.path = gallery_directory / FILE_NAME
        try:
            fields = json.loads(self.path.read_bytes()) if self.path.exists() else {ROOTS_KEY: [], REMOVED_KEY: {}}
            self.roots = {Path(root) for root in fields[ROOTS_KEY]}
            self.removed = {
                Path(path): Removal(*(values[key] for key in REMOVAL_KEYS))
                for path, values in fields[REMOVED_KEY].items()
            }
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise GalleryError(
                f"The gallery's {FILE_NAME} is damaged. Delete it; videos that you removed may then be indexed again."
            ) from error

    def save(self) -> None:
        """Write sources.json atomically."""
        fields = {
            "format_version": FORMAT_VERSION,
            ROOTS_KEY: sorted(map(str, self.roots)),
            REMOVED_KEY: {
                str(path): dict(zip(REMOVAL_KEYS, astuple(removal), strict=True))
                for path, removal in self.removed.items()
            },
        }
        with atomic_write(self.path) as temp_path:
            temp_path.write_text(json.dumps(fields, indent=1) + "\n", encoding="utf-8")

    def mark_removed(self, files: Iterable[VideoFile]) -> None:
        """Exclude `files` from later indexing runs."""
        for file in files:
            self.removed[file.path] = Removal(file.size, file.mtime_ns, file.content_hash, not file.is_available())

    def clear_removals(self, root: Path) -> None:
        """Allow the removed files at or below `root` to be indexed again."""
        self.removed = {path: removal for path, removal in self.removed.items() if not path.is_relative_to(root)}

    def was_removed(self, path: Path, indexed_hashes: Collection[str]) -> bool:
        """Return whether `path` is a removed file. If it was moved or touched since, its record is updated.

        `indexed_hashes` holds the content hashes of the gallery's entries.
        """
        stat = path.stat()
        if (removal := self.removed.get(path)) and (removal.size, removal.mtime_ns) == (stat.st_size, stat.st_mtime_ns):
            return True
        for old_path, removal in self.removed.items():
            if removal.size != stat.st_size:
                continue
            # If two duplicates both moved, the one with the removed file's name counts as removed.
            may_have_moved = not removal.was_missing and (
                old_path.name == path.name or removal.content_hash not in indexed_hashes
            )
            is_candidate = old_path == path or (may_have_moved and is_deleted(old_path))
            if is_candidate and compute_content_hash(path) == removal.content_hash:
                del self.removed[old_path]
                self.removed[path] = replace(removal, mtime_ns=stat.st_mtime_ns)
                return True
        return False
