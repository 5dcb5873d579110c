"""Tests of parsing a procedure from free text."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import brdemo
from brdemo.actions.procedures import label_matching
from brdemo.actions.procedures.label_matching import match_steps_to_labels
from brdemo.actions.procedures.parser import ParsedStep, parse_procedure


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("1. Rub your thumbs.", ParsedStep("rubbing a thumb")),
        ("Step 2: sit down", ParsedStep("sitting down")),
        ("- 3) Close the box [optional; at least 1,5 min]", ParsedStep("closing a box", True, 90)),
        ("2.5 turns (left)", ParsedStep("2.5 turns (left)", unchecked=("left", "2.5 turns"))),
        ("10 squats", ParsedStep("10 squats", unchecked=("10 squats",))),
        ("1. a numbered label", ParsedStep("1. a numbered label")),
    ],
)
def test_step_is_parsed_and_matched_to_its_label(line, expected, monkeypatch):
    monkeypatch.setattr(label_matching, "MAX_STEPS", 0)
    labels = ["rubbing a thumb", "sitting down", "closing a box", "1. a numbered label"]
    assert match_steps_to_labels(parse_procedure(line, labels), labels).steps == [expected]


@given(st.lists(st.text("1.)-( optinal,", max_size=14), max_size=4))
def test_any_text_is_parsed_or_rejected(lines):
    try:
        procedure = parse_procedure(lines)
    except brdemo.BrdemoError:
        return
    assert procedure is None or all(label and label == label.strip() for label in procedure.labels)


def test_numbering_and_names_are_not_quantities():
    steps = parse_procedure("1 putting on an N95 mask\n2 using a 3D printer").steps
    assert steps == [ParsedStep("putting on an N95 mask"), ParsedStep("using a 3D printer")]


def test_condition_without_a_step_is_rejected():
    with pytest.raises(brdemo.BrdemoError, match="at least 3 s"):
        parse_procedure("(at least 3 s)\nrubbing")
