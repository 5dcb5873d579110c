"""Tests of the zero-shot head with the pretrained weights."""

from types import SimpleNamespace

import pytest
import torch
from torch.nn.functional import normalize

import brdemo
from brdemo.features.video_features import VideoFeatures
from brdemo.models.bridge_prompt.zero_shot import head as head_module
from brdemo.utils.progress import no_progress


@pytest.fixture(scope="module")
def recognizer():
    return brdemo.Recognizer("accurate")


@pytest.mark.parametrize(("detail_weight", "verdict"), [(0.04, "followed"), (0.01, "unsure")])
def test_step_is_unsure_unless_its_distinguishing_word_is_visible(recognizer, monkeypatch, detail_weight, verdict):
    """The fake text encoder adds one orthogonal direction for "heavy" to the embedding of the built-in label."""
    head = recognizer.head
    vocabulary = head.label_prompts.mean(0).cpu()
    bag = normalize(vocabulary[head.config.labels.index("hitting a punching bag")], dim=0)
    detail = torch.linalg.svd(vocabulary).Vh[-1]

    def encode_texts(texts, progress):
        return normalize(torch.stack([bag + 0.25 * ("heavy" in text) * detail for text in texts]), dim=1)

    monkeypatch.setattr(head_module, "get_backbone_for_head", lambda config: SimpleNamespace(encode_texts=encode_texts))
    embeddings = (0.2 * bag + detail_weight * detail).expand(8, -1)
    video = VideoFeatures.from_embeddings(embeddings)
    steps = ["punching a heavy bag"]
    procedure = recognizer.predict("", video, steps, no_progress, recognizer.resolve_procedure(steps)).procedure
    assert procedure.verdict == verdict
    assert ("bag' fits the video better" in procedure.steps[0].note) == (verdict == "unsure")


def test_built_in_labels_are_not_encoded_again(recognizer, monkeypatch):
    encoded_texts = []

    def encode_texts(texts, progress):
        encoded_texts.extend(texts)
        return torch.zeros(len(texts), recognizer.head.config.embed_dim)

    monkeypatch.setattr(head_module, "get_backbone_for_head", lambda config: SimpleNamespace(encode_texts=encode_texts))
    recognizer.head.prepare_labels(["walking", "deburring a gear", "Bowling"], no_progress)
    assert encoded_texts and all("deburring a gear" in text for text in encoded_texts)


@pytest.mark.parametrize("name", ["accurate", "fast"])
def test_pretrained_fusion_distinguishes_action_boundaries_from_cuts(name):
    torch.manual_seed(0)
    head = brdemo.Recognizer(name).head
    shots = torch.randn(3, 64).repeat_interleave(10, 0)
    embeddings = normalize(1.2 + shots + 0.3 * torch.randn(30, 64), dim=1)
    embeddings = torch.nn.functional.pad(embeddings, (0, head.config.embed_dim - 64))
    scores = 0.5 * torch.randn(30, 1, 6)
    scores[:20, :, 0] += 6
    scores[20:, :, 1] += 6
    with torch.no_grad():
        boundary_probs = head.predict_boundaries(embeddings.to(head.device), scores[:, 0].to(head.device))
    assert boundary_probs[20] > 0.9
    assert boundary_probs[:20].max() < 0.2
