import numpy as np
import pytest
import torch
from torch.nn.functional import cosine_similarity

from brdemo.backbones.motion_encoder import DINOV2_SMALL, HIDDEN_DIM, MotionEncoderConfig, get_motion_encoder
from brdemo.features.local_backend import extract_video_features
from brdemo.features.sampler import SamplerConfig, SamplingOptions
from brdemo.video.transforms import MotionTransform
from tests.helpers import write_images
from tests.video.clips import LEVELS_PER_SECOND, decode_samples, read_clock, write_clock_video

TRANSFORM = MotionTransform(112, 84)


def write_moving_stripes(path, background_seed, shape=(96, 128)):
    """Write a video of a square of moving stripes on a static random background."""
    background = np.random.default_rng(background_seed).integers(0, 255, (shape[0] // 8, shape[1] // 8, 3), np.uint8)
    images = [background.repeat(8, 0).repeat(8, 1) for _ in range(8)]
    for index, image in enumerate(images):
        image[8:48, 8:48] = 255 * ((np.arange(40) + 6 * index) // 8 % 2)[:, None]
    return write_images(path, images, rate=8)


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.flv", "flv")])
def test_transform_stacks_centre_frame_and_frame_difference(tmp_path, name, codec):
    images, metadata = decode_samples(write_clock_video(tmp_path / name, codec, range(30)), transform=TRANSFORM)
    assert metadata.warnings == []
    assert [read_clock(image[..., :3]) for image in images] == pytest.approx(np.arange(6) / 2 + 0.2, abs=0.06)
    assert [image[..., 3].mean() for image in images[:-1]] == pytest.approx([LEVELS_PER_SECOND / 2] * 5, abs=3)


@pytest.mark.parametrize(("shape", "expected_shape"), [((96, 128), (84, 112, 4)), ((128, 96), (112, 84, 4))])
def test_motion_channel_localises_motion_in_landscape_and_portrait(tmp_path, shape, expected_shape):
    image = decode_samples(write_moving_stripes(tmp_path / "a.mp4", 0, shape), transform=TRANSFORM)[0][0]
    assert image.shape == expected_shape
    assert image[12:36, 12:36, 3].mean() > 100
    assert image[52:, 52:, 3].mean() < 3


@pytest.mark.model
def test_motion_pooling_suppresses_background(tmp_path):
    encoder = get_motion_encoder(DINOV2_SMALL, MotionEncoderConfig())
    paths = [write_moving_stripes(tmp_path / f"{seed}.mp4", seed) for seed in (1, 2)]
    first, second = (
        extract_video_features(encoder, path, SamplingOptions(SamplerConfig())).embeddings for path in paths
    )
    assert first.shape == (2, encoder.embed_dim)
    image = decode_samples(paths[0], transform=encoder.transform)[0][0]
    image[..., 3] = 0
    static = encoder.encode_images([image, image.swapaxes(0, 1)])
    assert torch.isfinite(static).all()
    anchor, other_background, uniformly_pooled = (embeddings[0, :HIDDEN_DIM] for embeddings in (first, second, static))
    assert cosine_similarity(anchor, other_background, 0) > cosine_similarity(anchor, uniformly_pooled, 0) + 0.05
