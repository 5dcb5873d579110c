"""Scoring through the `Retriever`."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import normalize

from brdemo.models.rivrl.config import MomentClassifierConfig
from brdemo.models.rivrl.moment_classifier import MomentClassifier
from brdemo.retrieval.retriever import Retriever
from tests.gallery.helpers import create_span


@pytest.fixture(scope="module")
def retriever(tiny_retrieval):
    return Retriever(tiny_retrieval)


def compute_scores(retriever, texts, spans):
    encoded = retriever.encode_spans([create_span(embeddings) for embeddings in spans])
    return retriever.head.compute_scores(retriever.encode_texts(texts), encoded)


@given(st.integers(0, 10_000), st.integers(1, 80))
def test_score_is_independent_of_batch(retriever, seed, length):
    torch.manual_seed(seed)
    span, other = (normalize(torch.randn(n, 32), dim=1) for n in (length, 90))
    batch_scores = compute_scores(retriever, ["red", "a much longer query about 未知 words"], [span, other])
    assert batch_scores[0, 0] == pytest.approx(float(compute_scores(retriever, ["red"], [span])), abs=1e-4)


@pytest.mark.parametrize(
    "submodule",
    ["previewing", "intensive", "text_encoder", "previewing_space.video.concept", "intensive_space.text.concept"],
)
@pytest.mark.model
def test_every_submodule_of_pretrained_head_affects_score(submodule):
    torch.manual_seed(0)
    retriever = Retriever("fast")
    span = normalize(retriever.head.frame_mean + 0.03 * torch.randn(6, 512), dim=1)
    before = compute_scores(retriever, ["a man plays a guitar", "a dog runs"], [span])
    for parameter in retriever.head.get_submodule(submodule).parameters():
        parameter.data.zero_()
    assert (compute_scores(retriever, ["a man plays a guitar", "a dog runs"], [span]) - before).abs().max() > 1e-4


@pytest.mark.parametrize(
    ("stored_fields", "expected"), [({}, [True, True, False]), ({"wording_version": 2}, [False, True, False])]
)
def test_head_without_wording_version_matches_its_legacy_captions(stored_fields, expected, tiny_retrieval, monkeypatch):
    retriever, stored_captions = Retriever(tiny_retrieval), ["waing walking", "walking", "sitting"]
    embed_dim = retriever.head.config.embed_dim

    def encode_texts(texts):
        return 100 * torch.eye(embed_dim)[[stored_captions.index(text) for text in texts]]

    monkeypatch.setattr(retriever.backbone, "encode_texts", encode_texts)
    classifier = MomentClassifier(
        MomentClassifierConfig(num_captions=3, num_concepts=1, num_prototypes=1, **stored_fields), embed_dim
    )
    classifier.caption_embeddings = normalize(encode_texts(stored_captions), dim=1)
    retriever.head.moment_classifier = classifier.to(retriever.device)
    assert retriever.match_trained_captions("a person was walking").tolist() == expected
