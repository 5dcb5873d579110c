"""Pulling heads and backbones from the fake Hub."""

import json
from pathlib import Path

import pytest

import brdemo
from brdemo.checkpoints.publish import collect_files
from brdemo.errors import ModelError
from brdemo.hub.upload import upload_files


@pytest.mark.parametrize(
    ("failure", "expected_message"),
    [
        (401, "hf auth login"),
        (404, "Check the name"),
        (429, "Wait five minutes"),
        (500, "Try again"),
        ("truncate", r"failed \(RemoteProtocolError: peer closed connection"),
    ],
)
def test_hub_failure_gives_advice_and_retry_succeeds(hub, tiny_actions, no_retry_delay, failure, expected_message):
    brdemo.publish_model(tiny_actions, "me/head")
    hub.failure = failure
    with pytest.raises(ModelError, match=expected_message):
        brdemo.pull_model("me/head")
    assert all(entry.source != "downloaded" for entry in brdemo.list_models())
    hub.failure = None
    assert brdemo.pull_model("me/head").task == "actions"


def test_code_and_pickles_are_not_downloaded(hub, tiny_actions):
    brdemo.publish_model(tiny_actions, "me/head")
    upload_files(
        dict.fromkeys(["custom.py", "pytorch_model.bin", "backbone/custom.py"], b"x"), "me/head", "model", False, []
    )
    downloaded_suffixes = {path.suffix for path in brdemo.pull_model("me/head").folder.rglob("*.*")}
    assert downloaded_suffixes == {".json", ".md", ".safetensors"}


def test_embed_dim_mismatch_is_rejected(hub, tiny_actions):
    brdemo.publish_model(tiny_actions, "me/head")
    config = json.loads(hub.repositories["model", "me/head"].files["backbone/open_clip_config.json"])
    config["model_cfg"]["embed_dim"] = 64
    upload_files({"backbone/open_clip_config.json": json.dumps(config).encode()}, "me/head", "model", False, [])
    with pytest.raises(ModelError, match=r"embed_dim=32, but backbone .* has embed_dim=64"):
        brdemo.pull_model("me/head")


@pytest.mark.model
def test_training_accepts_a_hub_backbone(hub, tiny_backbone_directory, colour_actions, tmp_path):
    commit = upload_files(collect_files(Path(tiny_backbone_directory)), "me/clip", "model", False, [])
    trained = brdemo.train_actions(colour_actions, tmp_path / "head", "me/clip", from_scratch=True, steps=2)
    backbone = brdemo.Recognizer(trained.folder).backbone.backbone_id
    assert (backbone.repo_id, backbone.revision) == ("me/clip", commit)
