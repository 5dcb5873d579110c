"""Tests of the summary CSV of a batch."""

import brdemo
from brdemo.actions.procedures.verification import check_procedure
from brdemo.actions.results import Action, Recognition
from tests.actions.helpers import parse_csv


def test_summary_csv_has_a_row_per_video_and_label():
    actions = [Action("pour", 0, 2, 1), Action("=stir", 2, 3.5, 1), Action("pour", 4, 5, 1)]
    results = [Recognition("a.mp4", 5, actions), Recognition("b.mp4", 5, [])]
    assert parse_csv(brdemo.summary_csv(results)) == [
        ["video", "label", "count", "seconds", "error"],
        ["a.mp4", "pour", "2", "3.0", ""],
        ["a.mp4", "'=stir", "1", "1.5", ""],
        ["b.mp4", "pour", "0", "0.0", ""],
        ["b.mp4", "'=stir", "0", "0.0", ""],
    ]
    assert parse_csv(brdemo.summary_csv(results[1:]))[1:] == [["b.mp4", "", "0", "0.0", ""]]


def test_summary_csv_has_step_statuses_and_verdict():
    actions = [Action("pour", 0, 2, 1), Action("talk", 2, 3, 1)]
    result = Recognition("a.mp4", 3, actions, procedure=check_procedure(actions, ["Pour", "stir"]))
    assert parse_csv(brdemo.summary_csv([result])) == [
        ["video", "label", "count", "seconds", "status", "verdict", "error"],
        ["a.mp4", "Pour", "1", "2.0", "done", "not followed", ""],
        ["a.mp4", "stir", "0", "0.0", "missed", "not followed", ""],
        ["a.mp4", "talk", "1", "1.0", "", "not followed", ""],
    ]


def test_summary_csv_marks_a_missed_optional_step():
    actions = [Action("pour", 0, 2, 1)]
    result = Recognition("a.mp4", 3, actions, procedure=check_procedure(actions, ["pour", "stir (optional)"]))
    assert parse_csv(brdemo.summary_csv([result]))[2][1:6] == ["stir", "0", "0.0", "missed (optional)", "followed"]


def test_summary_csv_has_an_error_row_for_a_failed_video(tmp_path, colour_actions, tiny_actions):
    (tmp_path / "=broken.mp4").write_text("no video")
    paths = [tmp_path / "=broken.mp4", colour_actions / "v0.mp4"]
    outcomes = dict(brdemo.recognize_all(brdemo.Recognizer(tiny_actions), paths))
    for argument in (outcomes, outcomes.items(), outcomes.values()):
        _, failure, success, *_ = parse_csv(brdemo.summary_csv(argument))
        assert failure == ["'=broken.mp4", "", "", "", f"'{outcomes['=broken.mp4']}"]
        assert (success[0], success[-1]) == ("v0.mp4", "")
