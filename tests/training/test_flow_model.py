"""The supervised head on optical flow alone, which `train actions --model fast` trains."""

from dataclasses import replace

import numpy as np
import pytest

import brdemo
from benchmarks.boundaries import measure_boundaries
from benchmarks.motion_videos import Camera, write_motion_dataset
from brdemo.backbones import weights
from brdemo.checkpoints.serialization import OPTICAL_FLOW
from tests.helpers import write_images

pytestmark = pytest.mark.model


@pytest.fixture(scope="module")
def trained_model(tmp_path_factory):
    directory = tmp_path_factory.mktemp("flow")
    dataset = write_motion_dataset(directory, range(4), action_count=12)
    dataset = replace(dataset, groups=dict(zip(dataset.videos, "aabb", strict=True)))
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(weights, "download_snapshot", lambda *_: pytest.fail("The flow model downloads nothing."))
        return brdemo.train_actions(dataset, directory / "model", "fast")


def test_cross_validation_keeps_groups_and_reports_count_error(trained_model):
    cross_validation = trained_model.cross_validation
    assert "without its group, of which there are 2" in cross_validation.describe_sample_size()
    assert f"off by {cross_validation.scores['count_error']:.1f}" in cross_validation.format_summary()
    assert brdemo.Recognizer(trained_model.folder).head.config.backbone == OPTICAL_FLOW


@pytest.mark.parametrize("camera", [Camera(), Camera(rate=8, aspect=16 / 9, shake=0.05)])
def test_boundaries_are_precise_and_brief_actions_are_found(trained_model, tmp_path, camera):
    scores = measure_boundaries(
        brdemo.Recognizer(trained_model.folder), write_motion_dataset(tmp_path, [10], 16, camera)
    )
    assert scores["starts_within_tolerance"] >= 0.8 and scores["brief_actions_found"] >= 0.66


def test_unfamiliar_scene_gets_warning_and_low_confidence(trained_model, tmp_path):
    images = np.random.default_rng(1).integers(0, 255, (30, 12, 16, 3), np.uint8).repeat(8, 1).repeat(8, 2)
    result = brdemo.Recognizer(trained_model.folder).recognize(write_images(tmp_path / "a.mp4", images))
    assert "unlike anything" in result.warnings[0] and all(action.confidence <= 0.4 for action in result.actions)


def test_explanation_has_the_fusion_windows(trained_model, tmp_path):
    (path,) = write_motion_dataset(tmp_path, [11], 5).videos
    result = brdemo.Recognizer(trained_model.folder).recognize(path, explain=True)
    slot_labels = {slot["label"] for window in result.to_dict()["explanation"]["windows"] for slot in window["slots"]}
    assert len(slot_labels & {action.label for action in result.actions}) >= 2
