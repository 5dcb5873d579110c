"""Publishing and pulling heads, with the real huggingface_hub client and the fake Hub."""

import json
import shutil
import subprocess
import sys

import pytest
from huggingface_hub import ModelCard

import brdemo
from brdemo.errors import InputError, ModelError
from tests.helpers import ROOT, parse_json_lines, run_cli


def test_published_head_gives_same_prediction_offline_after_pull(hub, tmp_path, colour_actions, tiny_actions, capsys):
    head_directory, video = tmp_path / "colours", colour_actions / "v0.mp4"
    options = ["--model", tiny_actions, "--steps", 5, "--credit", "Filmed by us; CC0."]
    run_cli(capsys, "train", "actions", colour_actions, "--out", head_directory, *options)
    (head_directory / "notes.txt").write_text("private notes")
    assert run_cli(capsys, "publish", head_directory, "me/colours")[0] == 0
    published = hub.repositories["model", "me/colours"]
    assert published.private
    assert "notes.txt" not in published.files
    assert not any(str(tmp_path.parent).encode() in content for content in published.files.values())
    card = ModelCard(published.files["README.md"].decode())
    assert card.data.eval_results and "Filmed by us; CC0." in card.text and "brdemo train actions" in card.text

    assert "me/colours@" in run_cli(capsys, "pull", "me/colours")[1]
    entries = parse_json_lines(run_cli(capsys, "models", "--json")[1])
    assert [
        (entry["source"], entry["scores"]["cross-validation f1@50"]) for entry in entries if "me/" in entry["name"]
    ] == [("downloaded", 100)]
    hub.__exit__()
    command = [sys.executable, "-m", "brdemo", "recognize", video, "--json", "--model", "me/colours"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    (pulled,) = parse_json_lines(result.stdout)
    assert pulled["model"].startswith("me/colours@")
    assert pulled == brdemo.Recognizer(head_directory).recognize(video).to_dict() | {"model": pulled["model"]}


def test_pinned_revision_is_unchanged_by_later_uploads(hub, tiny_actions, tiny_retrieval):
    first_revision = brdemo.publish_model(tiny_actions, "me/head")
    brdemo.publish_model(tiny_retrieval, "me/head")
    assert (brdemo.pull_model("me/head").task, brdemo.pull_model(first_revision).task) == ("retrieval", "actions")


def test_private_upload_to_public_repository_is_rejected(hub):
    brdemo.publish_model("fast", "me/head", public=True)
    with pytest.raises(InputError, match="exists and is public"):
        brdemo.publish_model("fast", "me/head", "retrieval")
    assert json.loads(hub.repositories["model", "me/head"].files["config.json"])["task"] == "actions"


def test_invalid_token_error_suggests_login(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_wrong")
    with pytest.raises(ModelError, match="token that has write access"):
        brdemo.publish_model("fast", "me/head")


def test_backbone_path_in_config_cannot_upload_unrelated_directory(hub, tiny_actions, tmp_path):
    head = shutil.copytree(tiny_actions, tmp_path / "head")
    (tmp_path / "credentials.json").write_text("{}")
    config = json.loads((head / "config.json").read_text())
    (head / "config.json").write_text(json.dumps(config | {"backbone": {"repo_id": "..", "revision": "0"}}))
    brdemo.publish_model(head, "me/head")
    assert set(hub.repositories["model", "me/head"].files) == {
        ".gitattributes",
        "README.md",
        "config.json",
        "model.safetensors",
    }
