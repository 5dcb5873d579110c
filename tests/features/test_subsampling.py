"""Regular subsampling encodes fewer samples, and training can simulate it from dense features."""

import pytest
import torch

from brdemo.features.local_backend import extract_video_features, fill_cache
from brdemo.features.sampler import SamplingOptions
from brdemo.features.subsampling import select_subsamples, simulate_subsampling
from tests.helpers import write_colour_video


def test_every_kth_sample_and_both_ends_of_each_shot_are_selected():
    blank = [sample in (11, 12) for sample in range(19)]
    assert select_subsamples(blank, {6: 3.0}, 4) == [0, 4, 5, 6, 8, 10, 13, 16, 18]
    assert select_subsamples([False] * 6, {}, 4, first_sample=41, is_last=False) == [3]


def test_simulated_subsampling_matches_extraction_across_chunks(tiny_backbone, tmp_path, batch_sizes):
    path = write_colour_video(tmp_path / "a.mp4", [("red", 11.5), (None, 2), ("blue", 14), ("green", 8)], seed=31)
    cache = fill_cache(tiny_backbone, path, SamplingOptions(encode_every=7))
    assert len(cache.finished) == 2 and sum(batch_sizes) < 20
    simulated = simulate_subsampling(extract_video_features(tiny_backbone, path, SamplingOptions()), 7)
    assert torch.allclose(cache.get_features().embeddings, simulated.embeddings, atol=1e-3)


@pytest.mark.usefixtures("batch_sizes")
def test_dense_sampling_disables_subsampling(tiny_backbone, tmp_path, monkeypatch):
    monkeypatch.setenv("BRDEMO_THOROUGH", "1")
    path = write_colour_video(tmp_path / "a.mp4", [("red", 5)])
    assert len(fill_cache(tiny_backbone, path, SamplingOptions(encode_every=4)).finished[0].embeddings) == 10
