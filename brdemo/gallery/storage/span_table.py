"""The table of a gallery's spans. Each row includes its frame embeddings, so changing the head needs no decoding."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from brdemo.backbones.embedding_cache import pack_embedding, unpack_embeddings
from brdemo.gallery.storage.file_table import VideoFile, build_in_filter
from brdemo.gallery.storage.vector_index import NUM_PROBES, update_vector_index
from brdemo.gallery.storage.vector_keys import compute_span_keys, get_key_dim
from brdemo.models.rivrl.config import BRANCHES
from brdemo.models.rivrl.encodings import EncodedSpans
from brdemo.retrieval.span_proposals import Span, pad_span_embeddings
from brdemo.retrieval.video_embeddings import FRAME_SECONDS, VideoEmbeddings

# Below this row count an exact scan is fast enough, so no vector index is built.
MIN_INDEXED_ROWS = 50_000
# The encoding version that marks a video of which only the start is encoded.
PARTIAL_ENCODING = 0
# The version of complete embeddings from an older preprocessing, and of format 1, which recorded none.
OLDER_ENCODING = 1

Row = dict[str, Any]


class Column:
    """The stored column names. Changing one changes the gallery format."""

    CONTENT_HASH = "video"
    START = "first"
    IS_SCENE = "is_scene"
    EMBEDDINGS = "frames"
    TIMING = "timing"
    ENCODING_VERSION = "encoding"
    LATENTS = "latents"
    CONCEPTS = "concepts"
    HUBNESS = "hubness"
    KEY = "key"
    CAPTION_PROBS = "taught"
    """Each training caption's maximum probability within the span."""
    DISTANCE = "_distance"
    """Added by LanceDB to the results of a vector search."""


BACKBONE_COLUMNS = {
    Column.CONTENT_HASH: pa.string(),
    Column.START: pa.int32(),
    Column.IS_SCENE: pa.bool_(),
    Column.EMBEDDINGS: pa.large_binary(),
    Column.TIMING: pa.large_binary(),
    Column.ENCODING_VERSION: pa.int32(),
}
HEAD_COLUMNS = {Column.LATENTS: pa.large_binary(), Column.CONCEPTS: pa.large_binary(), Column.HUBNESS: pa.float32()}


@dataclass(frozen=True)
class SpanLayout:
    """The dimensions that determine a span table's schema."""

    embed_dim: int
    num_captions: int
    """0 for a head without a moment classifier."""

    def build_schema(self) -> pa.Schema:
        """Return the Arrow schema of a new table."""
        vector_columns = {Column.KEY: pa.list_(pa.float16(), get_key_dim(self.embed_dim))}
        if self.num_captions:
            vector_columns[Column.CAPTION_PROBS] = pa.list_(pa.float16(), self.num_captions)
        return pa.schema(BACKBONE_COLUMNS | HEAD_COLUMNS | vector_columns)


@dataclass(frozen=True)
class IndexedVideo:
    """A video's frame embeddings, its spans, and the head's encoding of them."""

    content_hash: str
    video_embeddings: VideoEmbeddings
    spans: list[Span]
    encoded: EncodedSpans
    caption_probs: Tensor | None = None
    """(time, num_captions), when writing for a head with a moment classifier. It is not read back."""


@dataclass(frozen=True)
class SpanMatches:
    """The results of a vector search: spans, with the content hash of each one's video."""

    content_hashes: list[str]
    spans: list[Span]
    encoded: EncodedSpans | None


@dataclass(frozen=True)
class StoredVideos:
    """Several videos as the table holds them. The lists have one item per video."""

    files: list[VideoFile]
    video_embeddings: list[VideoEmbeddings]
    spans: list[list[Span]]
    encoded: EncodedSpans | None
    """The spans of all the videos, in order."""


def to_rows(video: IndexedVideo) -> list[Row]:
    """Serialise `video` to one row per span."""
    encoded = video.encoded
    timing, keys = _stack_timing(video.video_embeddings), compute_span_keys(encoded).half().numpy()
    rows = []
    for index, span in enumerate(video.spans):
        row = {
            Column.CONTENT_HASH: video.content_hash,
            Column.START: span.start,
            Column.IS_SCENE: span.is_scene,
            Column.EMBEDDINGS: pack_embedding(span.embeddings.masked_fill(span.blank[:, None], 0)),
            Column.TIMING: timing[span.start : span.stop].tobytes(),
            Column.ENCODING_VERSION: video.video_embeddings.encoding_version,
            Column.LATENTS: pack_embedding(encoded.latents[:, index]),
            Column.CONCEPTS: pack_embedding(encoded.concepts[:, index]),
            Column.HUBNESS: float(encoded.hubness[index]),
            Column.KEY: keys[index],
        }
        if video.caption_probs is not None:
            row[Column.CAPTION_PROBS] = video.caption_probs[span.start : span.stop].amax(0).half().numpy()
        rows.append(row)
    return rows


