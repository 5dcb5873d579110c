"""The pretrained retrieval heads, compared with copies whose weights are shuffled."""

import csv
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

import brdemo
from brdemo.checkpoints.serialization import PRETRAINED_NAMES, WEIGHTS_FILE, get_pretrained_directory
from brdemo.models.rivrl.losses import triplet_loss
from brdemo.retrieval.feature_extraction import encode_image_or_clip
from brdemo.retrieval.gibberish import is_gibberish
from brdemo.retrieval.retriever import Retriever
from tests import demo_videos
from tests.gallery.helpers import create_span
from tests.helpers import DATA, needs_data, write_csv

pytestmark = pytest.mark.model

CAPTIONS = {
    "street.mp4": "a cyclist in traffic",
    "safari.mp4": "wild cats in Africa",
    "meadow.mp4": "a cartoon rabbit stretches",
    "earth.mp4": "our planet from space",
    "paris.mp4": "the Eiffel Tower",
    "passenger.mp4": "a man talking in a car",
}


def save_shuffled_head(name, output_directory):
    """Save a copy with RIVRL's weights permuted, except the query bank, the means and the concept layers."""
    weights, generator = (
        load_file(get_pretrained_directory("retrieval", name) / WEIGHTS_FILE),
        torch.Generator().manual_seed(0),
    )
    for key, tensor in weights.items():
        if not key.startswith("bank.") and not key.endswith("_mean") and ".concept." not in key:
            weights[key] = tensor.flatten()[torch.randperm(tensor.numel(), generator=generator)].view_as(tensor)
    save_file(weights, shutil.copytree(get_pretrained_directory("retrieval", name), output_directory) / WEIGHTS_FILE)
    return str(output_directory)


def compute_latent_loss(model):
    """Return the latent spaces' triplet loss on the demo videos, which no head was trained on."""
    retriever, directory = Retriever(model), demo_videos.get_demo_gallery_directory()
    spans = retriever.encode_spans(
        [create_span(encode_image_or_clip(retriever.backbone, directory / name)) for name in CAPTIONS]
    )
    similarity = retriever.encode_texts(list(CAPTIONS.values())).latents @ spans.latents.mT
    return float(triplet_loss(similarity.mean(0), torch.eye(len(CAPTIONS), dtype=torch.bool)))


@pytest.mark.parametrize("name", PRETRAINED_NAMES)
def test_latent_loss_on_unseen_videos_beats_shuffled_weights(name, tmp_path):
    assert compute_latent_loss(name) < 0.8 * compute_latent_loss(save_shuffled_head(name, tmp_path / "head"))


@pytest.mark.parametrize("name", PRETRAINED_NAMES)
def test_gibberish_is_distinguished_from_rare_misspelt_and_foreign_words(name):
    retriever, gibberish = Retriever(name), ["asdfgh", "zxcvbnm", "sdkjfh skdjfh"]
    texts = [*gibberish, "a dog", "pickleball", "basketbal", "bicicleta", "狗"]
    assert [text for text in texts if is_gibberish(retriever, text)] == gibberish


@pytest.mark.slow
@needs_data
def test_map_on_unseen_clips_beats_shuffled_weights(tmp_path):
    trained, shuffled = (
        brdemo.evaluate_retrieval(DATA / "msrvtt-val", model)["full model"]["map"]
        for model in ("accurate", save_shuffled_head("accurate", tmp_path / "head"))
    )
    assert trained > shuffled


@pytest.mark.slow
@needs_data
def test_only_trained_weights_clearly_beat_ablation_without_rivrl(tmp_path):
    """Shuffled weights also beat the ablation (by 1.4 mAP, against 3.8), so a positive gain alone proves nothing."""
    with (DATA / "msrvtt-val" / "captions.csv").open(encoding="utf-8") as file:
        rows = [(row["video"], row["caption"]) for row in csv.DictReader(file)][:100]
    (dataset := tmp_path / "dataset").mkdir()
    for video, _ in rows:
        shutil.copy(DATA / "msrvtt-val" / video, dataset)
    write_csv(dataset / "captions.csv", ["video", "caption"], rows)

    def compute_map_gain(model):
        scores = brdemo.evaluate_retrieval(dataset, model, ablation=True)
        return scores["full model"]["map"] - scores["+ caption bank (all but RIVRL)"]["map"]

    assert compute_map_gain(save_shuffled_head("fast", tmp_path / "head")) < 2.5 < compute_map_gain("fast")
