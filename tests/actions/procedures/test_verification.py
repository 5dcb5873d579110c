"""Tests of step statuses and verdicts. Each label is one letter."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from brdemo.actions.procedures.parser import parse_procedure
from brdemo.actions.procedures.verification import StepUncertainty, verify_steps
from brdemo.actions.results import Action, NearMiss
from brdemo.models.bridge_prompt.config import VerdictConfig
from tests.actions.procedures.helpers import get_status_initials


def make_actions(letters, **confidences):
    """Return a one-second action per letter. `at2=0.6` sets the confidence of the action at index 2."""
    return [
        Action(letter, index, index + 1, confidences.get(f"at{index}", 0.95)) for index, letter in enumerate(letters)
    ]


def verify_procedure(detections, steps, **uncertainty):
    """Verify `steps` without label matching, which has nothing to match in single letters."""
    return verify_steps(parse_procedure(steps), detections, StepUncertainty(**uncertainty), VerdictConfig())


@pytest.mark.parametrize(
    ("detected", "steps", "expected"),
    [
        ("axbc", "ABC", "ddd"),
        ("ac", "abc", "dmd"),
        ("abac", "abc", "rdd"),
        ("bcda", "abcd", "oddd"),
        ("dabc", "abcd", "dddo"),
        ("acbd", "abcd", "dood"),
        ("aecdbf", "abcdef", "doddod"),
        ("ab", "aba", "ddm"),
        ("cbcd", "abcd", "udud"),
        ("abbd", "abcd", "duud"),
        ("acda", "abcd", "rmdd"),
        ("", "a", "m"),
        ("x", "ab", "uu"),
        ("", "ab", "uu"),
    ],
)
def test_step_statuses(detected, steps, expected):
    assert get_status_initials(verify_procedure(make_actions(detected), list(steps))) == expected


@given(
    st.integers(2, 9).flatmap(lambda n: st.tuples(st.just(n), st.sets(st.integers(0, n - 1), min_size=2, max_size=2)))
)
def test_swap_marks_only_its_two_steps(case):
    count, (first, second) = case
    steps = list("bcdfghjkl"[:count])
    detected = steps.copy()
    detected[first], detected[second] = detected[second], detected[first]
    report = verify_procedure(make_actions(detected), steps)
    assert get_status_initials(report) == "".join("o" if n in (first, second) else "d" for n in range(count))
    assert f"'{steps[second]}'" in report.steps[first].note and f"'{steps[first]}'" in report.steps[second].note


@given(st.text("abcx", max_size=8), st.text("abc", min_size=1, max_size=6))
def test_report_contains_every_action_once(detected, steps):
    report = verify_procedure(make_actions(detected), list(steps))
    assert sum(len(step.times) for step in report.steps) + len(report.other_actions) == len(detected)
    assert report.followed == ([letter for letter in detected if letter in steps] == list(steps))


@pytest.mark.parametrize(
    ("detected", "confidences", "expected", "verdict"),
    [
        ("abc", {"at1": 0.6}, "dud", "unsure"),
        ("abc", {"at1": 0.2}, "dud", "unsure"),
        ("abac", {"at2": 0.6}, "udd", "unsure"),
        ("abac", {"at2": 0.3}, "ddd", "followed"),
        ("ab", {"at1": 0.6}, "dum", "not followed"),
    ],
)
def test_low_confidence_step_is_unsure_and_has_a_likeliest_time(detected, confidences, expected, verdict):
    report = verify_procedure(make_actions(detected, **confidences), list("abc"))
    assert (get_status_initials(report), report.verdict, report.followed) == (expected, verdict, verdict == "followed")
    assert all(step.likeliest for step in report.steps if step.status == "unsure")


@pytest.mark.parametrize("confidence", [0.3, 0.6])
@pytest.mark.parametrize("low_confidence_index", [1, 2])
def test_swap_with_one_low_confidence_step_reports_order_on_both(confidence, low_confidence_index):
    report = verify_procedure(make_actions("acbd", **{f"at{low_confidence_index}": confidence}), list("abcd"))
    assert (get_status_initials(report), report.verdict) == ("duud", "unsure")
    assert "changed places with 'c'" in report.steps[1].note and "changed places with 'b'" in report.steps[2].note


def test_likeliest_time_is_dropped_inside_a_confident_step():
    step = verify_procedure(make_actions("ac"), list("abc"), near_misses={"b": NearMiss(0.5, 1.5, 0.01)}).steps[1]
    assert (step.status, step.likeliest) == ("missed", None)


@pytest.mark.parametrize(("probability", "status"), [(0.1, "missed"), (0.45, "unsure")])
def test_near_miss_probability_decides_between_missed_and_unsure(probability, status):
    step = verify_procedure(make_actions("a"), ["a", "b"], near_misses={"b": NearMiss(3, 5, probability)}).steps[1]
    assert (step.status, step.times, step.likeliest) == (status, [], (3, 5))


@pytest.mark.parametrize(
    ("detected", "steps", "verdict"),
    [
        ("ac", "a\nb (optional)\nc", "followed"),
        ("acb", "a\nb (optional)\nc", "not followed"),
        ("ba", "In any order:\na\nb", "followed"),
        ("b", "In any order:\na\nb", "not followed"),
        ("ab", "a (at least 1 s)\nb", "followed"),
        ("ab", "a (at least 2 s)\nb", "not followed"),
        ("ab", "a, b", "followed"),
    ],
)
def test_optional_steps_min_durations_and_any_order(detected, steps, verdict):
    assert verify_procedure(make_actions(detected), steps).verdict == verdict


def test_low_status_probability_makes_a_step_unsure():
    report = verify_procedure(make_actions("ab"), ["a", "b"], status_probs={1: 0.55})
    assert (get_status_initials(report), report.steps[1].confidence) == ("du", 0.55)


def test_undetected_step_is_unsure_if_frames_are_unusable():
    assert get_status_initials(verify_procedure(make_actions("a"), ["a", "b"], has_unusable_frames=True)) == "du"


@pytest.mark.parametrize(("detected", "expected"), [("abc", "ddd"), ("ac", "dud"), ("cac", "duu"), ("bac", "ood")])
def test_deviations_that_one_confusion_explains_are_unsure_in_a_new_domain(detected, expected):
    assert get_status_initials(verify_procedure(make_actions(detected), list("abc"), is_new_domain=True)) == expected
