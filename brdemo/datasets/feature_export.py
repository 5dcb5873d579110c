"""Exports per-frame features for ASFormer and MS-TCN: a float32 array (embed_dim, frames) for each video."""

from pathlib import Path

import numpy as np

from brdemo import settings
from brdemo.backbones.embedding_cache import EmbeddingCache
from brdemo.backbones.frame_encoder import FrameEncoder
from brdemo.datasets.frame_labels import find_videos_by_name, infer_label_rates, read_ground_truth
from brdemo.errors import InputError
from brdemo.features.extraction import extract_frame_embeddings
from brdemo.features.sampler import SamplingOptions
from brdemo.utils.filesystem import atomic_write, hash_file
from brdemo.utils.progress import ProgressCallback, no_progress, track_subtasks
from brdemo.video.discovery import find_videos
from brdemo.video.files import compute_content_hash
from brdemo.video.probe import probe_video

# Maps the inputs of an export to the digest of its array. The embedding cache can be smaller than a dataset.
EXPORT_DIGESTS_FILE = "feature-exports.sqlite"


def export_features(
    encoder: FrameEncoder,
    input_path: Path,
    output_directory: Path,
    frame_step: int = 1,
    progress: ProgressCallback = no_progress,
) -> list[Path]:
    """Write NAME.npy for each video of `input_path`, encoding one frame in `every`. Return the paths.

    If `groundTruth/` labels a video, its array has one column per line. An unchanged array in `output_directory` that
    was exported from the same inputs is skipped.
    """
    labelled_names = {path.stem for path in (input_path / "groundTruth").glob("*.txt")}
    paths = find_videos(input_path)
    videos = {name: path for name, path in find_videos_by_name(input_path).items() if name in labelled_names}
    rates = infer_label_rates(input_path, videos)
    if not videos:
        videos = {path.stem: path for path in paths}
        if not paths or len(videos) < len(paths):
            raise InputError(f"{input_path} must contain videos, and their names without extension must be unique.")
    sampling = SamplingOptions(disable_int8=True, frame_step=frame_step)
    export_digests = EmbeddingCache(settings.get_embedding_cache_directory() / EXPORT_DIGESTS_FILE)
    for (name, path), video_progress in track_subtasks(list(videos.items()), "Encoding frames", progress):
        output_path = output_directory / f"{name}.npy"
        line_count = len(read_ground_truth(input_path, name)) if name in rates else None
        key = repr(
            (
                encoder.get_cache_key(encoder.precision),
                compute_content_hash(path),
                sampling.decoder,
                frame_step,
                rates.get(name),
                line_count,
            )
        )
        if output_path.is_file() and export_digests.get([key]).get(key) == hash_file(output_path).encode():
            continue
        with encoder.cache.defer_eviction():
            embeddings = extract_frame_embeddings(encoder, path, sampling, video_progress).numpy()
            metadata = probe_video(path)
            frame_count = len(metadata.frame_times)
            frame_indices = np.arange(frame_count)
            if line_count is not None:
                times = np.arange(line_count) / rates[name]
                frame_indices = np.minimum(
                    (times / metadata.duration * frame_count + 1e-3).astype(int), frame_count - 1
                )
            with atomic_write(output_path) as temp_path:
                np.save(temp_path, embeddings[frame_indices // frame_step].T.copy())
                export_digests.put({key: hash_file(temp_path).encode()})
    return [output_directory / f"{name}.npy" for name in videos]
