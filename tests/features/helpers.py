"""A video of two stations side by side, and a second encoder."""

import copy
from dataclasses import replace

import numpy as np
import torch

from brdemo.backbones.frame_encoder import FrameEncoder
from brdemo.regions import Region
from tests.helpers import RATE, write_images

LEFT, RIGHT = Region("left", 0, 0, 0.5, 1), Region("right", 0.5, 0, 0.5, 1)


def write_station_videos(directory):
    """Write 6 s of both halves, then each half alone. The left has a cut at 3 s, and the right turns black at 2 s."""
    scenes = np.random.default_rng(5).integers(0, 255, (3, 3, 4, 3), np.uint8).repeat(16, 1).repeat(16, 2)
    left = [scenes[0]] * 3 * RATE + [scenes[1]] * 3 * RATE
    right = [scenes[2]] * 2 * RATE + [0 * scenes[2]] * 4 * RATE
    videos = {"both": list(map(np.hstack, zip(left, right, strict=True))), "left": left, "right": right}
    return [write_images(directory / f"{name}.mp4", images) for name, images in videos.items()]


def create_letterbox_encoder(encoder):
    """Return an encoder with the weights of `encoder`, another transform and an empty cache."""
    loader = copy.copy(encoder.loader)
    loader.transform = replace(loader.transform, squash=False, letterbox=not loader.transform.letterbox)
    (other_encoder := FrameEncoder(loader)).cache.clear()
    return other_encoder


def assert_same_features(actual, expected):
    assert (actual.cuts, actual.blank.tolist()) == (expected.cuts, expected.blank.tolist())
    assert torch.allclose(actual.embeddings, expected.embeddings, atol=0.02)
