"""Tests of step conditions, from parsing to the verdict."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import brdemo
from brdemo.actions.procedures.parser import ParsedStep, parse_procedure
from brdemo.actions.procedures.verification import StepUncertainty, verify_steps
from brdemo.actions.results import Action
from brdemo.models.bridge_prompt.config import VerdictConfig


def check_step(text, label="rubbing", seconds=4, learned_labels=()):
    actions = [Action(label, 0, seconds, 0.95)]
    return verify_steps(
        parse_procedure(text, [label]), actions, StepUncertainty(learned_labels=learned_labels), VerdictConfig()
    )


@pytest.mark.parametrize(
    ("condition", "seconds"),
    [
        (" (at least 20 sec.)", 20),
        (" (at least 1 min 30 s)", 90),
        (" (at least 0:20)", 20),
        (" (min. 20 s)", 20),
        (" (minimum: 20s)", 20),
        (" (at least 1 hour)", 3600),
        (" for at least 20 s", 20),
        (" for at least twenty seconds.", 20),
        (" for a minimum of half a minute", 30),
        (" for 20 seconds or more", 20),
        (" (at least 1,000 s)", 1000),
        (" [At Least 1,5 Min]", 90),
        (" (>= 20 s)", 20),
        (" (20 s+)", 20),
        (", at least 20 s", 20),
        (" - no less than 2 minutes", 120),
        ("\n(at least 20 s)", 20),
    ],
)
def test_min_duration_is_checked(condition, seconds):
    assert parse_procedure("rubbing" + condition).steps == [ParsedStep("rubbing", min_seconds=seconds)]
    assert check_step("rubbing" + condition, seconds=seconds - 1).verdict == "not followed"
    assert check_step("rubbing" + condition, seconds=seconds).verdict == "followed"


@pytest.mark.parametrize("template", ["rubbing ({})", "rubbing {}"])
@pytest.mark.parametrize(
    "condition",
    [
        "20 times",
        "twice",
        "x3",
        "3x",
        "five times",
        "at most 2 s",
        "max. 2 s",
        "for 20 s",
        "for a few seconds",
        "within 1 min",
        "20-30 s",
        "at least 2",
        "at least 2 m",
        "at least 2 times",
        "at least 2 s per hand",
        "at least 1.000 s",
        "at least -2 s",
        "at least 1:30 h",
        "until dry",
        "if dirty",
        "40 degrees",
        "mindestens 20 Sekunden",
    ],
)
def test_unchecked_condition_is_unsure_and_quoted(template, condition):
    (step,) = parse_procedure([template.format(condition), "in any order"]).steps
    report = check_step(template.format(condition), label=step.label)
    assert report.verdict == "unsure"
    assert condition.split()[-1].split("-")[-1] in report.steps[0].note.partition("Could not check")[2]


def test_understood_condition_applies_beside_an_unchecked_one():
    (step,) = parse_procedure("rubbing (at least 3 s, 20 times) (optional)").steps
    assert step == ParsedStep("rubbing", True, 3, unchecked=("20 times",))
    assert "Could not check '20 times'." in check_step("rubbing (at least 3 s, 20 times)").steps[0].note


def test_requested_repetition_is_not_a_fault():
    actions = [Action("rubbing", 0, 1, 0.95), Action("rubbing", 2, 3, 0.95)]
    assert (
        verify_steps(parse_procedure("rubbing twice"), actions, StepUncertainty(), VerdictConfig()).verdict == "unsure"
    )


@pytest.mark.parametrize("label", ["lifting 2 boxes", "turning 3 times", "waiting until dry", "turning (left)"])
def test_condition_inside_a_label_counts_only_if_the_model_learned_it(label):
    assert check_step(f"1. {label}", label, learned_labels=[label]).verdict == "followed"
    assert check_step(f"1. {label} (5 times)", label, learned_labels=[label]).verdict == "unsure"
    assert check_step(label, label).verdict == "unsure"


def test_inflected_step_keeps_the_number_of_its_label():
    actions = [Action("lifting 2 boxes", 0, 2, 0.95)]
    assert brdemo.check_procedure(actions, "Lift 2 boxes").verdict == "followed"


@settings(derandomize=True)
@given(st.lists(st.sampled_from([*"()[],:-./x", " ", " ", "at least ", "s", "min", "optional", "7", "0"]), max_size=8))
def test_no_number_is_dropped(tokens):
    suffix = "".join(tokens)
    steps = parse_procedure(["rubbing " + suffix, "drying"]).steps
    if " 7" in suffix:
        assert steps[0].unchecked or steps[0].min_seconds
