"""A tiny backbone with seeded weights, and heads trained on it, so that most tests need no download."""

import json
import os
import shutil

import huggingface_hub
import open_clip
import pytest
import torch
from gradio_client import Client
from hypothesis import settings
from playwright.sync_api import sync_playwright
from safetensors.torch import save_file

import brdemo
from brdemo.backbones.clip import get_backbone_by_name
from brdemo.backbones.open_clip_loader import OPEN_CLIP_CONFIG, OPEN_CLIP_WEIGHTS
from brdemo.datasets.action_dataset import load_action_dataset
from tests.helpers import COLOURS, write_colour_video, write_csv, write_labelled_dataset
from tests.hub.server import LocalHub
from tests.ui.browser import CHROMIUM, NO_BACKGROUND_TRAFFIC_FLAGS, OFFLINE_FLAGS
from tests.ui.server import run_app

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")

TINY = {
    "embed_dim": 32,
    "vision_cfg": {"image_size": 32, "layers": 1, "width": 64, "patch_size": 16},
    "text_cfg": {"context_length": 40, "vocab_size": 49408, "width": 32, "heads": 2, "layers": 1},
}

# A test is in the first tier whose marker it has or whose fixtures it uses, and otherwise in "unit".
TIER_FIXTURES = {
    "slow": set(),
    "browser": {"browser"},
    "app": {"tiny_app", "tiny_space", "fast_app"},
    "model": {"tiny_actions", "tiny_retrieval"},
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        tiers = (
            tier
            for tier, fixtures in TIER_FIXTURES.items()
            if item.get_closest_marker(tier) or fixtures.intersection(item.fixturenames)
        )
        item.add_marker(next(tiers, "unit"))


@pytest.fixture(autouse=True)
def block_downloads_in_unit_tests(request, monkeypatch, tmp_path_factory):
    """Make a unit test fail if it needs pretrained weights, also on a machine that has them in its Hub cache."""
    if request.node.get_closest_marker("unit") and "hub" not in request.fixturenames:
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path_factory.getbasetemp() / "no-hub"))
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)


@pytest.fixture(scope="session", autouse=True)
def home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("BRDEMO_", "GRADIO_"))]:
            patch.delenv(name)
        patch.setenv("BRDEMO_HOME", str(directory := tmp_path_factory.mktemp("home")))
        patch.setenv("BRDEMO_EXAMPLES_URL", "off")
        yield directory


@pytest.fixture(scope="session")
def tiny_backbone_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tiny-backbone")
    torch.manual_seed(0)
    save_file(open_clip.CLIP(**TINY).state_dict(), directory / OPEN_CLIP_WEIGHTS)
    preprocessing = {"mean": [0.5] * 3, "std": [0.5] * 3, "resize_mode": "squash"}
    (directory / OPEN_CLIP_CONFIG).write_text(json.dumps({"model_cfg": TINY, "preprocess_cfg": preprocessing}))
    return str(directory)


@pytest.fixture(scope="session")
def tiny_backbone(tiny_backbone_directory):
    return get_backbone_by_name(tiny_backbone_directory)


@pytest.fixture(scope="session")
def colour_actions(tmp_path_factory):
    scripts = [
        [("red", 3), ("green", 4), ("blue", 3)],
        [("blue", 4), ("red", 3), ("green", 3), ("red", 2)],
        [("green", 3), ("blue", 3), ("red", 4)],
    ]
    return write_labelled_dataset(tmp_path_factory.mktemp("colour-actions"), scripts)


@pytest.fixture(scope="session")
def colour_captions(tmp_path_factory):
    directory = tmp_path_factory.mktemp("colour-captions")
    for colour in COLOURS:
        write_colour_video(directory / f"{colour}.mp4", [(colour, 3)])
    rows = [(f"{colour}.mp4", text) for colour in COLOURS for text in (colour, f"a {colour} wall")]
    write_csv(directory / "captions.csv", ["video", "caption"], rows)
    return directory


@pytest.fixture(scope="session")
def tiny_actions(tmp_path_factory, colour_actions, tiny_backbone_directory):
    output_directory = tmp_path_factory.mktemp("tiny-actions")
    return str(
        brdemo.train_actions(
            colour_actions, output_directory, tiny_backbone_directory, from_scratch=True, steps=30
        ).folder
    )


@pytest.fixture(scope="session")
def tiny_retrieval(tmp_path_factory, colour_captions, tiny_backbone_directory):
    output_directory = tmp_path_factory.mktemp("tiny-retrieval")
    return str(
        brdemo.train_retrieval(colour_captions, output_directory, tiny_backbone_directory, from_scratch=True, steps=120)
    )


@pytest.fixture(scope="session")
def tiny_models(tiny_actions, tiny_retrieval):
    """The environment variables that start an app with the tiny heads."""
    return {"BRDEMO_ACTIONS_MODEL": tiny_actions, "BRDEMO_RETRIEVAL_MODEL": tiny_retrieval}


@pytest.fixture(scope="session")
def tiny_app(tmp_path_factory, tiny_models):
    """The owner's app. Tests share it, so one that switches a model switches it back."""
    with run_app(tmp_path_factory.mktemp("tiny-app"), **tiny_models) as url:
        yield url


@pytest.fixture
def owner(tiny_app):
    client = Client(tiny_app, verbose=False)
    yield client
    client.close()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A local Hub, with an empty cache and its owner's token, for this process and for those that it starts."""
    with LocalHub() as server:
        cache = str(tmp_path / "hub-cache")
        server.variables = {"HF_ENDPOINT": server.url, "HF_HUB_CACHE": cache, "HF_TOKEN": server.TOKEN}
        server.variables["HF_HUB_DISABLE_XET"] = "1"  # It speaks LFS.
        for name, value in server.variables.items():
            monkeypatch.setenv(name, value)
        constants = huggingface_hub.constants
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, server.url)
        for name, value in {
            "HUGGINGFACE_CO_URL_TEMPLATE": template,
            "ENDPOINT": server.url,
            "HF_HUB_CACHE": cache,
            "HF_HUB_DISABLE_XET": True,
        }.items():
            monkeypatch.setattr(constants, name, value)
        yield server


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=NO_BACKGROUND_TRAFFIC_FLAGS + OFFLINE_FLAGS)


@pytest.fixture
def field_layout(tmp_path, colour_actions):
    directory = tmp_path / "field"
    for name in ("groundTruth", "splits", "videos"):
        (directory / name).mkdir(parents=True)
    (directory / "mapping.txt").write_text("0 red_step\n1 green_step\n2 blue_step\n3 background\n")
    for path, segments in load_action_dataset(colour_actions, "train").videos.items():
        shutil.copy(path, directory / "videos")
        lines = "".join(f"{s.label}_step\n" * round(15 * (s.end - s.start)) for s in segments)
        (directory / "groundTruth" / f"{path.stem}.txt").write_text(lines)
    (directory / "splits" / "train.split2.bundle").write_text("v0.txt\nv1.txt\n")
    (directory / "splits" / "test.split2.bundle").write_text("v2.txt\n")
    return directory
