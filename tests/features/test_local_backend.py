"""Extraction on this machine, and its use of the cache."""

import pytest
import torch

from brdemo.errors import VideoError
from brdemo.features import local_backend
from brdemo.features.local_backend import extract_video_features
from brdemo.features.sampler import SamplerConfig, SamplingOptions
from tests.helpers import write_colour_video


def test_no_frame_is_encoded_twice(tiny_backbone, tmp_path, monkeypatch):
    path = write_colour_video(tmp_path / "a.mp4", [("red", 3), ("blue", 3)], seed=91)
    encoded_images, encode = [], tiny_backbone.encode_images
    monkeypatch.setattr(
        tiny_backbone, "encode_images", lambda batch, **_: encoded_images.extend(batch) or encode(batch)
    )
    sparse = extract_video_features(tiny_backbone, path, SamplingOptions(stride=2))
    assert len(encoded_images) == 6
    dense = extract_video_features(tiny_backbone, path, SamplingOptions())
    assert len(encoded_images) == 12
    assert torch.equal(dense.embeddings[::2], sparse.embeddings)
    monkeypatch.setattr(local_backend, "probe_video", None)
    assert torch.equal(
        extract_video_features(tiny_backbone, path.rename(tmp_path / "b.mp4"), SamplingOptions()).embeddings,
        dense.embeddings,
    )


def test_blank_frames_have_zero_embeddings(tiny_backbone, tmp_path):
    embeddings = extract_video_features(
        tiny_backbone, write_colour_video(tmp_path / "a.mp4", [(None, 1), ("red", 1)]), SamplingOptions(SamplerConfig())
    ).embeddings
    assert embeddings.norm(dim=1).tolist() == pytest.approx([0, 0, 1, 1], abs=0.01)


def test_large_file_over_a_limit_is_rejected_before_hashing(tiny_backbone, tmp_path, monkeypatch):
    with (tmp_path / "huge.y4m").open("wb") as file:
        file.write(b"YUV4MPEG2 W9000 H9000 F25:1 C420\nFRAME\n")
        file.truncate(300 << 20)
    monkeypatch.setattr("brdemo.features.cache.compute_content_hash", None)
    with pytest.raises(VideoError, match="larger than 8192"):
        extract_video_features(tiny_backbone, tmp_path / "huge.y4m", SamplingOptions(SamplerConfig()))
