"""Feature extraction on Ray Data: tasks decode chunks, actors sample and encode them, and the driver caches them."""

import logging
import pickle
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from brdemo.backbones.image_encoder import ImageEncoder, TowerLoader
from brdemo.errors import BrdemoError, VideoError
from brdemo.features.backend import RecordingResult, run_sampling_loop
from brdemo.features.chunk_stats import ChunkStats, compute_chunk_stats
from brdemo.features.image_source import ImageSource
from brdemo.features.recording_cache import RecordingCache, RegionPaths
from brdemo.features.sampler import AdaptiveSampler, SamplingOptions
from brdemo.features.streams import FeatureStream
from brdemo.features.video_features import ChunkFeatures
from brdemo.runtime.devices import Precision, get_device, get_supported_precisions, select_precision
from brdemo.sources import get_files
from brdemo.utils.progress import ProgressCallback
from brdemo.video.chunks import Chunk
from brdemo.video.files import compute_content_hash
from brdemo.video.frames import ImageArray
from brdemo.video.probe import VideoMetadata, probe_video
from brdemo.video.transforms import CroppedTransform

# Results are yielded, and so saved by the caller, one group at a time.
VIDEOS_PER_GROUP = 256
CHUNKS_PER_TASK = 12
# The fraction of CPUs that encode in a cluster without GPUs. The rest decode.
ENCODER_CPU_FRACTION = 0.75
MAX_ACTOR_CPUS = 4

Row = dict[str, Any]
"""A video's index and a pickled payload. Ray would convert an unpickled object to columns."""


@dataclass(frozen=True)
class _StreamSpec:
    """What an actor needs in order to encode a `FeatureStream`."""

    loader: TowerLoader
    cache_key: str
    precision: Precision
    sampling: SamplingOptions


@dataclass(frozen=True)
class _Recording:
    """`transforms` and `stream_indices` have one entry for each incomplete cache, as do the lists in the results."""

    path: Path
    transforms: list[CroppedTransform]
    stream_indices: list[int]


@dataclass(frozen=True)
class _DecodeTask:
    video_index: int
    recording: _Recording
    chunks: dict[int, Chunk]


@dataclass(frozen=True)
class _DecodeResult:
    recording: _Recording
    chunk_index: int
    chunk: Chunk
    stats: list[ChunkStats]
    images: list[dict[int, ImageArray]]


@dataclass(frozen=True)
class _EncodeResult:
    chunk_index: int
    chunk: ChunkFeatures
    embeddings: dict[float, bytes]


@dataclass(frozen=True)
class RayBackend:
    """An `ExtractionBackend` on the Ray cluster at `address`, whose nodes must see the videos at the same paths."""

    streams: Sequence[FeatureStream]
    address: str

    def extract_videos(
        self, recordings: Sequence[RegionPaths], stage: str, progress: ProgressCallback
    ) -> Iterator[RecordingResult]:
        """Yield each recording's features or error, after its group of `VIDEOS_PER_GROUP` has finished."""
        ray = _connect_to_cluster(self.address)
        for start in range(0, len(recordings), VIDEOS_PER_GROUP):

            def report_progress(fraction: float, start: int = start) -> None:
                progress(stage, start + fraction * min(VIDEOS_PER_GROUP, len(recordings) - start), len(recordings))

            group = _VideoGroup(ray, self.streams, recordings[start : start + VIDEOS_PER_GROUP])
            yield from group.extract_videos(report_progress)


def _connect_to_cluster(address: str) -> Any:
    try:
        import ray.data
    except ImportError as error:
        advice = "In the checkout, with Python 3.14, run: pip install '.[ray]'"
        raise BrdemoError(f"--ray needs the optional extra. {advice}") from error
    try:
        # Ray itself would retry an unreachable address for many minutes.
        if (url := urlsplit(address if "//" in address else f"//{address}")).port:
            socket.create_connection((url.hostname, url.port), timeout=10).close()
        ray.init(address, ignore_reinit_error=True, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError) as error:
        raise BrdemoError(f"No Ray cluster answers at {address}. Check it with `ray status`.") from error
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    ray.data.DataContext.get_current().enable_progress_bars = False
    return ray


