"""Heads adapted to a rotated, higher-dimensional copy of their backbone must give the same predictions."""

import json
from pathlib import Path

import pytest
import torch
from playwright.sync_api import expect
from safetensors.torch import load_file, save_file

import brdemo
from brdemo.backbones.open_clip_loader import OPEN_CLIP_CONFIG, OPEN_CLIP_WEIGHTS
from brdemo.checkpoints.model_card import read_card
from brdemo.datasets.labels import load_vocabulary
from brdemo.features.local_backend import extract_video_features
from brdemo.features.sampler import SamplingOptions
from tests.helpers import COLOURS, run_cli, write_colour_video, write_csv
from tests.ui.browser import click_control, needs_chromium, open_page
from tests.ui.server import run_app

ROTATED_EMBED_DIM = 96


@pytest.fixture(scope="module")
def rotated_backbone(tmp_path_factory, tiny_backbone_directory):
    directory, source = tmp_path_factory.mktemp("rotated"), Path(tiny_backbone_directory)
    weights, config = load_file(source / OPEN_CLIP_WEIGHTS), json.loads((source / OPEN_CLIP_CONFIG).read_text())
    rotation = torch.linalg.qr(torch.randn(ROTATED_EMBED_DIM, 32, generator=torch.Generator().manual_seed(0))).Q.T
    rotated_weights = {name: (weights[name] @ rotation).contiguous() for name in ("visual.proj", "text_projection")}
    save_file(weights | rotated_weights, directory / OPEN_CLIP_WEIGHTS)
    config["model_cfg"]["embed_dim"] = ROTATED_EMBED_DIM
    (directory / OPEN_CLIP_CONFIG).write_text(json.dumps(config))
    return directory


@pytest.fixture(scope="module")
def source_heads(tmp_path_factory, tiny_actions, tiny_backbone_directory):
    """Tiny substitutes for the pretrained heads. The bank has enough captions to span the embedding space."""
    directory = tmp_path_factory.mktemp("captioned")
    for colour in COLOURS:
        write_colour_video(directory / f"{colour}.mp4", [(colour, 3)])
    captions = [(f"{colour}.mp4", f"{colour} {label}") for colour in COLOURS for label in load_vocabulary()[:40]]
    write_csv(directory / "captions.csv", ["video", "caption"], captions)
    options = {"from_scratch": True, "public_captions": True, "steps": 10, "credit": "Filmed by our lab."}
    retrieval = brdemo.train_retrieval(directory, directory / "head", tiny_backbone_directory, **options)
    return {"actions": Path(tiny_actions), "retrieval": retrieval}


@pytest.fixture
def adapted_directory(source_heads, rotated_backbone, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("brdemo.checkpoints.serialization.get_pretrained_directory", lambda task, _: source_heads[task])
    status, _, errors = run_cli(capsys, "adapt", rotated_backbone, "--out", tmp_path / "out")
    assert status == 0, errors
    return tmp_path / "out"


def test_adapted_heads_match_source_predictions(
    adapted_directory, source_heads, tmp_path, colour_actions, colour_captions
):
    def recognize_actions(model):
        actions = brdemo.Recognizer(model).recognize(colour_actions / "v1.mp4").actions
        return [(action.label, action.start, action.end) for action in actions]

    def predict_boundaries(model):
        recognizer = brdemo.Recognizer(model)
        labels = list(COLOURS)
        video = extract_video_features(recognizer.backbone, colour_actions / "v1.mp4", SamplingOptions())
        with torch.no_grad():
            return recognizer.head.predict(video, labels).boundary_probs

    def search_scores(model, gallery_name):
        gallery = brdemo.Gallery(tmp_path / gallery_name, str(model))
        gallery.index(colour_captions)
        return {hit.video: hit.score for hit in gallery.search("red walking", keep_all=True).results}

    assert brdemo.Recognizer(adapted_directory / "actions").backbone.embed_dim == ROTATED_EMBED_DIM
    assert recognize_actions(adapted_directory / "actions") == recognize_actions(source_heads["actions"])
    assert torch.allclose(
        predict_boundaries(adapted_directory / "actions"), predict_boundaries(source_heads["actions"]), atol=0.05
    )
    assert search_scores(adapted_directory / "retrieval", "new") == pytest.approx(
        search_scores(source_heads["retrieval"], "old"), abs=0.03
    )
    assert "Filmed by our lab." in read_card(adapted_directory / "retrieval")[0]


def test_invalid_arguments_write_no_output(tmp_path, rotated_backbone, hub, capsys):
    (tmp_path / "existing").mkdir()
    (tmp_path / "existing" / "notes.txt").touch()
    assert "already exists" in run_cli(capsys, "adapt", rotated_backbone, "--out", tmp_path / "existing")[2]
    assert "me/absent" in run_cli(capsys, "adapt", "me/absent", "--out", tmp_path / "new")[2]
    assert not (tmp_path / "new").exists()


@pytest.mark.slow
@needs_chromium
def test_models_tab_adapts_pretrained_heads(browser, tmp_path, rotated_backbone, tiny_models):
    with run_app(tmp_path, **tiny_models) as url, open_page(browser, url) as page:
        click_control(page, "Models", "tab")
        page.get_by_text("Adapt another backbone").click()
        page.get_by_role("textbox", name="Backbone").fill(str(rotated_backbone))
        page.get_by_role("button", name="Adapt", exact=True).click()
        expect(page.locator("#models-status")).to_contain_text("Made “rotated0 actions”", timeout=400_000)
        expect(page.locator("#model-card")).to_contain_text("Adapted from the pretrained head")
        page.screenshot(path=tmp_path / "adapted.png", full_page=True)
        click_control(page, "Use this model")
        expect(page.locator("#models-list")).to_contain_text("rotated0 actions (in use)")
        page.get_by_role("button", name="Adapt", exact=True).click()
        expect(page.locator("#models-status")).to_contain_text("already a model named")
