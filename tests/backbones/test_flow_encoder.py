"""Optical flow, from a video file to `FlowFields`."""

import numpy as np
import pytest
import torch

from benchmarks.motion_videos import Camera, render_frames
from brdemo.backbones.flow_encoder import FlowFields, get_flow_encoder
from brdemo.features.local_backend import extract_video_features
from brdemo.features.sampler import SamplingOptions
from brdemo.segments import Segment
from brdemo.video.writer import write_video
from tests.helpers import write_colour_video, write_images

RIGHT, DOWN, LEFT, UP = range(4)


def extract_features(path):
    return extract_video_features(get_flow_encoder(), path, SamplingOptions())


def sum_flow(path):
    """Return the flow of each sample and direction, summed over the frame."""
    return FlowFields.from_embeddings(extract_features(path).raw_embeddings).samples[:, :4].sum((2, 3))


def write_action(path, label, camera):
    write_video(path, render_frames([Segment(label, 0, 2)], camera), camera.rate)
    return path


@pytest.mark.parametrize(
    "camera", [Camera(rate=30), Camera(rate=3), Camera(aspect=2.2), Camera(aspect=0.8), Camera(shake=0.05)]
)
def test_flow_has_the_subjects_direction_and_speed_with_any_camera(tmp_path, camera):
    expected = sum_flow(write_action(tmp_path / "a.mp4", "moving left", Camera(rate=10)))[:3]
    flow = sum_flow(write_action(tmp_path / "b.mp4", "moving left", camera))[:3]
    assert (flow[:, LEFT] > 3 * flow[:, [RIGHT, DOWN, UP]].amax(1)).all()
    # The subject's share of the frame, and so of the flow, depends on the aspect ratio.
    expected_ratio = (4 / 3 / camera.aspect) ** 1.5
    assert (flow[:, LEFT] / expected[:, LEFT]).tolist() == pytest.approx([expected_ratio] * 3, rel=0.4)


def test_subject_on_plain_background_is_not_taken_for_camera_motion(tmp_path):
    images = np.full((15, 96, 128, 3), 40, np.uint8)
    for index, image in enumerate(images):
        image[10 + 2 * index : 40 + 2 * index, 40:80] = 220
    flow = sum_flow(write_images(tmp_path / "a.mp4", images, 10))
    assert flow.argmax(1).tolist() == [DOWN] * 3 and flow[:, DOWN].min() > 5


def test_flat_frames_are_blank_and_a_cut_has_no_flow(tmp_path):
    assert extract_features(write_colour_video(tmp_path / "a.mp4", [("red", 1), (None, 1)])).blank.tolist() == [
        *(False, False, True, True)
    ]
    shots = np.random.default_rng(0).integers(0, 255, (2, 6, 8, 3), np.uint8).repeat(16, 1).repeat(16, 2)
    flow = sum_flow(write_images(tmp_path / "b.mp4", shots.repeat(12, 0), 10))
    assert torch.allclose(flow, torch.zeros(5, 4), atol=0.3)
