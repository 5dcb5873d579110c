"""One video's entries in the embedding cache: its summary, chunk statistics and sample embeddings."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel
from torch import Tensor

from brdemo.errors import VideoError
from brdemo.features.chunk_stats import ChunkStats
from brdemo.features.sampler import AdaptiveSampler
from brdemo.features.streams import FeatureStream
from brdemo.features.video_features import ChunkFeatures, VideoFeatures, concatenate_chunks
from brdemo.runtime.devices import Precision
from brdemo.sources import get_region
from brdemo.video.files import compute_content_hash, get_file_version
from brdemo.video.frames import SAMPLES_PER_SECOND
from brdemo.video.probe import VideoMetadata
from brdemo.video.pyav_reader import CORRUPT_WARNING, TRUNCATED_WARNING
from brdemo.video.transforms import CroppedTransform

# Increment this when chunking, `ChunkStats` or `VideoSummary` changes. Cached embeddings remain valid.
STATS_VERSION = 3


class FileChangedError(VideoError):
    """A file was replaced or modified between computing its content hash and the end of decoding."""


class VideoSummary(BaseModel):
    """The metadata needed to assemble a video's features from the cache without probing the file."""

    duration: float
    warnings: list[str]
    chunk_count: int


class VideoFeatureCache:
    """The extraction state of one stream on one video or region. It neither decodes nor encodes.

    `precision` is that of the machine that encodes. `finished` holds the features of finished chunks by chunk index.
    """

    def __init__(self, stream: FeatureStream, path: Path, precision: Precision) -> None:
        encoder, sampling = stream.encoder, stream.sampling
        self.stream, self.path, self.transform = stream, path, CroppedTransform(encoder.transform, get_region(path))
        self._cache, self._embed_dim = encoder.get_cache(precision), encoder.embed_dim
        self._file_version = get_file_version(path)
        self.content_hash = compute_content_hash(path)
        self._embedding_prefix = f"{sampling.decoder}:{self.content_hash}"
        if sampling.disable_int8 and precision == "int8":
            self._embedding_prefix += ":exact"
        mode = "adaptive" if sampling.is_adaptive else "dense"
        if sampling.frame_step:
            mode = f"every {sampling.frame_step}"
        self._summary_key = f"stats {STATS_VERSION}:{mode}:{sampling.decoder}:{self.content_hash}"
        self.summary = self._cache.get_json(self._summary_key, VideoSummary)
        self.finished: dict[int, ChunkFeatures] = {}
        for chunk_index in range(self.summary.chunk_count if self.summary else 0):
            if stats := self.load_stats(chunk_index):
                sampler = AdaptiveSampler(stats, sampling)
                if not sampler.request_samples(self.load_embeddings(stats)):
                    self.finished[chunk_index] = sampler.get_features()

    @property
    def is_complete(self) -> bool:
        return self.summary is not None and len(self.finished) == self.summary.chunk_count

    def initialize_summary(self, metadata: VideoMetadata, chunk_count: int) -> None:
        """Save the video's summary before its first chunk. One that is already cached is kept."""
        self._save_summary(
            self.summary
            or VideoSummary(duration=metadata.duration, warnings=metadata.warnings, chunk_count=chunk_count)
        )

    def load_stats(self, chunk_index: int) -> ChunkStats | None:
        """Return the statistics of a chunk, or None if it has not been decoded yet."""
        return self._cache.get_json(f"{self._summary_key}:{chunk_index}", ChunkStats)

    def save_stats(self, chunk_index: int, stats: ChunkStats) -> None:
        """Cache the statistics of a chunk. If the chunk is damaged, add a warning to the summary."""
        assert self.summary
        warnings = self.summary.warnings
        if stats.is_damaged and not any(text.startswith((TRUNCATED_WARNING, CORRUPT_WARNING)) for text in warnings):
            self._save_summary(self.summary.model_copy(update={"warnings": [CORRUPT_WARNING, *warnings]}))
        self._save_entries({f"{self._summary_key}:{chunk_index}": stats.model_dump_json().encode()})

    def load_embeddings(self, stats: ChunkStats) -> dict[float, bytes]:
        """Return the cached packed embeddings of the chunk with these `stats`, by sample time."""
        times = {self._get_embedding_key(time): time for time in stats.times}
        embeddings = self._cache.get_embeddings(times, self._embed_dim)
        return {times[key]: embedding for key, embedding in embeddings.items()}

    def save_embeddings(self, embeddings: Mapping[float, bytes]) -> None:
        """Cache packed embeddings by sample time."""
        self._save_entries({self._get_embedding_key(time): embedding for time, embedding in embeddings.items()})

    def get_features(self) -> VideoFeatures:
        """Return the features from the start of the video to its first unfinished chunk. Chunk 0 must be finished."""
        assert self.summary
        chunks: list[ChunkFeatures] = []
        while len(chunks) in self.finished:
            chunks.append(self.finished[len(chunks)])
        last_stats, duration = chunks[-1].stats, self.summary.duration
        if not last_stats.is_last:
            duration = (last_stats.first_sample + len(last_stats.times)) / SAMPLES_PER_SECOND
        return concatenate_chunks(
            chunks, self.stream.sampling.stride, self._embed_dim, self.content_hash, duration, self.summary.warnings
        )

    def get_embeddings_by_time(self) -> dict[float, Tensor]:
        """Return the unnormalised embeddings of the finished chunks by sample time, without interpolation."""
        return {
            chunk.stats.times[sample]: embedding
            for chunk in self.finished.values()
            for sample, embedding in chunk.embeddings.items()
        }

    def _save_summary(self, summary: VideoSummary) -> None:
        self._save_entries({self._summary_key: summary.model_dump_json().encode()})
        self.summary = summary

    def _save_entries(self, entries: Mapping[str, bytes]) -> None:
        """Keys contain the content hash, so nothing is saved if the file has changed since it was hashed."""
        if get_file_version(self.path) != self._file_version:
            raise FileChangedError(
                f"{self.path.name} changed while it was being read. Try again once it has been written completely."
            )
        self._cache.put(entries)

    def _get_embedding_key(self, time: float) -> str:
        return f"{self._embedding_prefix}:{time:.3f}"
