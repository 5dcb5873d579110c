"""Short videos with known actions that the pretrained `fast` model recognises, for regions and joined files."""

import functools
from pathlib import Path

import numpy as np

from brdemo.video.preview import extract_thumbnails
from tests import demo_videos
from tests.helpers import write_images

CAR, BIKE, MEADOW = LABELS = ["talking in a car", "riding a bike", "stretching in a meadow"]
LABELS_TEXT = "\n".join(LABELS)
REGIONS = ["left=0,0,0.5,1", "right=0.5,0,0.5,1"]
RATE = 2


@functools.cache
def get_scene_images(label):
    """Return 3 s of images of `label`, at `RATE` frames a second."""
    start = {CAR: 0.3, BIKE: 4.1, MEADOW: 7.3}[label]
    times = start + np.arange(3 * RATE) / RATE
    return extract_thumbnails(Path(demo_videos.get_action_examples()[0][0]), [(time, time) for time in times], 320)


def write_two_stations(path):
    """Write 6 s that show `BIKE` and then `CAR` on the left, and `MEADOW` throughout on the right."""
    halves = zip(get_scene_images(BIKE) + get_scene_images(CAR), get_scene_images(MEADOW) * 2, strict=True)
    return write_images(path, map(np.hstack, halves), RATE)


def write_chapters(directory):
    """Write 9 s of `BIKE`, `CAR` and `MEADOW` as two files of a camera, split in the middle of `CAR`."""
    images = [image for label in (BIKE, CAR, MEADOW) for image in get_scene_images(label)]
    parts = {"GX010007.MP4": images[:9], "GX020007.MP4": images[9:]}
    return [write_images(directory / name, part, RATE) for name, part in parts.items()]
