"""A stream of features: one encoder with its sampling options. Several can share one decoding of a video."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from torch import Tensor

from brdemo.backbones.frame_encoder import FrameEncoder
from brdemo.checkpoints.serialization import OPTICAL_FLOW
from brdemo.features.sampler import SamplingOptions
from brdemo.features.video_features import VideoFeatures
from brdemo.video.chunks import Chunk, split_into_chunks
from brdemo.video.frames import ImageArray
from brdemo.video.probe import VideoMetadata


@dataclass(frozen=True)
class FeatureStream:
    """An encoder, and how a video is sampled for it."""

    encoder: FrameEncoder
    sampling: SamplingOptions

    def split_video(self, metadata: VideoMetadata) -> list[Chunk]:
        """Return the chunks of the video that has this `metadata`."""
        return split_into_chunks(metadata, self.sampling.decoder, self.sampling.is_adaptive, self.sampling.frame_step)

    def encode_images(self, images: Sequence[ImageArray]) -> Tensor:
        """Return unnormalised embeddings of shape (len(images), embed_dim) on the CPU."""
        return self.encoder.encode_images(images, disable_int8=self.sampling.disable_int8)


def merge_streams(streams: Sequence[FeatureStream], features: Sequence[VideoFeatures]) -> VideoFeatures:
    """Return the first stream's `features`, with `flow` set if the last stream is optical flow."""
    if streams[-1].encoder.backbone_id != OPTICAL_FLOW:
        return features[0]
    # In a partial result, the first stream can be a chunk ahead.
    frame_count = min(len(stream_features.embeddings) for stream_features in features)
    first = features[0] if frame_count == len(features[0].embeddings) else features[0].slice_frames(slice(frame_count))
    return replace(first, flow=features[-1].raw_embeddings[:frame_count].half())


def check_same_chunks(streams: Sequence[FeatureStream]) -> None:
    """Raise `ValueError` unless `streams` split a video into the same chunks, which one decoding requires."""
    options = (stream.sampling for stream in streams)
    if len({(sampling.decoder, sampling.is_adaptive, sampling.frame_step) for sampling in options}) != 1:
        raise ValueError("streams must be non-empty and agree on decoder, is_adaptive and frame_step.")
