"""The table of what is said in a gallery's videos, with one row for each passage."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, get_args

import numpy as np
import pyarrow as pa

from brdemo.gallery.storage.file_table import build_in_filter
from brdemo.gallery.storage.vector_index import NUM_PROBES, update_vector_index
from brdemo.speech.sentence_encoder import EMBED_DIM
from brdemo.speech.terms import to_terms
from brdemo.speech.transcript import Passage, Source, Word, join_words

# Below this row count an exact scan is fast enough, so no vector index is built.
MIN_INDEXED_ROWS = 20_000
# Rows that were added since the last update of the indexes are scanned, up to this count.
MAX_UNINDEXED_ROWS = 1000
# A search in this many videos or fewer scans their rows, which may lie outside the probed partitions.
MAX_SCANNED_VIDEOS = 100
# The full-text index finds a phrase of up to this many terms that starts in a passage and ends in the next.
MAX_PHRASE_TERMS = 8


class Column:
    """The stored column names. Changing one changes the gallery format."""

    CONTENT_HASH = "video"
    SOURCE = "source"
    START = "start"
    WORD_COUNT = "word_count"
    """The number of items of `WORDS` that belong to the passage. The rest are its context."""
    WORDS = "words"
    TIMES = "times"
    """The start and the end of each word, as packed float32."""
    TERMS = "terms"
    EMBEDDING = "embedding"
    IS_EMBEDDED = "is_embedded"
    """False for a passage that is found only by its words. Its embedding is zero."""


SCHEMA = pa.schema(
    {
        Column.CONTENT_HASH: pa.string(),
        Column.SOURCE: pa.string(),
        Column.START: pa.float64(),
        Column.WORD_COUNT: pa.int32(),
        Column.WORDS: pa.list_(pa.string()),
        Column.TIMES: pa.binary(),
        Column.TERMS: pa.string(),
        Column.EMBEDDING: pa.list_(pa.float16(), EMBED_DIM),
        Column.IS_EMBEDDED: pa.bool_(),
    }
)
READ_COLUMNS = [Column.CONTENT_HASH, Column.SOURCE, Column.WORD_COUNT, Column.WORDS, Column.TIMES, Column.EMBEDDING]


@dataclass(frozen=True)
class StoredPassage:
    """A passage, with its video's content hash and its embedding of shape (EMBED_DIM,)."""

    content_hash: str
    passage: Passage
    embedding: np.ndarray = field(default_factory=lambda: np.zeros(EMBED_DIM))


