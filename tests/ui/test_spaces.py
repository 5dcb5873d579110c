"""Deployment to a local fake Hub, and running the deployed files as a Space."""

import shutil
from importlib.metadata import version

import pytest
from gradio_client import Client, handle_file
from huggingface_hub import SpaceCard
from packaging.requirements import Requirement

import brdemo
from brdemo.backbones.clip import BACKBONES, get_backbone_by_name
from brdemo.backbones.motion_encoder import DINOV2_SMALL, TIMM_WEIGHTS
from brdemo.backbones.open_clip_loader import OPEN_CLIP_CONFIG, OPEN_CLIP_WEIGHTS, TOKENIZER_FILES
from brdemo.services.deploy import collect_app_files
from tests.helpers import ROOT, run_cli
from tests.ui.server import run_app


@pytest.mark.model
def test_readme_configures_a_space():
    card = SpaceCard.load(ROOT / "README.md").data
    lines = (line.partition("#")[0] for line in (ROOT / "requirements.txt").read_text().splitlines())
    (gradio,) = (requirement for requirement in map(Requirement, lines) if requirement.name == "gradio")
    assert (card.sdk, card.python_version, (ROOT / card.app_file).is_file()) == ("gradio", "3.12", True)
    assert card.sdk_version in gradio.specifier and version("gradio") in gradio.specifier
    assert len(card.short_description) <= 60
    required_files = (OPEN_CLIP_CONFIG, OPEN_CLIP_WEIGHTS, *TOKENIZER_FILES)
    preloaded = {repo: (set(files.split(",")), commit) for repo, files, commit in map(str.split, card.preload_from_hub)}
    assert preloaded.pop(DINOV2_SMALL.repo_id) == ({TIMM_WEIGHTS}, DINOV2_SMALL.revision)
    assert preloaded == {
        backbone.repo_id: (
            {file for file in required_files if (get_backbone_by_name(name).loader.directory / file).exists()},
            backbone.revision,
        )
        for name, backbone in BACKBONES.items()
        if name != "paper"
    }


def test_deployed_requirements_pin_only_torch_to_a_zerogpu_version():
    def parse_requirements(text):
        return {Requirement(line.partition("#")[0]) for line in text.splitlines()}

    deployed = parse_requirements(collect_app_files()["requirements.txt"].decode())
    original = parse_requirements((ROOT / "requirements.txt").read_text())
    assert deployed - original == {Requirement("torch==2.13.0")}
    (replaced,) = original - deployed
    assert replaced.name == "torch" and "2.13.0" in replaced.specifier


@pytest.mark.app
def test_deployed_space_runs_with_its_gallery_and_supervised_model(
    hub, tmp_path, capsys, colour_actions, colour_captions, tiny_actions, tiny_retrieval
):
    supervised_model = brdemo.train_actions(colour_actions, tmp_path / "colours", tiny_actions, steps=5).folder
    brdemo.Gallery(tmp_path / "gallery", tiny_retrieval).index(shutil.copytree(colour_captions, tmp_path / "videos"))
    options = ["--gallery", tmp_path / "gallery", "--model", supervised_model]
    assert run_cli(capsys, "deploy", "me/app", *options)[0] == 0
    space = hub.repositories["space", "me/app"]
    space.add_commit(space.files | {"brdemo/outdated.py": b""})
    assert run_cli(capsys, "deploy", "me/app", "--hardware", "zero-a10g")[0] == 0
    assert (space.private, space.settings["sdk"], space.settings["hardware"]) == (True, "gradio", "zero-a10g")
    assert "brdemo/outdated.py" not in space.files
    for name, content in space.files.items():
        (tmp_path / "space" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "space" / name).write_bytes(content)
    for directory in ("gallery", "videos", "colours"):
        shutil.rmtree(tmp_path / directory)
    variables = space.variables | {"SPACE_ID": "me/app", "BRDEMO_ACTIONS_MODEL": "models/colours", "PYTHONPATH": ""}
    with run_app(tmp_path / "home", checkout=tmp_path / "space", **variables) as url:
        client = Client(url, verbose=False)
        assert client.predict("green", keep_all=True, api_name="/search")["results"][0]["video"] == "green.mp4"
        assert client.predict(handle_file(colour_actions / "v0.mp4"), api_name="/recognize")["count"] == 3


@pytest.mark.app
def test_app_loads_pulls_and_publishes_hub_repositories(
    hub, tmp_path, colour_actions, colour_captions, tiny_actions, tiny_retrieval
):
    supervised_model = brdemo.train_actions(colour_actions, tmp_path / "colours", tiny_actions, steps=5).folder
    retrieval_model = brdemo.train_retrieval(colour_captions, tmp_path / "tuned", tiny_retrieval, steps=2)
    for model, name in (
        (tiny_actions, "me/actions"),
        (tiny_retrieval, "me/search"),
        (supervised_model, "me/colours"),
        (retrieval_model, "me/tuned"),
    ):
        brdemo.publish_model(model, name)
    gallery = brdemo.Gallery(tmp_path / "gallery", "me/search")
    gallery.index(colour_captions)
    variables = {"BRDEMO_ACTIONS_MODEL": "me/actions", "BRDEMO_RETRIEVAL_MODEL": "me/search"}
    variables |= {"BRDEMO_GALLERY": gallery.publish("me/videos"), "HF_HUB_CACHE": str(tmp_path / "fresh-cache")}
    with run_app(tmp_path / "home", **variables) as url:
        client = Client(url, verbose=False)

        def get_active_models():
            return [
                model["name"].partition("@")[0]
                for model in client.predict(api_name="/list_models")["models"]
                if model["in_use"]
            ]

        assert get_active_models() == ["me/actions", "me/search"]
        for name in ("me/colours", "me/tuned"):
            pulled = client.predict(name, api_name="/pull_model")
            client.predict(pulled["name"], pulled["task"], api_name="/use_model")
        assert get_active_models() == ["me/colours", "me/tuned"]
        assert client.predict("blue", keep_all=True, api_name="/search")["results"][0]["video"] == "blue.mp4"
        video = colour_actions / "v1.mp4"
        expected = brdemo.Recognizer(supervised_model).recognize(video).to_dict()["actions"]
        assert client.predict(handle_file(video), api_name="/recognize")["actions"] == expected
        assert client.predict("fast", "me/fast", api_name="/publish_model")["model"].startswith("me/fast@")
    assert hub.repositories["model", "me/fast"].private
