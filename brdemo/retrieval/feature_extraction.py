"""Frame embeddings for retrieval, from video and image files."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import normalize

from brdemo.backbones.clip import ClipBackbone
from brdemo.errors import InputError, NotAVideoError, VideoError
from brdemo.features.extraction import extract_features
from brdemo.features.local_backend import EXTRACTION_STAGE
from brdemo.features.sampler import SamplerConfig, SamplingOptions
from brdemo.features.video_features import VideoFeatures
from brdemo.models.rivrl.config import SEARCH_SAMPLER
from brdemo.retrieval.video_embeddings import STRIDE, VideoEmbeddings
from brdemo.utils.progress import ProgressCallback, no_progress
from brdemo.video.frames import is_blank
from brdemo.video.preview import decode_first_image
from brdemo.video.probe import probe_video


def get_search_sampling_options(sampler_config: SamplerConfig = SEARCH_SAMPLER) -> SamplingOptions:
    """Return the options that extract one frame per second with `sampler_config`."""
    return SamplingOptions(sampler_config, STRIDE)


def to_video_embeddings(video: VideoFeatures) -> VideoEmbeddings:
    """Attach time ranges and shot indices to the frames of `video`."""
    return VideoEmbeddings.from_frames(video.embeddings, video.duration, video.cuts, video.blank)


def encode_image_or_clip(
    backbone: ClipBackbone,
    path: Path,
    sampler_config: SamplerConfig = SEARCH_SAMPLER,
    max_seconds: float | None = None,
    progress: ProgressCallback = no_progress,
) -> Tensor:
    """Return normalised embeddings (frames, embed_dim) of the image or video at `path`, without blank frames.

    Raises `InputError` for a video longer than `max_seconds`.
    """
    try:
        if max_seconds and probe_video(path).duration > max_seconds:
            raise InputError(
                f"{path.name} is too long. Search by a picture, or by a clip of {max_seconds} seconds at most."
            )
        (video,) = extract_features(
            backbone, [path], get_search_sampling_options(sampler_config), EXTRACTION_STAGE, progress
        )
        if isinstance(video, VideoError):
            raise video
    except NotAVideoError:
        image = decode_first_image(path, backbone.transform)
        if is_blank(image):
            return torch.zeros(0, backbone.embed_dim)
        return normalize(backbone.encode_images([image]), dim=1)
    return video.embeddings[~video.blank]