class TranscriptTable:
    """Reads, writes and searches a LanceDB table of passages. `table` is None in a gallery of an earlier format.

    In searches, `include` (None for all) and `exclude` are content hashes.
    """

    def __init__(self, table: Any) -> None:
        self.table = table

    def count_passages(self) -> int:
        """Return the number of rows."""
        return 0 if self.table is None else self.table.count_rows()

    def has_embeddings(self) -> bool:
        """Return whether any passage can be found by its meaning."""
        return bool(self.table.search().where(Column.IS_EMBEDDED).select([Column.SOURCE]).limit(1).to_list())

    def get_content_hashes(self) -> set[str]:
        """Return the content hashes of the videos that have passages."""
        if self.table is None:
            return set()
        rows = self.table.search().select([Column.CONTENT_HASH]).limit(None).to_arrow()
        return set(rows[Column.CONTENT_HASH].unique().to_pylist())

    def read_passages(self, content_hash: str) -> list[Passage]:
        """Return the passages of one video in time order, without its tags."""
        if self.table is None:
            return []
        condition = f"{build_in_filter(Column.CONTENT_HASH, [content_hash])} AND {Column.SOURCE} != 'tags'"
        stored = _parse_rows(self.table.search().where(condition).select(READ_COLUMNS).limit(None).to_arrow())
        return sorted((row.passage for row in stored), key=lambda passage: passage.start)

    def add_passages(self, passages: Sequence[StoredPassage]) -> None:
        """Append `passages` in one commit."""
        if passages:
            self.table.add(pa.Table.from_pylist(list(map(to_row, passages)), SCHEMA))
            if not self.table.list_indices():
                self.rebuild_text_index()

    def copy_rows(self, source: "TranscriptTable", content_hashes: Iterable[str]) -> None:
        """Append the rows of the given videos from `source`."""
        if source.count_passages():
            query = source.table.search().where(build_in_filter(Column.CONTENT_HASH, content_hashes)).limit(None)
            self.table.add(pa.RecordBatchReader.from_batches(SCHEMA, query.to_batches()))
            self.rebuild_text_index()
            self.update_indexes()

    def delete_videos(self, content_hashes: Collection[str], sources: Collection[Source] = get_args(Source)) -> None:
        """Delete the passages of the given videos that come from `sources`. They stay on disk until purged."""
        if content_hashes:
            quoted_sources = ", ".join(map(repr, sources))
            condition = build_in_filter(Column.CONTENT_HASH, content_hashes)
            self.table.delete(f"{condition} AND {Column.SOURCE} IN ({quoted_sources})")

    def truncate_transcript(self, content_hash: str, seconds: float) -> None:
        """Delete the transcribed passages of one video that start at `seconds` or later."""
        video_condition = build_in_filter(Column.CONTENT_HASH, [content_hash])
        self.table.delete(f"{video_condition} AND {Column.SOURCE} = 'transcript' AND {Column.START} >= {seconds!r}")

    def search_phrase(
        self, terms: Sequence[str], limit: int, include: Collection[str] | None, exclude: Collection[str]
    ) -> list[StoredPassage]:
        """Return up to `limit` passages that have the first `MAX_PHRASE_TERMS` of `terms` in a row, up to stemming."""
        from lancedb.query import PhraseQuery

        phrase = PhraseQuery(" ".join(terms[:MAX_PHRASE_TERMS]), Column.TERMS)  # type: ignore[call-arg]
        query = self.table.search(phrase, query_type="fts")
        return _run_query(query, "_score", limit, include, exclude)

    def search_terms(
        self, terms: Sequence[str], limit: int, include: Collection[str] | None, exclude: Collection[str]
    ) -> list[StoredPassage]:
        """Return the `limit` passages with the highest BM25 score for `terms`."""
        from lancedb.query import MatchQuery

        query = self.table.search(MatchQuery(" ".join(terms), Column.TERMS), query_type="fts")  # type: ignore[call-arg]
        return _run_query(query, "_score", limit, include, exclude)

    def search_embedding(
        self, embedding: np.ndarray, limit: int, include: Collection[str] | None, exclude: Collection[str]
    ) -> list[StoredPassage]:
        """Return the `limit` passages whose embeddings have the largest dot product with `embedding`."""
        query = self.table.search(embedding, vector_column_name=Column.EMBEDDING).distance_type("dot")
        if include is not None and len(include) <= MAX_SCANNED_VIDEOS:
            query = query.bypass_vector_index()
        return _run_query(query.nprobes(NUM_PROBES), "_distance", limit, include, exclude)

    def rebuild_text_index(self) -> None:
        """Build the full-text index from the current rows. `to_terms` has already split and normalised the words."""
        from lancedb.index import FTS

        config = FTS(
            with_position=True, base_tokenizer="whitespace", stem=True, remove_stop_words=False, ascii_folding=False
        )
        self.table.create_index(Column.TERMS, config=config, replace=True)

    def update_indexes(self) -> None:
        """Build the vector index when it is due, and add new rows to the indexes once there are many."""
        update_vector_index(self.table, Column.EMBEDDING, Column.CONTENT_HASH, MIN_INDEXED_ROWS)
        unindexed_counts = (
            self.table.index_stats(index.name).num_unindexed_rows for index in self.table.list_indices()
        )
        if max(unindexed_counts, default=0) > MAX_UNINDEXED_ROWS:
            self.table.optimize(cleanup_older_than=timedelta(milliseconds=1))

    def check_readable(self) -> None:
        """Scan the table and its full-text index, so that LanceDB raises an error if one is damaged."""
        if self.get_content_hashes():
            self.search_terms(["a"], 1, None, ())


def to_row(stored: StoredPassage) -> dict[str, Any]:
    """Serialise `stored`."""
    passage = stored.passage
    words = [*passage.words, *passage.context]
    terms = to_terms(passage.text) + to_terms(join_words(passage.context))[: MAX_PHRASE_TERMS - 1]
    return {
        Column.CONTENT_HASH: stored.content_hash,
        Column.SOURCE: passage.source,
        Column.START: passage.start,
        Column.WORD_COUNT: len(passage.words),
        Column.WORDS: [word.text for word in words],
        Column.TIMES: np.array([(word.start, word.end) for word in words], "<f4").tobytes(),
        Column.TERMS: " ".join(terms),
        Column.EMBEDDING: stored.embedding.astype(np.float16),
        Column.IS_EMBEDDED: bool(stored.embedding.any()),
    }


def _run_query(
    query: Any, score_column: str, limit: int, include: Collection[str] | None, exclude: Collection[str]
) -> list[StoredPassage]:
    if include is not None:
        query = query.where(build_in_filter(Column.CONTENT_HASH, set(include) - set(exclude)), prefilter=True)
    elif exclude:
        query = query.where(f"NOT ({build_in_filter(Column.CONTENT_HASH, exclude)})", prefilter=True)
    return _parse_rows(query.select([*READ_COLUMNS, score_column]).limit(limit).to_arrow())


def _parse_rows(rows: pa.Table) -> list[StoredPassage]:
    embeddings = rows[Column.EMBEDDING].combine_chunks().flatten().to_numpy().reshape(-1, EMBED_DIM)
    stored = []
    for row, embedding in zip(rows.drop_columns(Column.EMBEDDING).to_pylist(), embeddings, strict=True):
        starts, ends = np.frombuffer(row[Column.TIMES], "<f4").reshape(-1, 2).T.tolist()
        words, word_count = list(map(Word, row[Column.WORDS], starts, ends)), row[Column.WORD_COUNT]
        passage = Passage(words[:word_count], words[word_count:], row[Column.SOURCE])
        stored.append(StoredPassage(row[Column.CONTENT_HASH], passage, embedding))
    return stored
