"""The ZeroGPU backend batches videos and matches the local backend."""

import torch

from brdemo.features.extraction import extract_features
from brdemo.features.local_backend import extract_video_features
from brdemo.features.sampler import SamplerConfig, SamplingOptions
from brdemo.utils.progress import no_progress
from tests.helpers import write_colour_video


def test_short_videos_are_encoded_in_one_gpu_call(tiny_backbone, tmp_path, monkeypatch, batch_sizes):
    paths = [write_colour_video(tmp_path / f"{seed}.mp4", [("red", 20), ("blue", 25)], seed) for seed in range(3)]
    (tmp_path / "broken.mp4").write_text("oops")
    sampling = SamplingOptions(SamplerConfig(), scorer=lambda unit_embeddings: 100 * unit_embeddings[:, :3])
    with monkeypatch.context() as patch:
        patch.setattr(tiny_backbone, "uses_zerogpu", True)
        error, *features = extract_features(tiny_backbone, [tmp_path / "broken.mp4", *paths], sampling, "", no_progress)
    assert len(batch_sizes) == 1 and "not a video" in str(error)
    tiny_backbone.cache.clear()
    assert torch.allclose(
        features[2].embeddings, extract_video_features(tiny_backbone, paths[2], sampling).embeddings, atol=0.01
    )
