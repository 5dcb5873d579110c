"""Deploying a Space to the fake Hub."""

import re
from pathlib import PurePosixPath

import pytest

import brdemo
from brdemo.errors import InputError, ModelError
from tests.helpers import run_cli

pytestmark = pytest.mark.usefixtures("no_retry_delay")


@pytest.fixture
def small_app(monkeypatch):
    monkeypatch.setattr("brdemo.services.deploy.collect_app_files", lambda: {"app.py": b"pass"})


def test_relative_links_of_deployed_readme_resolve(hub):
    brdemo.deploy_space("me/app")
    files = hub.repositories["space", "me/app"].files
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", files["README.md"].decode())
    assert any(PurePosixPath(target).suffix != ".md" for target in targets)
    assert set(targets) <= files.keys()


def test_missing_plan_error_suggests_zerogpu(hub, small_app):
    hub.has_plan = False
    with pytest.raises(ModelError, match=r"paid plan.*--hardware zero-a10g"):
        brdemo.deploy_space("me/app", public=True, publish_heads=True)
    assert not hub.repositories
    brdemo.deploy_space("me/app", hardware="zero-a10g")
    brdemo.deploy_space("me/app")
    with pytest.raises(ModelError, match="payment method") as error:
        brdemo.deploy_space("me/app", hardware="t4-small")
    assert "hf auth login" not in str(error.value)


def test_oversized_space_is_rejected_before_upload(hub, small_app, tiny_actions, monkeypatch):
    monkeypatch.setattr("brdemo.hub.upload.MAX_SPACE_BYTES", 1000)
    with pytest.raises(InputError, match="publish-gallery"):
        brdemo.deploy_space("me/app", models=[tiny_actions])
    assert not hub.repositories
    brdemo.deploy_space("me/app")
    hub.repositories["space", "me/app"].objects["object of a deleted file"] = bytes(999)
    monkeypatch.setattr("brdemo.services.deploy.collect_app_files", lambda: {"app.py": b"import os"})
    with pytest.raises(InputError, match="earlier versions"):
        brdemo.deploy_space("me/app")


def test_storage_limit_error_does_not_suggest_login(hub, small_app, tiny_actions):
    hub.space_bytes = 100
    with pytest.raises(ModelError, match="storage limit reached") as error:
        brdemo.deploy_space("me/app", models=[tiny_actions])
    assert "hf auth login" not in str(error.value)


@pytest.mark.parametrize("public", [True, False])
def test_publish_heads_uploads_both_heads_and_configures_the_space(
    hub, small_app, tiny_actions, tiny_retrieval, capsys, monkeypatch, public
):
    monkeypatch.setenv("BRDEMO_ACTIONS_MODEL", tiny_actions)
    monkeypatch.setenv("BRDEMO_RETRIEVAL_MODEL", tiny_retrieval)
    command = ["deploy", "me/app", "--publish-heads", *(["--public"] if public else [])]
    if not public:
        for token, expected_message in (("", "could not read private heads"), (hub.TOKEN, "never copied")):
            monkeypatch.setenv("BRDEMO_READ_TOKEN", token)
            assert expected_message in run_cli(capsys, *command)[2]
        assert not hub.repositories
        monkeypatch.setenv("BRDEMO_READ_TOKEN", hub.READ_TOKEN)
    assert run_cli(capsys, *command)[0] == 0
    monkeypatch.delenv("BRDEMO_READ_TOKEN", raising=False)
    assert run_cli(capsys, *command)[0] == 0
    assert {repository.private for repository in hub.repositories.values()} == {not public}
    space = hub.repositories["space", "me/app"]
    monkeypatch.setenv("HF_TOKEN", space.secrets.get("HF_TOKEN", "hf_nobody"))
    pulled = [brdemo.pull_model(space.variables[f"BRDEMO_{task}_MODEL"]) for task in ("ACTIONS", "RETRIEVAL")]
    assert [(entry.name.partition("@")[0], entry.task) for entry in pulled] == [
        ("me/app-actions", "actions"),
        ("me/app-search", "retrieval"),
    ]


def test_deployed_gallery_is_searchable_with_the_published_head(
    hub, small_app, tmp_path, colour_captions, tiny_actions, tiny_retrieval, monkeypatch
):
    monkeypatch.setenv("BRDEMO_ACTIONS_MODEL", tiny_actions)
    gallery = brdemo.Gallery(tmp_path / "gallery", tiny_retrieval)
    gallery.index(colour_captions)
    brdemo.deploy_space("me/app", gallery=gallery.folder, public=True, publish_heads=True)
    space = hub.repositories["space", "me/app"]
    for name, content in space.files.items():
        (tmp_path / "space" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "space" / name).write_bytes(content)
    hosted = brdemo.Gallery(
        tmp_path / "space" / space.variables["BRDEMO_GALLERY"], space.variables["BRDEMO_RETRIEVAL_MODEL"]
    )
    assert hosted.search("red", keep_all=True).to_dict() == gallery.search("red", keep_all=True).to_dict()


def test_deploy_without_token_suggests_login(hub, small_app, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "")
    monkeypatch.setattr("huggingface_hub.constants.HF_TOKEN_PATH", str(tmp_path / "no-token"))
    with pytest.raises(ModelError, match="hf auth login"):
        brdemo.deploy_space("me/app")
