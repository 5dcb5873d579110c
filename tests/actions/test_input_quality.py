"""Tests of the handling of dark video."""

from dataclasses import replace

import pytest
import torch

import brdemo
from brdemo.actions.input_quality import estimate_min_brightness
from brdemo.utils.progress import no_progress
from tests.helpers import write_colour_video


@pytest.fixture(scope="module")
def recognizer(tmp_path_factory, colour_actions, tiny_actions):
    model_directory = tmp_path_factory.mktemp("supervised")
    brdemo.train_actions(colour_actions, model_directory, tiny_actions, steps=20)
    return brdemo.Recognizer(model_directory)


@pytest.fixture(scope="module")
def video(tmp_path_factory, recognizer):
    path = write_colour_video(tmp_path_factory.mktemp("video") / "a.mp4", [("red", 4), ("blue", 4)])
    return next(recognizer.extract_features([path], list(recognizer.labels)))


def test_dark_frames_cause_one_warning_and_cap_confidence(recognizer, video):
    labels, procedure = list(recognizer.labels), recognizer.resolve_procedure("red\ngreen\nblue")
    bright_result = recognizer.predict("a", video, labels, no_progress, procedure)
    assert not bright_result.warnings and [step.status for step in bright_result.procedure.steps] == [
        "done",
        "missed",
        "done",
    ]
    half_dark = replace(video, brightness=video.brightness.masked_fill(torch.arange(16) >= 8, 10))
    result = recognizer.predict("a", half_dark, labels, no_progress, procedure)
    assert result.warnings == [
        "About 50% of this video is too dark to analyse, so the actions found there are unreliable."
    ]
    assert [action.confidence for action in result.actions] == [bright_result.actions[0].confidence, 0.4]
    assert [step.status for step in result.procedure.steps] == ["done", "unsure", "unsure"]


def test_dark_training_videos_lower_min_brightness(video):
    assert estimate_min_brightness([replace(video, brightness=torch.full((16,), 20.0))]) < 20
