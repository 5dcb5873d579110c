"""The table of a gallery's video files. A video is in the gallery once it has a row here."""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from brdemo.errors import VideoError
from brdemo.gallery.filename_matching import name_contains_words, split_name_words
from brdemo.video.files import compute_content_hash


class Column:
    """The stored column names. Changing one changes the gallery format."""

    KEY = "key"
    PATH = "path"
    NAME = "name"
    SIZE = "size"
    MTIME_NS = "modified"
    CONTENT_HASH = "video"
    DURATION = "duration"
    DATE = "recorded"


SCHEMA = pa.schema(
    {
        Column.KEY: pa.string(),
        Column.PATH: pa.binary(),
        Column.NAME: pa.string(),
        Column.SIZE: pa.int64(),
        Column.MTIME_NS: pa.int64(),
        Column.CONTENT_HASH: pa.string(),
        Column.DURATION: pa.float64(),
        Column.DATE: pa.string(),  # ISO 8601, which unlike a timestamp keeps each recording's UTC offset.
    }
)
UNIX_EPOCH = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True)
class VideoFile:
    """One entry of a gallery. `size` is in bytes and `duration` in seconds."""

    path: Path
    name: str
    """The path relative to the directory that was indexed."""
    size: int
    mtime_ns: int
    content_hash: str
    """Shared by duplicates."""
    duration: float
    stored_date: datetime | None = field(default=None, compare=False)
    """The value of `recorded_at`, once the container has been read."""
    id_suffix: str = field(default="", compare=False)
    """Distinguishes this entry from others with the same content, if the gallery has any."""
    name_suffix: str = field(default="", compare=False)
    """Distinguishes this entry from others with the same name, if the gallery has any."""

    @property
    def display_name(self) -> str:
        """A name that is unique in the gallery, and reveals no path."""
        return f"{self.name} #{self.name_suffix}" if self.name_suffix else self.name

    @property
    def id(self) -> str:
        """The content hash, with a suffix if the gallery has duplicates."""
        return f"{self.content_hash}-{self.id_suffix}" if self.id_suffix else self.content_hash

    @property
    def recorded_at(self) -> datetime | None:
        """The container's date, else the modification time. None in a gallery that was published without dates."""
        if self.stored_date or self.mtime_ns <= 0:
            return self.stored_date
        return (UNIX_EPOCH + timedelta(microseconds=self.mtime_ns // 1000)).replace(microsecond=0).astimezone()

    @property
    def date(self) -> str | None:
        """The day of `recorded_at`, as YYYY-MM-DD."""
        return recorded_at.date().isoformat() if (recorded_at := self.recorded_at) else None

    def to_dict(self) -> dict[str, Any]:
        """Return the public JSON fields, which omit the local path."""
        return {
            "video": self.name,
            "id": self.id,
            "duration": round(self.duration, 2),
            "date": self.date,
            "available": self.is_available(),
        }

    def is_available(self) -> bool:
        """Return whether the file exists and has the indexed size."""
        try:
            return self.path.stat().st_size == self.size
        except OSError:
            return False

    def is_unmodified(self) -> bool:
        """Return whether the file has the indexed size and modification time."""
        return self.is_available() and self.path.stat().st_mtime_ns == self.mtime_ns

    def is_intact(self) -> bool:
        """Return whether the file has the indexed content. It is hashed only if its modification time changed."""
        if not self.is_available():
            return False
        # Uploads and Hub copies are named by their content hash, and are never modified.
        if self.content_hash in (self.path.parent.name, self.path.stem) or self.is_unmodified():
            return True
        try:
            return compute_content_hash(self.path) == self.content_hash
        except VideoError:
            return False


def is_deleted(path: Path) -> bool:
    """Return whether `path` is known not to exist. That is false in a directory that cannot be read."""
    try:
        path.stat()
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def build_in_filter(column: str, digests: Iterable[str]) -> str:
    """Return an SQL `IN` condition. `digests` must be hexadecimal, which prevents injection."""
    quoted = [f"'{bytes.fromhex(digest).hex()}'" for digest in digests]
    return f"{column} IN ({', '.join(quoted)})" if quoted else "false"


class _Snapshot:
    """An in-memory copy of one table version, indexed for the lookups that every search makes."""

    def __init__(self, table: Any) -> None:
        self.version = table.version
        self.rows: pa.Table = table.search().limit(None).to_arrow().combine_chunks()
        self._folded_names = pc.utf8_lower(pc.utf8_normalize(self.rows[Column.NAME], "NFKD"))
        self.name_counts = Counter(self.rows[Column.NAME].to_pylist())
        self._joined_names = "\n".join(self._folded_names.to_pylist())
        self._rows_by_hash: dict[str, list[int]] = defaultdict(list)
        for row, content_hash in enumerate(self.rows[Column.CONTENT_HASH].to_pylist()):
            self._rows_by_hash[content_hash].append(row)

    def select_by_hash(self, content_hashes: Iterable[str]) -> pa.Table:
        indices = [row for content_hash in set(content_hashes) for row in self._rows_by_hash.get(content_hash, ())]
        return self.rows.take(pa.array(indices, pa.int64()))

    def select_by_words(self, words: Sequence[str]) -> pa.Table:
        """Return a superset of the rows whose names contain all `words`: those that contain the longest."""
        longest_first = sorted(words, key=len, reverse=True)
        # Most queries match no name, and one search of the joined names shows that ten times faster.
        if not all(word in self._joined_names for word in longest_first):
            return self.rows.slice(0, 0)
        return self.rows.filter(pc.match_substring(self._folded_names, longest_first[0]))


class FileTable:
    """Reads and writes a LanceDB table of `VideoFile` rows."""

    def __init__(self, table: Any, gallery_directory: Path) -> None:
        self.table, self.directory = table, gallery_directory
        self._snapshot: _Snapshot | None = None

    def read_files(self, content_hashes: Iterable[str] | None = None) -> list[VideoFile]:
        """Return the entries with `content_hashes`, or all entries, sorted by name."""
        snapshot = self._get_snapshot()
        rows = snapshot.rows if content_hashes is None else snapshot.select_by_hash(content_hashes)
        entry_counts = Counter(rows[Column.CONTENT_HASH].to_pylist())
        files = (
            self._parse_row(row, entry_counts[row[Column.CONTENT_HASH]] > 1, snapshot.name_counts[row[Column.NAME]] > 1)
            for row in rows.to_pylist()
        )
        return sorted(files, key=lambda file: (file.name, file.path))

    def find_by_id(self, video_id: str) -> list[VideoFile]:
        """Return the entry with `video_id`, or all duplicates if the id was issued before the video had any."""
        content_hash, _, key_prefix = video_id.partition("-")
        return [file for file in self.read_files([content_hash]) if self._compute_key(file).startswith(key_prefix)]

    def find_by_name(self, query: str, limit: int, paths: Collection[Path] | None = None) -> list[VideoFile]:
        """Return up to `limit` entries whose names match `query`, shortest name first, optionally only at `paths`."""
        if not (words := split_name_words(query)):
            return []
        if not (rows := self._get_snapshot().select_by_words(words)):
            return []
        candidates = zip(rows[Column.NAME].to_pylist(), rows[Column.CONTENT_HASH].to_pylist(), strict=True)
        matches = sorted(
            (len(name), name, content_hash) for name, content_hash in candidates if name_contains_words(words, name)
        )
        files = self.read_files({content_hash for *_, content_hash in (matches[:limit] if paths is None else matches)})
        selected_files = [
            file for file in files if name_contains_words(words, file.name) and (paths is None or file.path in paths)
        ]
        return sorted(selected_files, key=lambda file: len(file.name))[:limit]

    def _add_missing_columns(self) -> None:
        """Extend a table of an earlier format to `SCHEMA`, with null values."""
        if missing_fields := [column for column in SCHEMA if column.name not in self.table.schema.names]:
            self.table.add_columns(missing_fields)

    def upsert_files(self, files: Sequence[VideoFile]) -> None:
        """Insert `files`, replacing entries that have the same path."""
        if files:
            self._add_missing_columns()
            merge = self.table.merge_insert(Column.KEY).when_matched_update_all().when_not_matched_insert_all()
            merge.execute(pa.Table.from_pylist([self._to_row(file) for file in files], SCHEMA))

    def delete_files(self, files: Sequence[VideoFile]) -> None:
        """Delete the entries of `files`."""
        if files:
            self.table.delete(build_in_filter(Column.KEY, map(self._compute_key, files)))

    def _get_snapshot(self) -> _Snapshot:
        snapshot = self._snapshot
        if snapshot is None or snapshot.version != self.table.version:
            self._snapshot = snapshot = _Snapshot(self.table)
        return snapshot

    def _parse_row(self, row: dict[str, Any], has_duplicate_content: bool, has_duplicate_name: bool) -> VideoFile:
        path, id_suffix = (
            self.directory / os.fsdecode(row[Column.PATH]),
            row[Column.KEY][:8] if has_duplicate_content else "",
        )
        name_suffix = row[Column.KEY][:6] if has_duplicate_name else ""
        return VideoFile(
            path,
            row[Column.NAME],
            row[Column.SIZE],
            row[Column.MTIME_NS],
            row[Column.CONTENT_HASH],
            row[Column.DURATION],
            datetime.fromisoformat(row[Column.DATE]) if row.get(Column.DATE) else None,
            id_suffix,
            name_suffix,
        )

    def _to_row(self, file: VideoFile) -> dict[str, Any]:
        return {
            Column.KEY: self._compute_key(file),
            Column.PATH: self._encode_path(file),
            Column.NAME: file.name,
            Column.SIZE: file.size,
            Column.MTIME_NS: file.mtime_ns,
            Column.CONTENT_HASH: file.content_hash,
            Column.DURATION: file.duration,
            Column.DATE: file.stored_date and file.stored_date.isoformat(),
        }

    def _encode_path(self, file: VideoFile) -> bytes:
        """Store paths inside the gallery as relative, so that it can be moved with its uploads."""
        is_inside = file.path.is_relative_to(self.directory)
        return os.fsencode(file.path.relative_to(self.directory).as_posix() if is_inside else file.path)

    def _compute_key(self, file: VideoFile) -> str:
        return hashlib.sha256(self._encode_path(file)).hexdigest()[:32]
