"""The table that records, for each video, which subtitles were read and how far it has been transcribed."""

import hashlib
import os
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
from pydantic import TypeAdapter

from brdemo.gallery.storage.file_table import build_in_filter
from brdemo.speech.transcript import Word

# The stored column names, in the order of `SpeechStatus`'s fields. Changing one changes the gallery format.
SCHEMA = pa.schema(
    {
        "video": pa.string(),
        "sidecars": pa.string(),
        "has_subtitles": pa.bool_(),
        "resume_time": pa.float64(),
        "pending_words": pa.binary(),
    }
)
CONTENT_HASH_COLUMN = SCHEMA.names[0]
WORDS_ADAPTER = TypeAdapter(tuple[Word, ...])


@dataclass(frozen=True)
class SpeechStatus:
    """What the transcript table holds of one video."""

    content_hash: str
    sidecar_digest: str
    """`compute_sidecar_digest` of the subtitle files that were read, or "" if they must be read again."""
    has_subtitles: bool
    resume_time: float | None
    """The time in seconds from which the audio still awaits transcription, or None if none does."""
    pending_words: tuple[Word, ...] = ()
    """The last words before `resume_time`, whose passages depend on the words that follow."""


def compute_sidecar_digest(sidecars: Iterable[Path]) -> str:
    """Return a digest that changes when one of `sidecars` is added, removed, edited or made readable."""
    versions = set()
    for path in sidecars:
        with suppress(OSError):
            stat = path.stat()
            versions.add((os.fsencode(path.name), stat.st_size, stat.st_mtime_ns, stat.st_mode))
    return hashlib.sha256(repr(sorted(versions)).encode()).hexdigest()[:16]


class StatusTable:
    """Reads and writes a LanceDB table of `SpeechStatus` rows. `table` is None in a gallery of an earlier format."""

    def __init__(self, table: Any) -> None:
        self.table = table

    def read_statuses(self) -> dict[str, SpeechStatus]:
        """Return every status by content hash."""
        statuses = {}
        for row in () if self.table is None else self.table.search().limit(None).to_list():
            content_hash, sidecar_digest, has_subtitles, resume_time, words_json = (row[name] for name in SCHEMA.names)
            words = WORDS_ADAPTER.validate_json(words_json)
            statuses[content_hash] = SpeechStatus(content_hash, sidecar_digest, has_subtitles, resume_time, words)
        return statuses

    def upsert_statuses(self, statuses: Sequence[SpeechStatus]) -> None:
        """Insert `statuses`, replacing those of the same videos."""
        if statuses:
            merge = self.table.merge_insert(CONTENT_HASH_COLUMN).when_matched_update_all().when_not_matched_insert_all()
            merge.execute(pa.Table.from_pylist(list(map(_to_row, statuses)), SCHEMA))

    def delete_videos(self, content_hashes: Collection[str]) -> None:
        """Delete the statuses of the given videos."""
        if content_hashes:
            self.table.delete(build_in_filter(CONTENT_HASH_COLUMN, content_hashes))


def _to_row(status: SpeechStatus) -> dict[str, Any]:
    words_json = WORDS_ADAPTER.dump_json(status.pending_words)
    values = status.content_hash, status.sidecar_digest, status.has_subtitles, status.resume_time, words_json
    return dict(zip(SCHEMA.names, values, strict=True))
