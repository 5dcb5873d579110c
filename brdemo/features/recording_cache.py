"""The caches that share one decoding of a recording: one for each stream on each of the recording's regions."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from brdemo.features.cache import VideoFeatureCache
from brdemo.features.streams import FeatureStream
from brdemo.features.video_features import VideoFeatures
from brdemo.runtime.devices import Precision
from brdemo.sources import with_region
from brdemo.video.chunks import Chunk
from brdemo.video.probe import VideoMetadata, check_header

type RegionPaths = Sequence[Path]
"""Paths of one recording, which differ only in their regions."""


def group_by_recording(paths: Sequence[Path]) -> list[RegionPaths]:
    """Split `paths` into runs of the same recording."""
    return [list(run) for _, run in groupby(paths, lambda path: with_region(path, None))]


class RecordingCache:
    """The caches of every stream on every region of one recording.

    `precisions` has one entry per stream, and defaults to those of this machine.
    """

    def __init__(
        self, paths: RegionPaths, streams: Sequence[FeatureStream], precisions: Sequence[Precision] = ()
    ) -> None:
        self.path = with_region(paths[0], None)
        check_header(self.path)
        precisions = precisions or [stream.encoder.precision for stream in streams]
        self.caches = [
            [VideoFeatureCache(stream, path, precision) for stream, precision in zip(streams, precisions, strict=True)]
            for path in paths
        ]
        """Indexed by region, then by stream."""
        self.incomplete = [cache for caches in self.caches for cache in caches if not cache.is_complete]
        """The caches that needed work when this object was created."""

    def plan_chunks(self, metadata: VideoMetadata) -> list[Chunk]:
        """Return all chunks of the recording, and save the summary of each incomplete cache."""
        chunks = self.incomplete[0].stream.split_video(metadata)
        for cache in self.incomplete:
            cache.initialize_summary(metadata, len(chunks))
        return chunks

    def is_chunk_finished(self, chunk_index: int) -> bool:
        """Return whether every cache has the features of this chunk."""
        return all(chunk_index in cache.finished for cache in self.incomplete)

    def get_features(self) -> list[list[VideoFeatures]]:
        """Return the features, indexed by region and then by stream."""
        return [[cache.get_features() for cache in caches] for caches in self.caches]
