"""The cache never stores or returns the embeddings of different content."""

import shutil
import sqlite3
from contextlib import closing

import pytest
import torch

from brdemo.errors import BrdemoError, VideoError
from brdemo.features.local_backend import extract_video_features
from brdemo.features.sampler import SamplerConfig, SamplingOptions
from tests.helpers import write_colour_video


def extract_embeddings(encoder, path, progress=lambda *_: None):
    return extract_video_features(encoder, path, SamplingOptions(SamplerConfig()), progress).embeddings


@pytest.mark.parametrize("swap", [shutil.copyfile, shutil.move])
def test_file_replaced_during_extraction_does_not_corrupt_the_cache(tiny_backbone, tmp_path, swap):
    original = write_colour_video(tmp_path / "original.mp4", [("red", 6), ("blue", 6)], seed=71)
    other = write_colour_video(tmp_path / "other.mp4", [("green", 12)], seed=72)
    expected = extract_embeddings(tiny_backbone, original), extract_embeddings(tiny_backbone, other)
    tiny_backbone.cache.clear()
    path, swaps = shutil.copyfile(original, tmp_path / "a.mp4"), [other]

    def swap_once(stage, done, total):
        if done and swaps:
            swap(swaps.pop(), path)

    assert torch.allclose(extract_embeddings(tiny_backbone, path, swap_once), expected[1], atol=0.01)
    assert torch.allclose(extract_embeddings(tiny_backbone, original), expected[0], atol=0.01)


def test_file_that_keeps_changing_raises(tiny_backbone, tmp_path):
    path = write_colour_video(tmp_path / "a.mp4", [("red", 20)], seed=73)

    def append_bytes(stage, done, total):
        with path.open("ab") as file:
            file.write(bytes(8))

    with pytest.raises(VideoError, match=r"a\.mp4 changed while it was being read"):
        extract_embeddings(tiny_backbone, path, append_bytes)


@pytest.mark.parametrize(
    "corrupt_value", ["NULL", "'text'", "substr(value, 1, 20)", "fill_with_nan(value)", "zeroblob(length(value))"]
)
@pytest.mark.parametrize("key_pattern", ["stats %", "pyav:%"], ids=["stats", "embeddings"])
def test_corrupt_entries_raise(tiny_backbone, tmp_path, corrupt_value, key_pattern):
    path = write_colour_video(tmp_path / "a.mp4", [("red", 2), ("blue", 2)], seed=74)
    extract_embeddings(tiny_backbone, path)
    with closing(sqlite3.connect(tiny_backbone.cache.path)) as db, db:
        db.create_function("fill_with_nan", 1, lambda value: value[:-8] + b"\xff" * 8)
        db.execute(f"UPDATE cache SET value = {corrupt_value} WHERE key LIKE ?", (key_pattern,))
    try:
        with pytest.raises(BrdemoError, match="cannot be used"):
            extract_embeddings(tiny_backbone, path)
    finally:
        tiny_backbone.cache.clear()


def test_extraction_resumes_after_replacement_by_identical_files(tiny_backbone, tmp_path):
    """Gradio replaces the file each time a user uploads the same video."""
    path = write_colour_video(tmp_path / "a.mp4", [("red", 6), ("blue", 6)], seed=75)
    expected = extract_embeddings(tiny_backbone, path)
    tiny_backbone.cache.clear()
    uploads = [shutil.copyfile(path, tmp_path / f"upload-{index}") for index in range(5)]

    def upload_again(stage, done, total):
        if done and uploads:
            uploads.pop().replace(path)

    assert torch.allclose(extract_embeddings(tiny_backbone, path, upload_again), expected, atol=0.01) and not uploads
