"""The interface of the feature extraction backends, and the sampling loop that they share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Protocol

from torch import Tensor

from brdemo.backbones.embedding_cache import pack_embedding
from brdemo.errors import VideoError
from brdemo.features.recording_cache import RegionPaths
from brdemo.features.sampler import AdaptiveSampler
from brdemo.features.video_features import VideoFeatures
from brdemo.utils.progress import ProgressCallback
from brdemo.video.frames import ImageArray

type RecordingResult = list[list[VideoFeatures]] | VideoError
"""The features of one recording, indexed by region and then by stream."""
type ImageLoader = Callable[[Sequence[int]], list[ImageArray]]
"""Returns the images of one chunk for a list of sample indices."""


class ExtractionBackend(Protocol):
    """Extracts features for the streams that it was constructed with, from one decoding of each recording."""

    def extract_videos(
        self, recordings: Sequence[RegionPaths], stage: str, progress: ProgressCallback
    ) -> Iterator[RecordingResult]:
        """Yield the features or the error of each of `recordings` in order. Progress is counted in recordings."""


def run_sampling_loop(
    sampler: AdaptiveSampler,
    cached_embeddings: Mapping[float, bytes],
    load_images: ImageLoader,
    encode_images: Callable[[list[ImageArray]], Tensor],
    batch_size: int | None = None,
) -> Iterator[dict[float, bytes]]:
    """Encode the samples that `sampler` requests until its chunk is finished, skipping cached ones.

    `cached_embeddings` and each yielded batch map sample times in seconds to packed embeddings. Without `batch_size`,
    each request of the sampler is one batch.
    """
    embeddings = dict(cached_embeddings)
    while pending := sampler.request_samples(embeddings):
        samples = pending[:batch_size]
        times = [sampler.stats.times[sample] for sample in samples]
        batch = dict(zip(times, map(pack_embedding, encode_images(load_images(samples))), strict=True))
        embeddings |= batch
        yield batch
