"""Regions and encoders share one decoding, and each has its own statistics and cache entries."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from brdemo.features import image_source
from brdemo.features.extraction import extract_features, extract_streams
from brdemo.features.local_backend import extract_video_features
from brdemo.features.sampler import SamplerConfig, SamplingOptions
from brdemo.features.streams import FeatureStream
from brdemo.regions import Region
from brdemo.sources import with_region
from brdemo.utils.progress import no_progress
from brdemo.video import chunks
from tests.features.helpers import LEFT, RIGHT, assert_same_features, create_letterbox_encoder, write_station_videos
from tests.helpers import COLOURS, write_images


@pytest.fixture
def decoded_chunks(monkeypatch, batch_sizes):
    """The number of transforms in each decoding of a chunk."""
    counts, decode = [], image_source.decode_chunk_seek
    monkeypatch.setattr(
        image_source, "decode_chunk_seek", lambda *arguments: counts.append(len(arguments[2])) or decode(*arguments)
    )
    return counts


@pytest.mark.parametrize("sampling", [SamplingOptions(), SamplingOptions(SamplerConfig())], ids=["dense", "adaptive"])
def test_regions_match_videos_that_were_cropped_beforehand(tiny_backbone, tmp_path, decoded_chunks, sampling):
    both, *halves = write_station_videos(tmp_path)
    paths = [with_region(both, LEFT), with_region(both, RIGHT)]
    left, right = extract_features(tiny_backbone, paths, sampling, "", no_progress)
    assert decoded_chunks == [2]
    assert (left.cuts, right.cuts) == ({6: 3.0}, {4: 2.0}) and not left.blank.any() and right.blank[4:].all()
    for features, half in zip((left, right), halves, strict=True):
        assert_same_features(features, extract_video_features(tiny_backbone, half, sampling))


def test_only_a_new_rectangle_is_decoded_and_encoded(tiny_backbone, tmp_path, decoded_chunks, batch_sizes):
    both, *_ = write_station_videos(tmp_path)
    extract_video_features(tiny_backbone, with_region(both, LEFT), SamplingOptions())
    paths = [with_region(both, replace(LEFT, name="renamed")), both]
    left, whole = extract_features(tiny_backbone, paths, SamplingOptions(), "", no_progress)
    assert decoded_chunks == [1, 1] and sum(batch_sizes) == 24
    assert not torch.allclose(left.embeddings, whole.embeddings, atol=0.01)


@pytest.mark.parametrize("uses_zerogpu", [False, True])
def test_encoders_share_one_decoding(tiny_backbone, tmp_path, monkeypatch, decoded_chunks, batch_sizes, uses_zerogpu):
    both, *_ = write_station_videos(tmp_path)
    paths = [with_region(path, region) for path in (both, tmp_path / "missing.mp4") for region in (LEFT, RIGHT)]
    streams = [
        FeatureStream(tiny_backbone, SamplingOptions(encode_every=4)),
        FeatureStream(create_letterbox_encoder(tiny_backbone), SamplingOptions()),
    ]
    with monkeypatch.context() as patch:
        patch.setattr(tiny_backbone, "uses_zerogpu", uses_zerogpu)
        left, _, *errors = extract_streams(streams, paths, "", no_progress)
    assert decoded_chunks == [4] and (len(batch_sizes) == 1) == uses_zerogpu
    assert ["missing.mp4 cannot be opened" in str(error) for error in errors] == [True, True]
    for stream, features in zip(streams, left, strict=True):
        stream.encoder.cache.clear()
        assert_same_features(features, extract_video_features(stream.encoder, paths[0], stream.sampling))


def test_streams_with_different_chunks_are_refused(tiny_backbone):
    streams = [FeatureStream(tiny_backbone, SamplingOptions(config)) for config in (None, SamplerConfig())]
    with pytest.raises(ValueError, match="is_adaptive"):
        list(extract_streams(streams, [], "", no_progress))


def test_keyframe_first_decoding_finds_a_cut_in_a_small_region(tiny_backbone, tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "KEYFRAME_FIRST_PIXEL_RATE", 0)
    images = (
        np.random.default_rng(0).integers(0, 255, (24, 32, 3), np.uint8).repeat(8, 0).repeat(8, 1)[None].repeat(48, 0)
    )
    images[18:, :16, :16] = COLOURS["red"]
    path = write_images(tmp_path / "a.mp4", images)
    paths = [path, with_region(path, Region("corner", 0, 0, 0.08, 0.1))]
    whole, corner = extract_features(tiny_backbone, paths, SamplingOptions(SamplerConfig()), "", no_progress)
    assert (whole.cuts, corner.cuts) == ({}, {6: 3.0})
