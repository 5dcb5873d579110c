"""Feature extraction on Hugging Face ZeroGPU, where acquiring the GPU costs more than encoding a batch."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial

from brdemo.backbones.embedding_cache import pack_embedding
from brdemo.errors import VideoError
from brdemo.features.backend import RecordingResult
from brdemo.features.cache import VideoFeatureCache
from brdemo.features.local_backend import encode_in_chunks, iter_unfinished_chunks
from brdemo.features.recording_cache import RecordingCache, RegionPaths
from brdemo.features.streams import FeatureStream
from brdemo.utils.progress import ProgressCallback, no_progress, track_progress
from brdemo.video.frames import ImageArray

# 34 minutes of video, and 600 MB.
IMAGES_PER_CALL = 4096

type _PendingChunk = tuple[VideoFeatureCache, dict[float, ImageArray]]


@dataclass(frozen=True)
class ZeroGpuBackend:
    """An `ExtractionBackend` that encodes every candidate sample of several videos in one call per encoder.

    The sampling loop then runs on cached embeddings, so it selects the same samples as the local backend.
    """

    streams: Sequence[FeatureStream]

    def extract_videos(
        self, recordings: Sequence[RegionPaths], stage: str, progress: ProgressCallback
    ) -> Iterator[RecordingResult]:
        """Yield each recording's features or error, after the GPU call that completes it."""
        for paths in self._cache_candidates(recordings, stage, progress):
            try:
                *_, recording = encode_in_chunks(paths, self.streams, no_progress)
                yield recording.get_features()
            except VideoError as error:
                yield error

    def _cache_candidates(
        self, recordings: Sequence[RegionPaths], stage: str, progress: ProgressCallback
    ) -> Iterator[RegionPaths]:
        """Yield each recording once its candidate samples are cached. Errors are ignored: they recur in sampling."""
        pending: list[_PendingChunk] = []
        yielded_count = 0
        for index, paths in enumerate(track_progress(recordings, stage, progress)):
            with suppress(VideoError):
                recording = RecordingCache(paths, self.streams)
                if not recording.incomplete:
                    continue
                report_progress = partial(progress, stage, index, len(recordings))
                with closing(iter_unfinished_chunks(recording, report_progress)) as chunks:
                    for cache, _, sampler, load_images in chunks:
                        cached, times = cache.load_embeddings(sampler.stats), sampler.stats.times
                        samples = [sample for sample in sampler.list_candidates() if times[sample] not in cached]
                        sample_times = [times[sample] for sample in samples]
                        pending.append((cache, dict(zip(sample_times, load_images(samples), strict=True))))
                        if sum(len(images_by_time) for _, images_by_time in pending) >= IMAGES_PER_CALL:
                            self._flush_pending(pending)
                            yield from recordings[yielded_count:index]
                            yielded_count = index
        self._flush_pending(pending)
        yield from recordings[yielded_count:]

    def _flush_pending(self, pending: list[_PendingChunk]) -> None:
        """Encode the images of `pending` in one call per stream, cache their embeddings and clear the list."""
        for stream in self.streams:
            chunks = [(cache, images_by_time) for cache, images_by_time in pending if cache.stream is stream]
            if images := [image for _, images_by_time in chunks for image in images_by_time.values()]:
                embeddings = stream.encode_images(images)
                batches = embeddings.split([len(images_by_time) for _, images_by_time in chunks])
                for (cache, images_by_time), batch in zip(chunks, batches, strict=True):
                    with suppress(VideoError):
                        cache.save_embeddings(dict(zip(images_by_time, map(pack_embedding, batch), strict=True)))
        pending.clear()
