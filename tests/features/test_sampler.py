"""Which samples adaptive sampling encodes, and how the others are interpolated."""

from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from brdemo.backbones.embedding_cache import pack_embedding
from brdemo.features import local_backend
from brdemo.features.chunk_stats import ChunkStats
from brdemo.features.local_backend import extract_video_features, fill_cache
from brdemo.features.sampler import AdaptiveSampler, SamplerConfig, SamplingOptions
from brdemo.features.video_features import concatenate_chunks
from brdemo.video import chunks
from tests.helpers import COLOURS, write_colour_video, write_images

RATE = 10


def write_static_video(path, script):
    texture = np.random.default_rng(0).integers(-25, 25, (6, 8, 3)).repeat(8, 0).repeat(8, 1)
    images = [
        (texture + COLOURS[color] if color else 0 * texture).astype(np.uint8)
        for color, seconds in script
        for _ in range(round(seconds * RATE))
    ]
    return write_images(path, images, RATE)


def make_stats(length, cuts=(), blank=None):
    return ChunkStats(
        first_sample=0,
        times=list(range(length)),
        is_last=True,
        is_damaged=False,
        decoded_samples=list(range(length)),
        blank=blank or [False] * length,
        cuts={cut: cut - 0.1 for cut in cuts},
        static_ranges=[],
        change_points=[],
        motion=[0.5] * length,
        brightness=[200] * length,
    )


def run_sampler(sampler, embeddings):
    """Run `sampler` to its end on `embeddings`, and return the samples that it requested."""
    available = {}
    while samples := sampler.request_samples(available):
        available |= {sample: pack_embedding(embeddings[sample]) for sample in samples}
    return sorted(available)


@given(st.lists(st.tuples(st.integers(1, 25), st.booleans()), min_size=1, max_size=8), st.integers(1, 2))
def test_every_shot_is_sampled_and_interpolation_stops_at_cuts(shots, stride):
    shot_indices = torch.arange(len(shots)).repeat_interleave(torch.tensor([length for length, _ in shots]))
    blank = [shots[shot_index][1] for shot_index in shot_indices]
    embeddings = torch.eye(8)[shot_indices] * ~torch.tensor(blank)[:, None]
    sampler = AdaptiveSampler(
        make_stats(len(shot_indices), (shot_indices.diff().nonzero().flatten() + 1).tolist(), blank),
        SamplingOptions(SamplerConfig(), stride),
    )
    encoded_samples = run_sampler(sampler, embeddings)
    assert not any(blank[sample] for sample in encoded_samples)
    assert all(
        later - earlier <= 6
        for earlier, later in pairwise(encoded_samples)
        if shot_indices[earlier] == shot_indices[later]
    )
    assert len(encoded_samples) <= len(shots) + len(shot_indices) / 5
    assert torch.equal(
        concatenate_chunks([sampler.get_features()], stride, 8, "", 1, []).embeddings, embeddings[::stride]
    )


@given(st.integers(4, 36))
def test_label_change_within_a_shot_is_located_exactly(change):
    embeddings = torch.tensor([[1, 0.1]] * change + [[1, -0.1]] * (40 - change))
    sampler = AdaptiveSampler(
        make_stats(40),
        SamplingOptions(
            SamplerConfig(), scorer=lambda unit_embeddings: 50 * unit_embeddings[:, 1:] * torch.tensor([1, -1])
        ),
    )
    encoded_samples = run_sampler(sampler, embeddings)
    assert {change - 1, change} <= set(encoded_samples) and len(encoded_samples) <= 13


def test_short_shot_gets_one_anchor_only_next_to_a_cut():
    sampling, embeddings = SamplingOptions(SamplerConfig(short_shot_length=8)), torch.ones(27, 2)
    assert run_sampler(AdaptiveSampler(make_stats(27, cuts=[7, 14]), sampling), embeddings) == [3, 10, 16, 20, 24]
    assert len(run_sampler(AdaptiveSampler(make_stats(7), sampling), embeddings)) == 2


def test_larger_margin_needs_fewer_samples():
    def count_encoded_samples(margin):
        sampling = SamplingOptions(
            SamplerConfig(), scorer=lambda unit_embeddings: torch.tensor([margin, 0]).expand(len(unit_embeddings), 2)
        )
        return len(run_sampler(AdaptiveSampler(make_stats(40), sampling), torch.ones(40, 2)))

    assert (
        8
        == count_encoded_samples(5.0)
        < count_encoded_samples(2.5)
        < count_encoded_samples(1.5)
        < count_encoded_samples(0.5)
        == 40
    )