class _VideoGroup:
    """The videos of one Ray Data pipeline, with their caches and errors on the driver."""

    def __init__(self, ray: Any, streams: Sequence[FeatureStream], recordings: Sequence[RegionPaths]) -> None:
        self.ray, self.streams, self.video_count = ray, streams, len(recordings)
        self.actor_count, self.actor_resources = _plan_actors(ray)
        # The workers' hardware, not the driver's, determines the precision and therefore the cache to use.
        remote_precision = ray.remote(**self.actor_resources)(_select_local_precision)
        self.precisions: list[Precision] = [
            ray.get(remote_precision.remote(stream.encoder.allow_int8)) for stream in streams
        ]
        self.caches: dict[int, RecordingCache] = {}
        self.errors: dict[int, VideoError] = {}
        for video_index, paths in enumerate(recordings):
            with self._record_failure(video_index):
                self.caches[video_index] = RecordingCache([path.absolute() for path in paths], streams, self.precisions)

    def extract_videos(self, report_progress: Callable[[float], None]) -> Iterator[RecordingResult]:
        report_progress(0)
        if tasks := list(self._create_tasks()):
            total = sum(len(task.chunks) for task in tasks)
            for done, row in enumerate(self._run_pipeline(tasks), 1):
                with self._record_failure(video_index := int(row["video_index"])):
                    self._save_results(self.caches[video_index], pickle.loads(row["payload"]))
                report_progress(min(done / total, 1))
        for video_index in range(self.video_count):
            yield self.errors.get(video_index) or self.caches[video_index].get_features()

    def _create_tasks(self) -> Iterator[_DecodeTask]:
        incomplete = {video_index: cache for video_index, cache in self.caches.items() if cache.incomplete}
        remote_probe = self.ray.remote(_probe_on_worker)
        first_caches = (cache.incomplete[0] for cache in incomplete.values())
        probe_results = self.ray.get([remote_probe.remote(cache.path, cache.content_hash) for cache in first_caches])
        for (video_index, cache), metadata in zip(incomplete.items(), probe_results, strict=True):
            with self._record_failure(video_index):
                if isinstance(metadata, VideoError):
                    raise metadata
                chunks = list(enumerate(cache.plan_chunks(metadata)))
                recording = _Recording(
                    cache.path,
                    [each.transform for each in cache.incomplete],
                    [self.streams.index(each.stream) for each in cache.incomplete],
                )
                # Without a packet index, every task would decode the file from its start.
                task_size = CHUNKS_PER_TASK if chunks[0][1].packet_index else len(chunks)
                for start in range(0, len(chunks), task_size):
                    task_chunks = dict(chunks[start : start + task_size])
                    if not all(map(cache.is_chunk_finished, task_chunks)):
                        yield _DecodeTask(video_index, recording, task_chunks)

    def _run_pipeline(self, tasks: list[_DecodeTask]) -> Iterator[Row]:
        specs = [
            _StreamSpec(
                stream.encoder.loader,
                stream.encoder.get_cache_key(precision),
                "fp32" if stream.sampling.disable_int8 and precision == "int8" else precision,
                stream.sampling,
            )
            for stream, precision in zip(self.streams, self.precisions, strict=True)
        ]
        rows = [{"payload": pickle.dumps(task)} for task in tasks]
        return (
            self.ray.data.from_items(rows, override_num_blocks=len(rows))
            .flat_map(_decode_chunks, num_cpus=0.25)
            .map(
                _EncoderActor,
                fn_constructor_args=(specs,),
                compute=self.ray.data.ActorPoolStrategy(size=min(self.actor_count, len(tasks))),
                **self.actor_resources,
            )
            .iter_rows()
        )

    def _save_results(self, recording: RecordingCache, payload: list[_EncodeResult] | VideoError) -> None:
        """Save a chunk under its index, so that a task that Ray retried is stored once."""
        if isinstance(payload, VideoError):
            raise payload
        for cache, result in zip(recording.incomplete, payload, strict=True):
            cache.save_stats(result.chunk_index, result.chunk.stats)
            cache.save_embeddings(result.embeddings)
            cache.finished[result.chunk_index] = result.chunk

    @contextmanager
    def _record_failure(self, video_index: int) -> Iterator[None]:
        try:
            yield
        except VideoError as error:
            self.errors[video_index] = error


