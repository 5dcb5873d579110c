"""The recipes build heads with the resize mode of the bundled configs."""

import gzip
import json
import shutil
from dataclasses import replace

import pytest
from PIL import Image, ImageOps

from brdemo.backbones.clip import BACKBONES
from brdemo.checkpoints.serialization import CONFIG_FILE, PRETRAINED_NAMES, get_pretrained_directory
from brdemo.training.retrieval import pipeline
from recipes import retrieval, shared_fusion
from recipes.resize_mode import apply_pretrained_resize_mode


def read_config(directory):
    return json.loads((directory / CONFIG_FILE).read_bytes())


@pytest.mark.parametrize("task", ["actions", "retrieval"])
@pytest.mark.parametrize("name", PRETRAINED_NAMES)
def test_resize_modes_match_bundled_configs(task, name):
    expected = read_config(get_pretrained_directory(task, name))["backbone"].get("resize_mode")
    for backbone_id in (BACKBONES[name], replace(BACKBONES[name], resize_mode=None)):
        assert apply_pretrained_resize_mode(backbone_id, task).resize_mode == expected


def test_shared_fusion_recipe_sets_resize_mode_of_legacy_head(tmp_path):
    legacy_directory = shutil.copytree(get_pretrained_directory("actions", "fast"), tmp_path / "legacy")
    config = read_config(legacy_directory)
    del config["backbone"]["resize_mode"]
    (legacy_directory / CONFIG_FILE).write_text(json.dumps(config))
    shared_fusion.main("accurate", str(legacy_directory), str(tmp_path / "out"))
    assert read_config(tmp_path / "out")["backbone"]["resize_mode"] == "letterbox"


@pytest.mark.model
def test_retrieval_recipe_trains_fast_head_on_squashed_frames(tmp_path, monkeypatch):
    colors = ("red", "blue")
    for color in colors:
        gradient = Image.linear_gradient("L").resize((96, 64))  # A uniform image would count as blank.
        ImageOps.colorize(gradient, "white", color).save(tmp_path / f"{color}.jpg")
    (tmp_path / "tokens.txt").write_text("".join(f"{color}.jpg#0\ta {color} wall\n" for color in colors))
    (tmp_path / "msrvtt.csv.gz").write_bytes(gzip.compress(b"video,caption\nv0,a dog runs\nv0,a running dog\n"))
    monkeypatch.setattr(pipeline, "FROM_SCRATCH_STEPS", 1)
    retrieval.main("fast", *(str(tmp_path / name) for name in (".", "tokens.txt", "msrvtt.csv.gz", "out")))
    expected = read_config(get_pretrained_directory("retrieval", "fast"))["backbone"]
    assert read_config(tmp_path / "out")["backbone"] == expected
