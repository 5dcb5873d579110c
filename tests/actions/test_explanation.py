"""Explanations come from the heads' own outputs. The features are built from the bundled head's label prompts."""

import json
from itertools import pairwise

import pytest
import torch
from torch.nn.functional import normalize

import brdemo
from brdemo.actions.explanation.inference import explain_recognition
from brdemo.actions.explanation.notes import NO_FUSION_NOTE, compare_timelines
from brdemo.actions.explanation.windows import compute_median_slots
from brdemo.actions.inference import SectionPredictions, decode_actions, predict_actions
from brdemo.actions.results import Action
from brdemo.checkpoints.serialization import BackboneId
from brdemo.features.video_features import VideoFeatures
from brdemo.models.bridge_prompt.alignment import align_frames_to_slots
from brdemo.models.bridge_prompt.fusion import FusionConfig
from brdemo.models.bridge_prompt.original import BridgePrompt, BridgePromptConfig

LABELS = ["swimming", "riding a bike", "playing basketball"]


@pytest.fixture(scope="module")
def head():
    return brdemo.Recognizer("fast").head


def create_features(head, script):
    torch.manual_seed(0)
    columns = [head.config.labels.index(label) for label, frame_count in script for _ in range(frame_count)]
    prompts = normalize(head.label_prompts.mean(0)[columns], dim=1)
    return VideoFeatures.from_embeddings(prompts + 0.01 * torch.randn_like(prompts))


def explain(head, video, labels=LABELS):
    result = predict_actions(head, "a.mp4", video, labels)
    return result, explain_recognition(head, video, labels, result)


def test_windows_hold_the_actions_in_order(head):
    video = create_features(head, [(LABELS[0], 8), (LABELS[1], 12), (LABELS[2], 12)])
    result, explanation = explain(head, video)
    assert [(window.start, window.end) for window in explanation.windows] == [(t, t + 8) for t in range(0, 9, 2)]
    window = json.loads(json.dumps(explanation.to_dict()))["windows"][0]
    slots = [(slot["ordinal"], slot["label"], slot["start"], slot["end"]) for slot in window["slots"]]
    assert slots == [(1, "swimming", 0, 4), (2, "riding a bike", 4, 8)]
    assert window["sentence"] == "first, swimming. second, riding a bike."
    assert window["count_probabilities"][1] > 0.5 and sum(window["count_probabilities"]) == pytest.approx(1, abs=1e-3)
    assert (result.count, explanation.count_distribution.low, explanation.count_distribution.high) == (3, 3, 3)
    assert "did not decide the labels" in explanation.notes["slots"]
    baseline = decode_actions("a.mp4", SectionPredictions(head, video, LABELS, with_fusion=False))
    assert explanation.actions_without_fusion == baseline.actions


def test_count_probabilities_are_the_outputs_of_the_fusion_during_prediction(head):
    video, count_logits = create_features(head, [(LABELS[0], 9), (LABELS[1], 12)]), []
    with head.fusion.register_forward_hook(lambda _, __, output: count_logits.append(output.count_logits)):
        result = predict_actions(head, "a.mp4", video, LABELS)
    windows = explain_recognition(head, video, LABELS, result).windows
    (logits,) = count_logits
    probabilities = torch.tensor([window.count_probabilities for window in windows])
    assert torch.allclose(probabilities, logits.softmax(1), atol=1e-4)


def test_sections_give_the_same_windows_and_count(head, monkeypatch):
    video = create_features(head, [(label, 14) for label in LABELS * 2])
    _, expected = explain(head, video)
    monkeypatch.setattr("brdemo.actions.decoding.sections.SECTION_FRAMES", 32)
    monkeypatch.setattr("brdemo.actions.decoding.sections.CONTEXT_FRAMES", 16)
    _, explanation = explain(head, video)
    assert [(w.start, w.sentence) for w in explanation.windows] == [(w.start, w.sentence) for w in expected.windows]
    assert (explanation.count_distribution.low, explanation.count_distribution.high) == (6, 6)


def test_one_frame_is_one_window(head):
    _, explanation = explain(head, create_features(head, [(LABELS[0], 1)]))
    assert [[(slot.start, slot.end) for slot in window.slots] for window in explanation.windows] == [[(0, 0.5)]]


def test_head_without_a_fusion_says_so(head, monkeypatch):
    monkeypatch.setattr(type(head), "explain_windows", lambda *_: None)
    _, explanation = explain(head, create_features(head, [(LABELS[0], 8)]))
    assert (explanation.windows, explanation.notes["fusion"]) == ([], NO_FUSION_NOTE)


def test_original_head_explains_the_logits_that_it_predicts():
    torch.manual_seed(0)
    config = BridgePromptConfig(
        backbone=BackboneId("a/b", "0"), embed_dim=64, fusion=FusionConfig(), templates=("{}",), labels=("a", "b")
    )
    head, video = BridgePrompt(config).eval(), VideoFeatures.from_embeddings(torch.randn(16, 64))
    for buffer in head.buffers():
        buffer.copy_(normalize(torch.randn_like(buffer), dim=-1))
    with torch.no_grad():
        outputs, logits = head.explain_windows(video, config.labels), head.predict(video, config.labels).logits
    assert torch.allclose(outputs.slot_assignments[0].T @ outputs.label_probs[0].log(), logits[:, 0], atol=1e-3)
    (window,) = explain(head, video, config.labels)[1].windows
    assert len(window.slots) == 1 + outputs.count_probs.argmax()


def test_median_slots_are_a_valid_alignment():
    torch.manual_seed(0)
    logits, valid = 2 * torch.randn(2, 200, 6, 16), torch.ones(200, 16, dtype=torch.bool)
    assignments = align_frames_to_slots(*logits, torch.randn(200, 6), valid).slot_assignments
    for slots in compute_median_slots(assignments).tolist():
        assert slots[0] == 0 and {after - before for before, after in pairwise(slots)} <= {0, 1}


@pytest.mark.parametrize(
    ("baseline", "expected"),
    [
        ([], "changed the count from 0 to 1"),
        ([Action("b", 0, 4, 0.9)], "changed the labels"),
        ([Action("a", 0, 5.5, 0.9)], "by up to 1.5 s"),
        ([Action("a", 0, 4, 0.5)], "did not decide"),
    ],
)
def test_note_says_what_the_fusion_changed(baseline, expected):
    assert expected in compare_timelines([Action("a", 0, 4, 0.9)], baseline)
