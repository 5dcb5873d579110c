"""Loading the GTEA-style dataset layout, and exporting per-frame features from it."""

import numpy as np
import pytest

from brdemo.backbones.embedding_cache import EmbeddingCache
from brdemo.datasets.action_dataset import load_action_dataset
from brdemo.datasets.feature_export import export_features
from brdemo.segments import Segment
from tests.helpers import run_cli, write_colour_video


def test_gtea_layout_keeps_class_zero_and_drops_background(field_layout):
    (field_layout / "groundTruth" / "v2.txt").write_text("background\n" * 30 + "red_step\n" * 70)
    assert load_action_dataset(field_layout, "test", 2).videos == {
        field_layout / "videos/v2.mp4": [Segment("red step", 3, 10)]
    }


def test_features_have_one_column_for_each_labelled_frame(field_layout, tiny_actions, tmp_path, capsys):
    run_cli(capsys, "features", field_layout, "--out", tmp_path / "features", "--model", tiny_actions)
    features = np.load(tmp_path / "features" / "v0.npy")
    assert (features.shape, features.dtype) == ((32, 150), np.float32)
    assert (np.flatnonzero((features[:, 1:] * features[:, :-1]).sum(0) < 0.9) + 1).tolist() == [45, 105]


def test_features_cover_blank_frames_and_are_encoded_once(tiny_backbone, tmp_path, monkeypatch):
    write_colour_video(tmp_path / "in" / "long.mp4", [("red", 20), (None, 2), ("blue", 20)], seed=41)
    (first,) = map(np.load, export_features(tiny_backbone, tmp_path / "in", tmp_path / "first", 2))
    assert np.allclose(np.linalg.norm(first, axis=0), np.ones(252), atol=1e-5)
    assert np.array_equal(first[:, ::2], first[:, 1::2]) and not np.array_equal(first[:, 119], first[:, 120])
    monkeypatch.setattr(tiny_backbone, "encode_images", lambda *_, **__: pytest.fail("the frames were encoded again"))
    (second,) = map(np.load, export_features(tiny_backbone, tmp_path / "in", tmp_path / "second", 2))
    assert np.array_equal(first, second)


@pytest.fixture
def encoded_batch_sizes(tiny_backbone, tmp_path, monkeypatch):
    """Give the backbone an empty cache of 10 entries, and record the size of each batch that it encodes."""
    cache, encode, batch_sizes = EmbeddingCache(tmp_path / "cache.sqlite", 10), tiny_backbone.encode_images, []

    def record_batch(images, **options):
        batch_sizes.append(len(images))
        return encode(images, **options)

    monkeypatch.setattr(tiny_backbone, "cache", cache)
    monkeypatch.setattr(tiny_backbone, "get_cache", lambda _: cache)
    monkeypatch.setattr(tiny_backbone, "encode_images", record_batch)
    return batch_sizes


def test_features_resume_past_the_cache_size(tiny_backbone, encoded_batch_sizes, tmp_path):
    for seed, seconds in enumerate([5, 45]):
        write_colour_video(tmp_path / "in" / f"{seed}.mp4", [("red", seconds)], seed=seed)

    def cancel_in_second_video(stage, done, total):
        if done > 1.6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        export_features(tiny_backbone, tmp_path / "in", tmp_path / "out", progress=cancel_in_second_video)
    largest_batch = max(encoded_batch_sizes)
    paths = export_features(tiny_backbone, tmp_path / "in", tmp_path / "out")
    frame_count = sum(np.load(path).shape[1] for path in paths)
    assert frame_count <= sum(encoded_batch_sizes) <= frame_count + largest_batch
    assert sorted((tmp_path / "out").iterdir()) == paths

    encoded_batch_sizes.clear()
    export_features(tiny_backbone, tmp_path / "in", tmp_path / "out")
    assert not encoded_batch_sizes


@pytest.mark.parametrize("change", ["video", "frame_step", "array"])
def test_features_replace_a_stale_array(change, tiny_backbone, tmp_path):
    video_path = tmp_path / "in" / "a.mp4"
    write_colour_video(video_path, [("red", 1), ("blue", 1)], seed=1)
    (array_path,) = export_features(tiny_backbone, video_path.parent, tmp_path / "out")
    if change == "video":
        write_colour_video(video_path, [("green", 2)], seed=1)
    elif change == "array":
        np.save(array_path, np.zeros_like(np.load(array_path)))
    stale_bytes, frame_step = array_path.read_bytes(), 4 if change == "frame_step" else 1
    export_features(tiny_backbone, video_path.parent, tmp_path / "out", frame_step)
    (expected_path,) = export_features(tiny_backbone, video_path.parent, tmp_path / "expected", frame_step)
    assert array_path.read_bytes() == expected_path.read_bytes() != stale_bytes
