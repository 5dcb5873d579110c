"""A gallery on disk: its manifest and its LanceDB tables, with their compaction and repair."""

import re
import shutil
import warnings
from collections.abc import Callable, Collection
from datetime import timedelta
from pathlib import Path
from typing import Any

import pyarrow as pa

from brdemo.gallery.storage import status_table, transcript_table
from brdemo.gallery.storage.database import connect_database
from brdemo.gallery.storage.file_table import SCHEMA, FileTable, VideoFile
from brdemo.gallery.storage.manifest import SPEECH_FORMAT_VERSION, Manifest, write_manifest
from brdemo.gallery.storage.span_table import SpanLayout, SpanTable
from brdemo.gallery.storage.status_table import StatusTable
from brdemo.gallery.storage.transcript_table import TranscriptTable
from brdemo.gallery.storage.working_copy import get_tables_directory, sync_working_copy

FILE_TABLE_NAME = "files"
# A working copy is written back in the order of these names, so a status never precedes its passages.
TRANSCRIPT_TABLE_NAME, STATUS_TABLE_NAME = "transcripts", "transcripts_status"
SPEECH_SCHEMAS = {TRANSCRIPT_TABLE_NAME: transcript_table.SCHEMA, STATUS_TABLE_NAME: status_table.SCHEMA}
# Interval between an indexing run's commits, which make its results searchable.
COMMIT_SECONDS = 10
# Compaction rewrites a table, so it waits for this many small fragments, or for this fraction of deleted rows.
MAX_FRAGMENTS, MAX_DELETED_FRACTION = 48, 0.25


def get_span_table_name(head_digest: str) -> str:
    """Return the name of the span table that the head with `head_digest` writes."""
    return f"spans-{head_digest}"


def is_corruption_error(error: Exception) -> bool:
    """Return whether `error` indicates a damaged table. OS errors other than ENOENT do not.

    LanceDB has no exception types of its own, so this goes by the message.
    """
    message = str(error)
    return bool(re.search(r"(?i)lance ?error|^Table '", message)) and not re.search(r"os error (?!2\))", message)


class GalleryStore:
    """The tables of a gallery, with the span table that `manifest` names. The manifest is written last."""

    def __init__(self, directory: Path, manifest: Manifest, embed_dim: int) -> None:
        self.directory, self.manifest = directory, manifest
        self.tables_directory = get_tables_directory(directory)
        database = connect_database(directory)
        self.files = FileTable(database.open_table(FILE_TABLE_NAME), directory)
        self.spans = SpanTable(database.open_table(get_span_table_name(manifest.head_digest)), embed_dim)
        has_speech = all(_has_table(directory, name) for name in SPEECH_SCHEMAS)
        self.transcripts = TranscriptTable(database.open_table(TRANSCRIPT_TABLE_NAME) if has_speech else None)
        self.statuses = StatusTable(database.open_table(STATUS_TABLE_NAME) if has_speech else None)

    def get_deferred_files(self) -> list[VideoFile]:
        """Return the entries that have had no spans since the backbone changed."""
        if not self.manifest.deferred:
            return []
        return self.files.read_files(set(self.manifest.deferred) - self.spans.get_encoding_versions().keys())

    def commit_manifest(self) -> None:
        """Write the manifest, which switches readers to this span table, and delete the other span tables."""
        sync_working_copy(self.directory)
        write_manifest(self.directory, self.manifest)
        for table_path in self.tables_directory.glob(f"{get_span_table_name('*')}.lance"):
            if table_path.stem != get_span_table_name(self.manifest.head_digest):
                shutil.rmtree(table_path, ignore_errors=True)

    def compact_tables(self) -> None:
        """Delete orphaned spans and speech, compact the tables that are fragmented, and update the indexes."""
        referenced_hashes = {file.content_hash for file in self.files.read_files()}
        self.spans.delete_videos(self.spans.get_encoding_versions().keys() - referenced_hashes)
        self._purge_speech(
            (self.statuses.read_statuses().keys() | self.transcripts.get_content_hashes()) - referenced_hashes
        )
        self.compact_if_fragmented()
        self.spans.build_indexes()

    def compact_if_fragmented(self) -> None:
        """Rewrite each table that has many small fragments or many deleted rows."""
        for table in (self.files.table, self.spans.table, self.transcripts.table, self.statuses.table):
            if table is None:
                continue
            stats = table.stats()
            is_fragmented = stats["fragment_stats"]["num_small_fragments"] >= MAX_FRAGMENTS
            if is_fragmented or stats["num_deleted_rows"] > MAX_DELETED_FRACTION * stats["num_rows"]:
                # Old versions are deleted immediately. A search that was reading one retries.
                table.optimize(cleanup_older_than=timedelta(milliseconds=1))

    def _purge_speech(self, content_hashes: Collection[str]) -> None:
        """Erase the words of the given videos from disk: from data files, indexes and earlier table versions.

        The statuses go last, so an interrupted purge is repeated by the next compaction.
        """
        if not content_hashes:
            return
        if self.transcripts.table.version > 1:  # Otherwise it has never had a row.
            self.transcripts.delete_videos(content_hashes)
            self.transcripts.rebuild_text_index()
            _erase_deleted_rows(self.transcripts.table)
        self.statuses.delete_videos(content_hashes)
        _erase_deleted_rows(self.statuses.table)


