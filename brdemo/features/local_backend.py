"""Feature extraction on this machine. Each batch of embeddings is cached at once, so no frame is encoded twice."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from brdemo.backbones.frame_encoder import FrameEncoder
from brdemo.errors import VideoError
from brdemo.features.backend import ImageLoader, RecordingResult, run_sampling_loop
from brdemo.features.cache import FileChangedError, VideoFeatureCache
from brdemo.features.chunk_stats import compute_chunk_stats
from brdemo.features.image_source import ImageSource
from brdemo.features.prefetch import get_num_decoders, prefetch_map
from brdemo.features.recording_cache import RecordingCache, RegionPaths
from brdemo.features.sampler import AdaptiveSampler, SamplingOptions
from brdemo.features.streams import FeatureStream
from brdemo.features.video_features import VideoFeatures
from brdemo.utils.progress import ProgressCallback, no_progress
from brdemo.video.chunk_decoding import DecodedChunk
from brdemo.video.probe import probe_video

EXTRACTION_STAGE = "Reading the video"
# Each upload of the same video replaces its file with an identical one. Extraction then resumes from the cache.
MAX_ATTEMPTS = 50

type PartialResultCallback = Callable[[Path, list[VideoFeatureCache]], None]
"""Receives a path with the partial cache of each stream."""


@dataclass(frozen=True)
class LocalBackend:
    """An `ExtractionBackend` that processes several videos in threads, so that decoding overlaps with encoding."""

    streams: Sequence[FeatureStream]
    on_partial_result: PartialResultCallback | None = None

    def extract_videos(
        self, recordings: Sequence[RegionPaths], stage: str, progress: ProgressCallback
    ) -> Iterator[RecordingResult]:
        """Yield each recording's features or error. Both callbacks run on the caller's thread."""
        fractions_done: dict[int, float] = {}
        partial_caches: dict[int, RecordingCache] = {}
        current_index = 0

        def extract_video(index: int, on_heartbeat: Callable[[], None]) -> RecordingResult:
            def record_progress(_: str, done: float, total: float) -> None:
                fractions_done[index] = min(done / total, 1) if total else 0
                on_heartbeat()

            try:
                for recording in encode_in_chunks(recordings[index], self.streams, record_progress):
                    partial_caches[index] = recording
                return partial_caches[index].get_features()
            except VideoError as error:
                return error
            finally:
                partial_caches.pop(index, None)

        def report_progress() -> None:
            progress(stage, current_index + fractions_done.get(current_index, 0), len(recordings))
            if self.on_partial_result and (recording := partial_caches.get(current_index)):
                self.on_partial_result(recordings[current_index][0], recording.caches[0])

        report_progress()
        indices = range(len(recordings))
        with closing(prefetch_map(extract_video, indices, report_progress, get_num_decoders())) as results:
            for result in results:
                yield result
                current_index += 1
                report_progress()


def extract_video_features(
    encoder: FrameEncoder, path: Path, sampling: SamplingOptions, progress: ProgressCallback = no_progress
) -> VideoFeatures:
    """Return the features of one video, or raise `VideoError`. Progress is counted in seconds of video."""
    return fill_cache(encoder, path, sampling, progress).get_features()


def fill_cache(
    encoder: FrameEncoder, path: Path, sampling: SamplingOptions, progress: ProgressCallback = no_progress
) -> VideoFeatureCache:
    """Encode the samples of one video that are not cached yet, and return its complete cache."""
    *_, recording = encode_in_chunks([path], [FeatureStream(encoder, sampling)], progress)
    return recording.caches[0][0]


def encode_in_chunks(
    paths: RegionPaths, streams: Sequence[FeatureStream], progress: ProgressCallback
) -> Iterator[RecordingCache]:
    """Yield the recording's caches after each chunk, and last when complete. Restart if the file is replaced."""
    content_hashes: set[str] = set()
    for attempt in range(1, MAX_ATTEMPTS + 1):
        recording = RecordingCache(paths, streams)
        content_hashes.add(recording.caches[0][0].content_hash)
        try:
            yield from _encode_unfinished_chunks(recording, progress)
            return
        except FileChangedError:
            # One change of content is tolerated, because it can be a copy that has just finished.
            if len(content_hashes) > 1 or attempt == MAX_ATTEMPTS:
                raise


def _encode_unfinished_chunks(recording: RecordingCache, progress: ProgressCallback) -> Iterator[RecordingCache]:
    if not recording.incomplete:
        yield recording
        return
    seconds_done = dict.fromkeys(recording.incomplete, 0.0)

    def report_progress() -> None:
        summary = recording.incomplete[0].summary
        progress(EXTRACTION_STAGE, sum(seconds_done.values()) / len(seconds_done), summary.duration if summary else 0)

    with closing(iter_unfinished_chunks(recording, report_progress)) as chunks:
        for cache, chunk_index, sampler, load_images in chunks:
            cached_embeddings, times = cache.load_embeddings(sampler.stats), sampler.stats.times
            encode_images, batch_size = cache.stream.encode_images, cache.stream.encoder.image_encoder.batch_size
            for batch in run_sampling_loop(sampler, cached_embeddings, load_images, encode_images, batch_size):
                seconds_done[cache] += len(batch) * (times[-1] - times[0]) / len(times)
                report_progress()
                cache.save_embeddings(batch)
            cache.finished[chunk_index] = sampler.get_features()
            seconds_done[cache] = times[-1]
            report_progress()
            if recording.is_chunk_finished(chunk_index):
                yield recording


def iter_unfinished_chunks(
    recording: RecordingCache, on_heartbeat: Callable[[], None]
) -> Generator[tuple[VideoFeatureCache, int, AdaptiveSampler, ImageLoader], None, None]:
    """Yield the cache, index, sampler and image loader of each unfinished chunk of each cache, in order of time.

    All caches share one decoding. A chunk with cached statistics is decoded only as far as its images are requested.
    """
    caches, chunks = recording.incomplete, recording.plan_chunks(probe_video(recording.path, lambda _: on_heartbeat()))
    cached_stats = {
        index: [cache.load_stats(index) for cache in caches]
        for index in range(len(chunks))
        if not recording.is_chunk_finished(index)
    }
    source = ImageSource(recording.path, chunks, [cache.transform for cache in caches], on_heartbeat)
    new_chunks = [chunks[index] for index, chunk_stats in cached_stats.items() if not all(chunk_stats)]
    with closing(source), closing(source.decode_chunks(new_chunks)) as decoded_chunks:
        for index, chunk_stats in cached_stats.items():
            decoded = [DecodedChunk() for _ in caches] if all(chunk_stats) else next(decoded_chunks)
            images = [each.images for each in decoded]
            for cache_index, (cache, stats) in enumerate(zip(caches, chunk_stats, strict=True)):
                if stats is None:
                    stats = compute_chunk_stats(chunks[index], decoded[cache_index], cache.stream.encoder.transform)
                    cache.save_stats(index, stats)
                if index not in cache.finished:
                    load_images = partial(source.load_images, chunks[index], images, cache_index)
                    yield cache, index, AdaptiveSampler(stats, cache.stream.sampling), load_images