def _plan_actors(ray: Any) -> tuple[int, dict[str, float]]:
    """Return the number of encoder actors and the resources of each."""
    resources = ray.cluster_resources()
    if gpus := int(resources.get("GPU", 0)):
        return gpus, {"num_gpus": 1.0}
    min_node_cpus = min(node["Resources"]["CPU"] for node in ray.nodes() if node["Resources"].get("CPU"))
    cpus = min(MAX_ACTOR_CPUS, ENCODER_CPU_FRACTION * min_node_cpus)
    return max(1, int(ENCODER_CPU_FRACTION * resources["CPU"] / cpus)), {"num_cpus": cpus}


def _select_local_precision(allow_int8: bool) -> Precision:
    return select_precision(get_device(), allow_int8)


def _probe_on_worker(path: Path, content_hash: str) -> VideoMetadata | VideoError:
    try:
        if not all(file.exists() for file in get_files(path)) or compute_content_hash(path) != content_hash:
            return VideoError(
                f"The cluster's workers do not see {path.name} at {path.parent}. Mount it there on every node."
            )
        return probe_video(path)
    except VideoError as error:
        return error


def _decode_chunks(row: Row) -> Iterator[Row]:
    task: _DecodeTask = pickle.loads(row["payload"])
    recording, chunks = task.recording, list(task.chunks.values())
    try:
        with closing(ImageSource(recording.path, chunks, recording.transforms, lambda: None)) as source:
            for (chunk_index, chunk), results in zip(task.chunks.items(), source.decode_chunks(chunks), strict=True):
                stats = [
                    compute_chunk_stats(chunk, decoded, cropped.transform)
                    for decoded, cropped in zip(results, recording.transforms, strict=True)
                ]
                decode_result = _DecodeResult(recording, chunk_index, chunk, stats, [each.images for each in results])
                yield {"video_index": task.video_index, "payload": pickle.dumps(decode_result)}
    except VideoError as error:
        yield {"video_index": task.video_index, "payload": pickle.dumps(error)}


def _create_image_encoder(spec: _StreamSpec) -> ImageEncoder:
    device = get_device()
    # A node that lacks the agreed precision uses fp32, which all the others approximate.
    precision = spec.precision if spec.precision in get_supported_precisions(device) else "fp32"
    return ImageEncoder(spec.loader.reload_locally(), spec.cache_key, device, precision)


class _EncoderActor:
    """Holds each stream's image encoder on a worker, and runs the sampling loops on each decoded chunk."""

    def __init__(self, specs: Sequence[_StreamSpec]) -> None:
        self.specs, self.image_encoders = specs, list(map(_create_image_encoder, specs))

    def __call__(self, row: Row) -> Row:
        payload = pickle.loads(row["payload"])
        if isinstance(payload, VideoError):
            return row
        try:
            return row | {"payload": pickle.dumps(self._encode_chunk(payload))}
        except VideoError as error:
            return row | {"payload": pickle.dumps(error)}

    def _encode_chunk(self, decoded: _DecodeResult) -> list[_EncodeResult]:
        recording, results = decoded.recording, []
        with closing(ImageSource(recording.path, [decoded.chunk], recording.transforms, lambda: None)) as source:
            for index, stream_index in enumerate(recording.stream_indices):
                sampler = AdaptiveSampler(decoded.stats[index], self.specs[stream_index].sampling)
                load_images = partial(source.load_images, decoded.chunk, decoded.images, index)
                embeddings: dict[float, bytes] = {}
                for batch in run_sampling_loop(sampler, {}, load_images, self.image_encoders[stream_index].encode):
                    embeddings |= batch
                results.append(_EncodeResult(decoded.chunk_index, sampler.get_features(), embeddings))
        return results