def _erase_deleted_rows(table: Any) -> None:
    # Unverified files are those of a write that was killed. No write is in progress, since the caller holds the lock.
    options = {"materialize_deletions_threshold": 0.0}
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # About readers of old versions, which retry.
        table.optimize(cleanup_older_than=timedelta(0), delete_unverified=True, compaction_options=options)


def create_tables(directory: Path, head_digest: str, layout: SpanLayout) -> None:
    """Create an empty span table for `head_digest`, and the other tables if they are missing."""
    for name, schema in {FILE_TABLE_NAME: SCHEMA, **SPEECH_SCHEMAS}.items():
        if not _has_table(directory, name):
            _recreate_table(directory, name, schema)
    _recreate_table(directory, get_span_table_name(head_digest), layout.build_schema())


def replace_damaged_tables(directory: Path, manifest: Manifest | None, layout: SpanLayout) -> list[str]:
    """Replace unreadable tables with empty ones, which indexing then refills, and return their names."""
    damaged_names = []
    if not _is_readable(directory, FILE_TABLE_NAME, lambda table: table.search().limit(None).to_arrow()):
        _recreate_table(directory, FILE_TABLE_NAME, SCHEMA)
        damaged_names.append(FILE_TABLE_NAME)
    if manifest:
        name = get_span_table_name(manifest.head_digest)
        if not _is_readable(directory, name, lambda table: SpanTable(table, layout.embed_dim).check_readable()):
            _recreate_table(directory, name, layout.build_schema())
            damaged_names.append(name)
    # Each of the speech tables is of no use without the other. An earlier format has neither, which is not damage.
    if not (
        _is_readable(directory, TRANSCRIPT_TABLE_NAME, lambda table: TranscriptTable(table).check_readable())
        and _is_readable(directory, STATUS_TABLE_NAME, lambda table: StatusTable(table).read_statuses())
    ):
        if manifest and manifest.format_version >= SPEECH_FORMAT_VERSION:
            damaged_names.append(TRANSCRIPT_TABLE_NAME)
        for name, schema in SPEECH_SCHEMAS.items():
            _recreate_table(directory, name, schema)
    return damaged_names


def _has_table(directory: Path, name: str) -> bool:
    return (get_tables_directory(directory) / f"{name}.lance").exists()


def _is_readable(directory: Path, name: str, read_table: Callable[[Any], object]) -> bool:
    try:
        read_table(connect_database(directory).open_table(name))
    except (RuntimeError, ValueError, OSError) as error:
        if not is_corruption_error(error):
            raise
        return False
    return True


def _recreate_table(directory: Path, name: str, schema: pa.Schema) -> None:
    shutil.rmtree(get_tables_directory(directory) / f"{name}.lance", ignore_errors=True)
    connect_database(directory).create_table(name, schema=schema)