@pytest.mark.parametrize(("margin", "is_refined"), [(1.5, True), (9, False)])
def test_low_margin_run_inside_another_label_is_refined(margin, is_refined):
    scores = torch.tensor([[9.0, 0]] * 21)
    scores[10] = torch.tensor([0, margin])  # The only anchor of the second shot is an outlier.
    config = SamplerConfig(short_shot_length=8, margin_per_sample=0.3, min_run_margin=6)
    sampling = SamplingOptions(config, scorer=lambda unit_embeddings: unit_embeddings @ scores)
    encoded_samples = run_sampler(AdaptiveSampler(make_stats(21, cuts=[7, 14]), sampling), torch.eye(21))
    assert any(7 <= sample < 14 and sample != 10 for sample in encoded_samples) == is_refined


def test_every_sample_is_encoded_when_scores_stay_tied():
    sampler = AdaptiveSampler(
        make_stats(40),
        SamplingOptions(SamplerConfig(), scorer=lambda unit_embeddings: torch.zeros(len(unit_embeddings), 2)),
    )
    assert run_sampler(sampler, torch.ones(40, 2)) == list(range(40))


@pytest.mark.parametrize("keyframe_first", [False, True])
@pytest.mark.parametrize("start", [19.3, 20.0, 30.4, 31.1])
def test_static_video_needs_few_samples_and_keeps_a_one_second_event(
    tiny_backbone, tmp_path, monkeypatch, batch_sizes, start, keyframe_first
):
    monkeypatch.setattr(chunks, "KEYFRAME_FIRST_PIXEL_RATE", 1 if keyframe_first else 1e12)
    script = [("red", start), ("green", 1), ("red", 20), ("blue", 30), (None, 6), ("blue", 11)]
    path = write_static_video(tmp_path / "long.mp4", script)
    features = extract_video_features(tiny_backbone, path, SamplingOptions(SamplerConfig()))
    assert sum(batch_sizes) <= 12
    assert list(features.cuts.values()) == pytest.approx(np.cumsum([seconds for _, seconds in script[:-1]]).tolist())
    with monkeypatch.context() as patch:
        patch.setattr(local_backend, "probe_video", None)
        assert torch.equal(
            extract_video_features(tiny_backbone, path, SamplingOptions(SamplerConfig())).embeddings,
            features.embeddings,
        )
    dense = extract_video_features(tiny_backbone, path, SamplingOptions(disable_int8=True))
    is_mismatched = (features.embeddings - dense.embeddings).norm(dim=1) > 0.1
    # A sample that is moved to a keyframe can land just before a cut.
    assert set(is_mismatched.nonzero().flatten().tolist()) <= {frame - 1 for frame in features.cuts if keyframe_first}
    assert [features.get_start_seconds(frame) for frame in features.cuts][:2] == pytest.approx([start, start + 1])


@pytest.mark.parametrize("keyframe_first", [False, True])
def test_object_crossing_a_static_scene_is_sampled(tiny_backbone, tmp_path, monkeypatch, batch_sizes, keyframe_first):
    monkeypatch.setattr(chunks, "KEYFRAME_FIRST_PIXEL_RATE", 1 if keyframe_first else 1e12)
    background = np.random.default_rng(1).integers(60, 120, (6, 8, 3), np.uint8).repeat(8, 0).repeat(8, 1)
    images = np.stack([background] * 30 * RATE)
    for step in range(RATE):
        images[125 + step, 10:40, 5 * step : 5 * step + 20] = COLOURS["yellow"]
    features = extract_video_features(
        tiny_backbone, write_images(tmp_path / "room.mp4", images, RATE), SamplingOptions(SamplerConfig())
    )
    differs_from_background = (features.embeddings - features.embeddings[0]).norm(dim=1) > 0.02
    assert differs_from_background.nonzero().flatten().tolist() == [25, 26]
    assert features.motion[:25].max() == 0 < features.motion[25] and sum(batch_sizes) <= 6


def test_sampling_does_not_depend_on_the_file_length(tiny_backbone, tmp_path):
    script = [("red", 3), ("green", 7), ("blue", 4)]
    encoded_samples = []
    for name, full_script in (("short", script), ("long", [*script, ("red", 70)])):
        cache = fill_cache(
            tiny_backbone,
            write_colour_video(tmp_path / f"{name}.mp4", full_script),
            SamplingOptions(SamplerConfig()),
        )
        encoded_samples.append(sorted(sample for sample in cache.finished[0].embeddings if sample < 28))
    assert encoded_samples[0] == encoded_samples[1] and len(encoded_samples[0]) < 14
