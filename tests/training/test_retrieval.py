"""Training a retrieval head from captioned clips."""

import json
import shutil

import numpy as np
import pytest

import brdemo
from brdemo.datasets.captions import CaptionedVideo, load_caption_dataset
from brdemo.errors import InputError
from tests.helpers import write_csv, write_images

MSRVTT = {
    "videos": [{"video_id": "red", "split": "train"}, {"video_id": "blue", "split": "test"}],
    "sentences": [{"video_id": "red", "caption": "a wall"}, {"video_id": "blue", "caption": "a secret"}],
}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("videodatainfo.json", json.dumps(MSRVTT)),
        ("vatex_training.json", json.dumps([{"videoID": "red", "enCap": ["a wall"], "chCap": ["墙"]}])),
        ("tgif-v1.0.tsv", "https://example.com/gifs/red.gif\ta wall\n"),
    ],
)
def test_native_annotation_formats_are_loaded(tmp_path, colour_captions, name, text):
    shutil.copy(colour_captions / "red.mp4", tmp_path)
    (tmp_path / name).write_text(text)
    assert load_caption_dataset(tmp_path, "train") == [CaptionedVideo(tmp_path / "red.mp4", ["a wall"])]


@pytest.mark.parametrize("sentence_vector", ["backbone", "none", pytest.param("bert", marks=pytest.mark.slow)])
@pytest.mark.model
def test_training_fits_training_captions(tmp_path, colour_captions, tiny_backbone_directory, sentence_vector):
    brdemo.train_retrieval(
        colour_captions,
        tmp_path,
        tiny_backbone_directory,
        from_scratch=True,
        sentence_vector=sentence_vector,
        steps=120,
    )
    scores = brdemo.evaluate_retrieval(colour_captions, str(tmp_path), ablation=True)
    assert scores["mean of frames"]["r@1"] < scores["RIVRL alone"]["r@1"] == 100


def test_span_beyond_video_end_is_rejected_with_line_number(tmp_path, tiny_retrieval):
    write_images(tmp_path / "a.mp4", np.zeros((6, 16, 16, 3), np.uint8))
    write_csv(tmp_path / "captions.csv", ["video", "caption", "start", "end"], [("a.mp4", "a wall", 0, 1000)])
    with pytest.raises(InputError, match="line 2: the span ends at 1000 s"):
        brdemo.train_retrieval(tmp_path, tmp_path / "model", tiny_retrieval)
