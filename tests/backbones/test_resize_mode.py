"""New heads letterbox instead of centre-cropping, and heads that were trained on the crop keep it."""

import json
import shutil

import av
import numpy as np
import pytest

import brdemo
from brdemo.backbones.clip import get_backbone_by_name
from brdemo.backbones.open_clip_loader import OPEN_CLIP_CONFIG
from brdemo.checkpoints.serialization import CONFIG_FILE, BackboneId, HeadConfig
from brdemo.gallery.connection import GalleryConnection
from brdemo.models.bridge_prompt.factory import load_actions_head
from brdemo.retrieval.retriever import Retriever
from brdemo.video.frames import is_blank
from brdemo.video.pyav_frame import Orientation, PyAVFrame
from brdemo.video.transforms import SquareResize


def make_frame(pixels):
    av_frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
    return PyAVFrame(av_frame, 1, Orientation(), av.video.reformatter.VideoReformatter())


@pytest.fixture(scope="module")
def cropping_backbone_directory(tmp_path_factory, tiny_backbone_directory):
    directory = shutil.copytree(tiny_backbone_directory, tmp_path_factory.mktemp("cropping") / "backbone")
    config = json.loads((directory / OPEN_CLIP_CONFIG).read_text())
    del config["preprocess_cfg"]["resize_mode"]
    (directory / OPEN_CLIP_CONFIG).write_text(json.dumps(config))
    return str(directory)


@pytest.mark.parametrize("shape", [(360, 640), (640, 360), (240, 320), (100, 1000), (300, 300)])
def test_letterboxing_keeps_both_corners_of_the_frame(cropping_backbone_directory, shape):
    pixels = np.zeros((*shape, 3), np.uint8)
    rows, columns = shape[0] // 8, shape[1] // 8
    pixels[:rows, :columns, 0] = pixels[-rows:, -columns:, 1] = 255
    image = get_backbone_by_name(cropping_backbone_directory).transform.apply(make_frame(pixels))
    assert image.shape == (32, 32, 3) and image[..., :2].max((0, 1)).min() > 200


def test_letterboxed_blank_frame_is_blank():
    assert is_blank(
        SquareResize(224, squash=False, letterbox=True).apply(make_frame(np.full((90, 160, 3), 200, np.uint8)))
    )


@pytest.mark.model
def test_pretrained_fast_heads_do_not_crop():
    assert load_actions_head("fast").module.config.backbone.resize_mode == "letterbox"
    assert Retriever("fast").backbone.transform.squash


def test_backbone_id_without_resize_mode_keeps_its_json_and_repr():
    config = HeadConfig(backbone=BackboneId("a/b", "0"), embed_dim=1)
    assert config.model_dump()["backbone"] == {"repo_id": "a/b", "revision": "0"}
    assert repr(config.backbone) == "BackboneId(repo_id='a/b', revision='0')"


@pytest.mark.model
def test_old_head_keeps_cropping_and_its_gallery_is_reencoded_for_a_new_head(
    tmp_path, cropping_backbone_directory, colour_captions
):
    new_head = brdemo.train_retrieval(
        colour_captions, tmp_path / "new", cropping_backbone_directory, from_scratch=True, steps=2
    )
    old_head = shutil.copytree(new_head, tmp_path / "old")
    config = json.loads((old_head / CONFIG_FILE).read_text())
    del config["backbone"]["resize_mode"]
    (old_head / CONFIG_FILE).write_text(json.dumps(config))
    old_backbone, new_backbone = Retriever(str(old_head)).backbone, Retriever(str(new_head)).backbone
    assert old_backbone.transform == SquareResize(32, squash=False)
    assert old_backbone.cache.path != new_backbone.cache.path

    video_count = brdemo.Gallery(tmp_path / "gallery", str(old_head)).index(colour_captions).added
    gallery = brdemo.Gallery(tmp_path / "gallery", str(new_head))
    assert len(gallery.search("red", keep_all=True).results) == video_count
    with GalleryConnection(tmp_path / "gallery", str(new_head)).open_indexer(lambda *_: None):
        pass  # Copies the spans without encoding.
    assert gallery.is_outdated()
    assert len(gallery.search("red", keep_all=True).results) == video_count
    gallery.refresh()
    assert not gallery.is_outdated()
