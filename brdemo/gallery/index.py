"""`GalleryIndex`: a gallery's tables together with the model that encodes spans for them."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Self

from torch import Tensor

from brdemo.gallery.storage.file_table import VideoFile
from brdemo.gallery.storage.manifest import Manifest
from brdemo.gallery.storage.span_table import OLDER_ENCODING, IndexedVideo, SpanLayout
from brdemo.gallery.storage.store import GalleryStore, create_tables
from brdemo.models.rivrl.config import RIVRLConfig
from brdemo.models.rivrl.encodings import EncodedSpans
from brdemo.retrieval.retriever import Retriever
from brdemo.retrieval.span_proposals import propose_spans
from brdemo.retrieval.video_embeddings import VideoEmbeddings
from brdemo.utils.progress import ProgressCallback, track_progress

BATCH_SECONDS = 1800


@dataclass(frozen=True)
class VideoBatch:
    """Videos that are read and scored together, which is much faster than one at a time."""

    files: list[VideoFile]
    videos: list[IndexedVideo]
    encoded: EncodedSpans
    """The spans of all the videos, in order."""


def batch_by_duration(files: Iterable[VideoFile]) -> Iterator[list[VideoFile]]:
    """Yield `files` in order, in batches that last about `BATCH_SECONDS`."""
    batch: list[VideoFile] = []
    seconds = 0.0
    for file in files:
        batch.append(file)
        if (seconds := seconds + file.duration) >= BATCH_SECONDS:
            yield batch
            batch, seconds = [], 0
    if batch:
        yield batch


def get_span_layout(config: RIVRLConfig) -> SpanLayout:
    """Return the dimensions of the span table for a head with `config`."""
    return SpanLayout(config.embed_dim, config.moment_classifier.num_captions if config.moment_classifier else 0)


class GalleryIndex(GalleryStore):
    """A store that encodes spans with `retriever`: on writing, and also on reading if another head wrote the table."""

    def __init__(self, directory: Path, manifest: Manifest, retriever: Retriever) -> None:
        super().__init__(directory, manifest, retriever.head.config.embed_dim)
        self.retriever = retriever
        self.is_current = manifest.head_digest == retriever.digest
        """Whether the span table holds the outputs of this head."""

    @classmethod
    def create(cls, directory: Path, retriever: Retriever, repair_count: int = 0) -> Self:
        """Return an index with an empty span table. Readers keep using the previous one until `commit_manifest`."""
        config = retriever.head.config
        create_tables(directory, retriever.digest, get_span_layout(config))
        manifest = Manifest(
            model=retriever.name, head_digest=retriever.digest, backbone=config.backbone, repair_count=repair_count
        )
        return cls(directory, manifest, retriever)

    def add_embeddings(self, videos: Mapping[str, VideoEmbeddings]) -> None:
        """Encode and store the spans of `videos`, keyed by content hash, in one commit. Blank videos have none."""
        self.spans.add_videos(
            self._encode_video(content_hash, video) for content_hash, video in videos.items() if not video.blank.all()
        )

    def migrate_spans(self, source: GalleryStore, progress: ProgressCallback) -> None:
        """Fill the span table from the frame embeddings in `source`, of another head or format, without decoding."""
        files = {file.content_hash: file for file in self.files.read_files()}.values()
        for batch in track_progress(list(batch_by_duration(files)), "Moving the gallery to this model", progress):
            videos = source.spans.read_embeddings(batch)
            if source.manifest.backbone.resize_mode != self.manifest.backbone.resize_mode:
                # Marked as outdated: they stay searchable, and the next refresh encodes them again.
                videos = {
                    content_hash: replace(video, encoding_version=OLDER_ENCODING)
                    for content_hash, video in videos.items()
                }
            self.add_embeddings(videos)
        self.compact_tables()

    def search_spans(
        self, key: Tensor, limit: int, include: Collection[str] | None, exclude: Collection[str]
    ) -> tuple[list[str], EncodedSpans] | None:
        """Return the content hashes and encodings of the spans that `SpanTable.search_by_key` finds, or None."""
        if not (matches := self.spans.search_by_key(key, limit, include, exclude, with_encodings=self.is_current)):
            return None
        return matches.content_hashes, matches.encoded or self.retriever.encode_spans(matches.spans)

    def iter_video_batches(self, files: Iterable[VideoFile]) -> Iterator[VideoBatch]:
        """Yield the videos of `files` in order, with their encoded spans. Blank videos are skipped."""
        for batch in batch_by_duration(files):
            stored = self.spans.read_videos(batch, with_encodings=self.is_current)
            if not stored.files:
                continue
            spans_by_video, encoded = stored.spans, stored.encoded
            if encoded is None:
                span_config = self.retriever.head.config.spans
                spans_by_video = [propose_spans(video, span_config) for video in stored.video_embeddings]
                encoded = self.retriever.encode_spans(list(chain(*spans_by_video)))
            videos, start = [], 0
            for file, video, spans in zip(stored.files, stored.video_embeddings, spans_by_video, strict=True):
                videos.append(IndexedVideo(file.content_hash, video, spans, encoded[start : start + len(spans)]))
                start += len(spans)
            yield VideoBatch(stored.files, videos, encoded)

    def _encode_video(self, content_hash: str, video: VideoEmbeddings) -> IndexedVideo:
        spans = propose_spans(video, self.retriever.head.config.spans)
        encoded = self.retriever.encode_spans(spans)
        caption_probs = (
            self.retriever.predict_caption_probs(video)[0] if self.retriever.head.moment_classifier else None
        )
        return IndexedVideo(content_hash, video, spans, encoded, caption_probs)
