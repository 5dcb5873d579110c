"""Tests of matching steps to labels."""

import pytest

import brdemo
from brdemo.actions.procedures import label_matching
from brdemo.actions.procedures.label_matching import match_steps_to_labels
from brdemo.actions.procedures.parser import ParsedProcedure, ParsedStep, parse_procedure
from brdemo.actions.results import Action
from brdemo.errors import ModelError


def match_step(text, labels):
    (label,) = label_matching.match_steps_to_labels(ParsedProcedure([ParsedStep(text)]), labels).labels
    return label if label in labels else None


HAND_WASH_LABELS = ["rubbing palm to palm", "rubbing the back of a hand", "rubbing a thumb", "rubbing a wrist"]


WHEEL_CHANGE_LABELS = ["loosening the nuts", "jacking up the car", "removing the wheel"]


CONFUSABLE_VERBS = [
    ("fill", "filling", "file", "filing"),
    ("tap", "tapping", "tape", "taping"),
    ("scrap", "scrapping", "scrape", "scraping"),
    ("strip", "stripping", "stripe", "striping"),
    ("plan", "planning", "plane", "planing"),
    ("sing", "singing", "singe", "singeing"),
]


@pytest.mark.model
@pytest.mark.parametrize(
    ("step", "labels", "expected_label"),
    [
        ("Wash both wrists", HAND_WASH_LABELS, "rubbing a wrist"),
        ("Do not rub your wrists", HAND_WASH_LABELS, None),
        ("Take off the gloves", ["putting on gloves", "putting on a mask", "putting on a gown"], None),
        ("Undo the nuts", WHEEL_CHANGE_LABELS, "loosening the nuts"),
        ("Tighten the nuts", WHEEL_CHANGE_LABELS, None),
        ("Sit up", ["sitting down", "walking"], None),
    ],
)
def test_paraphrase_matches_its_label_and_not_the_opposite(step, labels, expected_label):
    (matched_step,) = match_steps_to_labels(parse_procedure([step]), labels).steps
    assert matched_step == (ParsedStep(expected_label, original_text=step) if expected_label else ParsedStep(step))


@pytest.mark.model
def test_report_quotes_a_paraphrased_step():
    actions = [Action("removing the wheel", 0, 2, 0.9)]
    (step,) = brdemo.check_procedure(actions, "1. Take the wheel off").steps
    assert (step.label, step.status, step.note) == ("removing the wheel", "done", "You wrote 'Take the wheel off'.")


def test_matching_falls_back_to_words_without_the_language_model(monkeypatch):
    def raise_model_error(*_):
        raise ModelError("There is no network.")

    monkeypatch.setattr(label_matching, "score_entailment", raise_model_error)
    procedure = match_steps_to_labels(parse_procedure(["Loosen the nuts", "Raise the car"]), WHEEL_CHANGE_LABELS)
    assert procedure.labels == ["loosening the nuts", "Raise the car"]
    assert "There is no network." in procedure.warnings[0]


@pytest.mark.parametrize(("verb", "participle", "other_verb", "other_participle"), CONFUSABLE_VERBS)
def test_confusable_verbs_match_only_their_own_label(verb, participle, other_verb, other_participle, monkeypatch):
    monkeypatch.setattr(label_matching, "score_entailment", lambda _, labels: dict.fromkeys(labels, 2.0))
    monkeypatch.setattr(label_matching, "is_opposite", lambda *_: False)
    label, other_label = f"{participle} a box", f"{other_participle} a box"
    assert match_step(f"{verb} the box", [label, other_label]) == label
    assert match_step(f"{other_verb} the box", [label, other_label]) == other_label
    assert match_step(participle, [other_participle]) is None
    assert match_step(f"{verb} the box", [other_label]) is None
    assert match_step(f"{other_verb} the box", [label]) is None
    assert match_step(f"{other_verb} the box", [label, f"{participle} a lid", f"{participle} a jar"]) != label


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("Lie down", "lying down"),
        ("Dress the wound", "dressing a wound"),
        ("Route the cables", "routing a cable"),
        ("Putt the ball", "putting the ball"),
        ("Sharpen the knives", "sharpening a knife"),
        ("Deburr the M8 holes", "deburring an M8 hole"),
        ("Hände waschen!", "hände waschen"),
    ],
)
def test_inflections_match_without_the_language_model(text, label, monkeypatch):
    monkeypatch.setattr(label_matching, "MAX_STEPS", 0)
    assert match_step(text, [label, "walking"]) == label


@pytest.mark.parametrize(("text", "label"), [("Saw it", "seeing it"), ("Turn left", "turning leaves")])
def test_base_form_is_not_read_as_a_past_tense(text, label, monkeypatch):
    monkeypatch.setattr(label_matching, "MAX_STEPS", 0)
    assert match_step(text, [label]) is None


@pytest.mark.model
@pytest.mark.parametrize(("text", "participle"), [("Tighten the nut", "loosening"), ("Lower the lid", "raising")])
def test_keywords_do_not_match_the_opposite_verb(text, participle):
    assert match_step(text, [f"{participle} the {noun}" for noun in ("nut", "lid", "screw")]) is None
