"""Tests of procedure-constrained inference with a supervised head."""

import torch

import brdemo
from tests.actions.procedures.helpers import get_status_initials
from tests.helpers import write_colour_video


def test_supervised_model_reports_unknown_steps_and_new_domains(tmp_path, colour_actions, tiny_actions):
    brdemo.train_actions(colour_actions, tmp_path / "model", tiny_actions, steps=20)
    recognizer = brdemo.Recognizer(tmp_path / "model")
    video = write_colour_video(tmp_path / "a.mp4", [("red", 3), ("blue", 3)])
    report = recognizer.recognize(video, procedure="1. Red\n2. purple\n3. Blue").procedure
    assert (get_status_initials(report), report.verdict) == ("dud", "unsure")
    assert "not trained on" in report.steps[1].note
    missed = recognizer.recognize(video, procedure="red\ngreen\nblue").procedure.steps[1]
    assert (missed.status, missed.likeliest) == ("missed", None)
    assert [action.label for action in recognizer.recognize(video, "red, Blue").actions] == ["red", "Blue"]

    # Scene prototypes at a cosine of 0.7 to the training scenes: a new domain, but not out of distribution.
    prototypes = recognizer.head.prototypes
    recognizer.head.prototypes = 0.7 * prototypes + (1 - 0.7**2) ** 0.5 * torch.linalg.svd(prototypes).Vh[-1]
    new_domain_report = recognizer.recognize(video, procedure="red\ngreen\nblue").procedure
    assert get_status_initials(new_domain_report) == "dud" and "scene differs" in new_domain_report.steps[1].note
