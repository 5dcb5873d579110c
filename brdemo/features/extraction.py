"""The entry point of feature extraction, which selects the local, ZeroGPU or Ray backend."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import normalize

from brdemo.backbones.frame_encoder import FrameEncoder
from brdemo.errors import VideoError
from brdemo.features.backend import ExtractionBackend
from brdemo.features.cache import VideoFeatureCache
from brdemo.features.local_backend import LocalBackend, PartialResultCallback, fill_cache
from brdemo.features.ray_backend import RayBackend
from brdemo.features.recording_cache import group_by_recording
from brdemo.features.sampler import SamplingOptions
from brdemo.features.streams import FeatureStream, check_same_chunks
from brdemo.features.video_features import VideoFeatures
from brdemo.features.zerogpu_backend import ZeroGpuBackend
from brdemo.utils.progress import ProgressCallback
from brdemo.video.probe import probe_video


def extract_streams(
    streams: Sequence[FeatureStream],
    paths: Sequence[Path],
    stage: str,
    progress: ProgressCallback,
    ray: str | None = None,
    on_part: PartialResultCallback | None = None,
) -> Iterator[list[VideoFeatures] | VideoError]:
    """Yield the features of each stream for each of `paths` in order, or the error of a video that fails.

    A path with a region is cropped. All streams, and consecutive paths of one recording, share one decoding.

    `progress` is called with `stage` and counts paths. `ray` is the address of a Ray cluster. Only the local backend
    calls `on_part`: regularly, on the caller's thread, with the partial caches of the next path to be yielded.
    """
    check_same_chunks(streams)
    backend: ExtractionBackend
    if ray:
        backend = RayBackend(streams, ray)
    elif any(stream.encoder.uses_zerogpu for stream in streams):
        backend = ZeroGpuBackend(streams)
    else:
        backend = LocalBackend(streams, on_part)
    recordings = group_by_recording(paths)

    def report_progress(stage: str, done: float, total: float) -> None:
        progress(stage, done * len(paths) / max(total, 1), len(paths))

    for result, region_paths in zip(
        backend.extract_videos(recordings, stage, report_progress), recordings, strict=True
    ):
        yield from [result] * len(region_paths) if isinstance(result, VideoError) else result


def extract_features(
    encoder: FrameEncoder,
    paths: Sequence[Path],
    sampling: SamplingOptions,
    stage: str,
    progress: ProgressCallback,
    ray: str | None = None,
    on_part: Callable[[Path, VideoFeatureCache], None] | None = None,
) -> Iterator[VideoFeatures | VideoError]:
    """Yield the features or the error of each of `paths`. This is `extract_streams` for a single stream."""
    on_stream_part = (lambda path, caches: on_part(path, caches[0])) if on_part else None
    for result in extract_streams([FeatureStream(encoder, sampling)], paths, stage, progress, ray, on_stream_part):
        yield result if isinstance(result, VideoError) else result[0]


def extract_frame_embeddings(
    encoder: FrameEncoder, path: Path, sampling: SamplingOptions, progress: ProgressCallback
) -> Tensor:
    """Return the unit embeddings (frames, embed_dim) of every `sampling.frame_step`-th frame, blank ones included."""
    embeddings = fill_cache(encoder, path, sampling, progress).get_embeddings_by_time()
    times = probe_video(path).frame_times[:: sampling.frame_step].tolist()
    return normalize(torch.stack([embeddings[time] for time in times]).float(), dim=1)