class SpanTable:
    """Reads, writes and searches a LanceDB table of spans.

    In searches, `include` (None for all) and `exclude` are content hashes. The head's outputs are deserialised only
    `with_encodings`, because they are of no use to another head.
    """

    def __init__(self, table: Any, embed_dim: int) -> None:
        self.table, self.embed_dim = table, embed_dim
        # Format 1 lacks some of them.
        self._backbone_columns = [name for name in BACKBONE_COLUMNS if name in table.schema.names]

    def add_videos(self, videos: Iterable[IndexedVideo]) -> None:
        """Append `videos` in one commit, so that a video has all of its spans or none."""
        if rows := [row for video in videos for row in to_rows(video)]:
            self.table.add(pa.Table.from_pylist(rows, self.table.schema))

    def copy_rows(self, source: "SpanTable", content_hashes: Iterable[str]) -> None:
        """Append the rows of the given videos from `source`, which must have the same schema."""
        batches = source._select_videos(content_hashes).to_batches()
        self.table.add(pa.RecordBatchReader.from_batches(self.table.schema, batches))

    def delete_videos(self, content_hashes: Collection[str]) -> None:
        """Delete all spans of the given videos."""
        if content_hashes:
            self.table.delete(build_in_filter(Column.CONTENT_HASH, content_hashes))

    def get_encoding_versions(self) -> dict[str, int]:
        """Return the encoding version of each video that has spans, by content hash."""
        columns = [name for name in (Column.CONTENT_HASH, Column.ENCODING_VERSION) if name in self._backbone_columns]
        rows = self.table.search().select(columns).limit(None).to_arrow().group_by(columns).aggregate([])
        return {row[Column.CONTENT_HASH]: row.get(Column.ENCODING_VERSION, OLDER_ENCODING) for row in rows.to_pylist()}

    def check_readable(self) -> None:
        """Scan the table, so that LanceDB raises an error if it is damaged."""
        self.get_encoding_versions()
        key = [1.0] * self.table.schema.field(Column.KEY).type.list_size
        self.table.search(key, vector_column_name=Column.KEY).distance_type("dot").limit(1).to_arrow()

    def search_by_key(
        self, key: Tensor, limit: int, include: Collection[str] | None, exclude: Collection[str], with_encodings: bool
    ) -> SpanMatches | None:
        """Return the `limit` spans whose keys have the largest dot product with `key`, or None if there are none."""
        columns = [Column.CONTENT_HASH, Column.START, Column.IS_SCENE, Column.EMBEDDINGS, *HEAD_COLUMNS]
        query = self._build_vector_query(Column.KEY, key, include, exclude)
        if not (rows := query.select([*columns, Column.DISTANCE]).limit(limit).to_list()):
            return None
        spans = self._parse_spans(rows)
        encoded = _parse_encodings(spans, rows) if with_encodings else None
        return SpanMatches([row[Column.CONTENT_HASH] for row in rows], spans, encoded)

    def search_by_captions(
        self, caption_mask: Tensor, limit: int, include: Collection[str] | None, exclude: Collection[str]
    ) -> tuple[list[str], Tensor]:
        """Return content hashes and probabilities of the `limit` spans most likely to show the masked captions."""
        query = self._build_vector_query(Column.CAPTION_PROBS, caption_mask, include, exclude)
        rows = query.select([Column.CONTENT_HASH, Column.DISTANCE]).limit(limit).to_list()
        return [row[Column.CONTENT_HASH] for row in rows], torch.tensor([1 - row[Column.DISTANCE] for row in rows])

    def read_videos(self, files: Sequence[VideoFile], with_encodings: bool) -> StoredVideos:
        """Return the videos of `files` in order, without those that have no spans, such as blank ones."""
        columns = [*self._backbone_columns, *(HEAD_COLUMNS if with_encodings else ())]
        rows_by_hash = defaultdict(list)
        for row in self._select_videos({file.content_hash for file in files}).select(columns).to_list():
            rows_by_hash[row[Column.CONTENT_HASH]].append(row)
        stored_files = [file for file in files if file.content_hash in rows_by_hash]
        rows_by_video = [rows_by_hash[file.content_hash] for file in stored_files]
        spans_by_video = [self._parse_spans(rows) for rows in rows_by_video]
        video_embeddings = [
            self._assemble_video(spans, rows, file.duration)
            for file, spans, rows in zip(stored_files, spans_by_video, rows_by_video, strict=True)
        ]
        encoded = None
        if with_encodings and stored_files:
            encoded = _parse_encodings(list(chain(*spans_by_video)), list(chain(*rows_by_video)))
        return StoredVideos(stored_files, video_embeddings, spans_by_video, encoded)

    def read_embeddings(self, files: Sequence[VideoFile]) -> dict[str, VideoEmbeddings]:
        """Return the frame embeddings of `files` by content hash, without blank videos."""
        stored = self.read_videos(files, with_encodings=False)
        return {file.content_hash: video for file, video in zip(stored.files, stored.video_embeddings, strict=True)}

    def build_indexes(self) -> None:
        """Build the vector index, if the table has grown enough."""
        update_vector_index(self.table, Column.KEY, Column.CONTENT_HASH, MIN_INDEXED_ROWS)

    def _select_videos(self, content_hashes: Iterable[str]) -> Any:
        return self.table.search().where(build_in_filter(Column.CONTENT_HASH, content_hashes)).limit(None)

    def _build_vector_query(
        self, column: str, vector: Tensor, include: Collection[str] | None, exclude: Collection[str]
    ) -> Any:
        query = self.table.search(vector.numpy(), vector_column_name=column).distance_type("dot").nprobes(NUM_PROBES)
        if include is not None:
            # The vector index probes only a few partitions, and the included videos may be in others.
            condition = build_in_filter(Column.CONTENT_HASH, set(include) - set(exclude))
            return query.where(condition, prefilter=True).bypass_vector_index()
        if exclude:
            return query.where(f"NOT ({build_in_filter(Column.CONTENT_HASH, exclude)})", prefilter=True)
        return query

    def _parse_spans(self, rows: Sequence[Row]) -> list[Span]:
        blobs = [row[Column.EMBEDDINGS] for row in rows]
        embeddings = unpack_embeddings([b"".join(blobs)]).view(-1, self.embed_dim)
        lengths = [len(blob) // (torch.half.itemsize * self.embed_dim) for blob in blobs]
        blank = torch.from_numpy(~embeddings.numpy().any(1))  # Only on disk do zeros mark a blank frame.
        return [
            Span(row[Column.START], span_embeddings, span_blank, row[Column.IS_SCENE])
            for row, span_embeddings, span_blank in zip(
                rows, embeddings.split(lengths), blank.split(lengths), strict=True
            )
        ]

    def _assemble_video(self, spans: Sequence[Span], rows: Sequence[Row], duration: float) -> VideoEmbeddings:
        """Rebuild a video from its window spans, which cover every frame that is not blank."""
        frame_count = max(span.stop for span in spans)
        video = VideoEmbeddings.from_frames(
            torch.zeros(frame_count, self.embed_dim), min(duration, (frame_count + 0.25) * FRAME_SECONDS)
        )
        embeddings, blank, timing = video.embeddings.numpy(), np.ones(frame_count, bool), _stack_timing(video)
        for span, row in zip(spans, rows, strict=True):
            if not span.is_scene:
                frames = slice(span.start, span.stop)
                embeddings[frames], blank[frames] = span.embeddings.numpy(), span.blank.numpy()
                if row.get(Column.TIMING):  # Absent in format 1.
                    timing[frames] = np.frombuffer(row[Column.TIMING]).reshape(-1, 3)
        starts, ends, shots = torch.from_numpy(timing).unbind(1)
        encoding_version = rows[0].get(Column.ENCODING_VERSION, OLDER_ENCODING)
        return VideoEmbeddings(
            video.embeddings, torch.from_numpy(blank), starts, ends, shots.long().cummax(0).values, encoding_version
        )


def _stack_timing(video: VideoEmbeddings) -> np.ndarray:
    """Return each frame's start time, end time and shot index, with shape (time, 3)."""
    return torch.stack([video.starts, video.ends, video.shots], 1).double().numpy()


def _parse_encodings(spans: Sequence[Span], rows: Sequence[Row]) -> EncodedSpans:
    latents, concepts = (
        unpack_embeddings([row[column] for row in rows]).unflatten(1, (len(BRANCHES), -1)).transpose(0, 1)
        for column in (Column.LATENTS, Column.CONCEPTS)
    )
    hubness = torch.tensor([row[Column.HUBNESS] for row in rows])
    return EncodedSpans(*pad_span_embeddings(spans), latents, concepts, hubness)
