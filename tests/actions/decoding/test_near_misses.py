"""Tests of locating near misses."""

from types import SimpleNamespace

import torch

from brdemo.actions.decoding.near_misses import find_near_misses
from brdemo.actions.decoding.segmentation import FrameSegment
from brdemo.actions.results import NearMiss


def test_near_miss_lies_between_confident_segments():
    probabilities = torch.tensor([[0.95, 0.05]] * 6 + [[0.5, 0.01]] * 2 + [[0.95, 0.05]] * 6)
    segments = [FrameSegment(0, 0, 6, 0.95, {1: 0.05}), FrameSegment(0, 8, 14, 0.95, {1: 0.05})]
    video = SimpleNamespace(get_start_seconds=lambda frame: frame / 2)
    assert find_near_misses(probabilities, segments, segments, video, 0)[1] == NearMiss(3, 4, 0.05)
