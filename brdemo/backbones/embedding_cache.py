"""A bounded SQLite cache of frame and text embeddings, shared by all brdemo processes."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from contextvars import ContextVar
from pathlib import Path

import numpy as np
import torch
from pydantic import BaseModel, ValidationError
from torch import Tensor

from brdemo.errors import BrdemoError

MAX_ENTRIES = 500_000
LOCK_TIMEOUT_SECONDS = 60
# Stored in SQLite's `user_version`. Earlier releases left it at 0.
SCHEMA_VERSION = 1

_is_eviction_deferred = ContextVar("is_eviction_deferred", default=False)


class EmbeddingCache:
    """A key-value store in the SQLite file `path` that keeps the `max_entries` most recently written entries.

    A damaged file or a malformed entry raises `BrdemoError`. Entries have no checksum, so corruption that leaves an
    entry well-formed is not detected.
    """

    def __init__(self, path: Path, max_entries: int = MAX_ENTRIES) -> None:
        self.path = path
        self.max_entries = max_entries

    def get(self, keys: Iterable[str]) -> dict[str, bytes]:
        """Return the unvalidated values of those `keys` that are cached."""
        query = "SELECT coalesce(CAST(value AS BLOB), x'') FROM cache WHERE key = ?"
        with self._open_transaction() as connection:
            return {key: row[0] for key in keys if (row := connection.execute(query, (key,)).fetchone())}

    def get_embeddings(self, keys: Iterable[str], embed_dim: int) -> dict[str, bytes]:
        """Return the cached packed embeddings of `keys`. Each must be a finite, non-zero vector of `embed_dim`."""
        entries = self.get(keys)
        for key, value in entries.items():
            if not _is_valid_embedding(value, embed_dim):
                raise self._make_error(f"entry {key} is not a valid embedding with embed_dim={embed_dim}")
        return entries

    def get_json[Schema: BaseModel](self, key: str, schema: type[Schema]) -> Schema | None:
        """Return the JSON value of `key` parsed as `schema`, or None if it is not cached."""
        value = self.get([key]).get(key)
        try:
            return None if value is None else schema.model_validate_json(value)
        except ValidationError as error:
            raise self._make_error(f"entry {key} is not valid JSON for {schema.__name__}") from error

    def put(self, entries: Mapping[str, bytes]) -> None:
        """Store `entries`, then evict the oldest entries beyond `max_entries`."""
        with self._open_transaction() as connection:
            connection.executemany("REPLACE INTO cache VALUES (?, ?)", entries.items())
            if not _is_eviction_deferred.get():
                connection.execute(
                    "DELETE FROM cache WHERE rowid <= (SELECT max(rowid) FROM cache) - ?", (self.max_entries,)
                )

    @contextmanager
    def defer_eviction(self) -> Iterator[None]:
        """Let this thread's writes exceed `max_entries` until the block succeeds, so that a failed job can resume."""
        token = _is_eviction_deferred.set(True)
        try:
            yield
        finally:
            _is_eviction_deferred.reset(token)
        self.put({})

    def clear(self) -> None:
        """Delete all entries and overwrite their content on disk."""
        with self._open_transaction() as connection:
            connection.execute("PRAGMA secure_delete = ON")
            connection.execute("DELETE FROM cache")

    @contextmanager
    def _open_transaction(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self.path, timeout=LOCK_TIMEOUT_SECONDS)) as connection, connection:
                if connection.execute("PRAGMA user_version").fetchone()[0] < SCHEMA_VERSION:
                    _migrate_schema(connection)
                yield connection
        except sqlite3.DatabaseError as error:
            raise self._make_error(str(error)) from error

    def _make_error(self, reason: str) -> BrdemoError:
        return BrdemoError(
            f"The embedding cache {self.path} cannot be used ({reason}). "
            "Delete that file or, if the disk is full, free some space."
        )


def _migrate_schema(connection: sqlite3.Connection) -> None:
    """Create the table, and move the entries of an earlier release into it."""
    connection.execute("PRAGMA secure_delete = ON")
    connection.execute("BEGIN IMMEDIATE")
    connection.execute("CREATE TABLE IF NOT EXISTS cache (key TEXT PRIMARY KEY, value BLOB)")
    if connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'checked'").fetchall():
        # Values in that table start with a 4-byte CRC.
        connection.execute("REPLACE INTO cache SELECT key, substr(value, 5) FROM checked ORDER BY rowid")
        connection.execute("DROP TABLE checked")
    connection.execute("DROP TABLE IF EXISTS entries")  # The first release's table.
    connection.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")
    connection.commit()


def _is_valid_embedding(value: bytes, embed_dim: int) -> bool:
    if len(value) != embed_dim * torch.half.itemsize:
        return False
    embedding = np.frombuffer(value, np.float16)
    return bool(np.isfinite(embedding).all() and embedding.any())


def pack_embedding(embedding: Tensor) -> bytes:
    """Return a CPU tensor as float16 bytes."""
    return embedding.half().numpy().tobytes()


def unpack_embeddings(values: list[bytes]) -> Tensor:
    """Return packed embeddings of equal size as a float32 tensor of shape (len(values), embed_dim)."""
    return torch.frombuffer(bytearray().join(values), dtype=torch.half).float().view(len(values), -1)
