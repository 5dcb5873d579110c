"""Drawn videos of a subject whose actions differ only in motion, with exact boundaries and no cuts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from brdemo.segments import LabelledVideos, Segment
from brdemo.video.frames import ImageArray
from brdemo.video.writer import write_video

# Each action's speed to the right and down, in frame heights a second, and its rotation in degrees a second. The
# subject leaves on one side of its area and comes back on the other.
VELOCITIES = {"moving right": (0.2, 0, 0), "moving left": (-0.2, 0, 0), "turning": (0, 0, 90), "jumping": (0, -0.3, 0)}
BRIEF_LABEL, BRIEF_SECONDS = "jumping", 0.5
MIN_SECONDS, MAX_SECONDS = 1.5, 4
SCENE_SIDE, SUBJECT_SIDE = 512, 64
FRAME_HEIGHT = 192


@dataclass(frozen=True)
class Camera:
    """How a script is filmed. `shake` is the amplitude of the camera's motion, in frame heights."""

    rate: int = 20
    aspect: float = 4 / 3
    shake: float = 0


def draw_script(seed: int, action_count: int) -> list[Segment]:
    """Return consecutive actions at random times, of which no two neighbours have the same label."""
    rng, start = np.random.default_rng(seed), 0.0
    segments: list[Segment] = []
    for _ in range(action_count):
        label = str(rng.choice([label for label in VELOCITIES if not segments or label != segments[-1].label]))
        end = round(start + (BRIEF_SECONDS if label == BRIEF_LABEL else rng.uniform(MIN_SECONDS, MAX_SECONDS)), 2)
        segments.append(Segment(label, start, end))
        start = end
    return segments


def write_motion_dataset(
    directory: Path, seeds: Sequence[int], action_count: int, camera: Camera = Camera()
) -> LabelledVideos:
    """Write one video for each of `seeds`, and return them with their segments."""
    directory.mkdir(parents=True, exist_ok=True)
    videos = {directory / f"{seed}.mp4": draw_script(seed, action_count) for seed in seeds}
    for path, segments in videos.items():
        write_video(path, render_frames(segments, camera), camera.rate)
    return LabelledVideos(list(VELOCITIES), videos)


def render_frames(segments: Sequence[Segment], camera: Camera) -> Iterator[tuple[float, ImageArray]]:
    """Yield the time and image of each frame of the script `segments`."""
    rng = np.random.default_rng(0)
    scene, subject = (
        cv2.resize(rng.integers(low, low + 120, (side // 8, side // 8, 3), np.uint8), (side, side))
        for side, low in ((SCENE_SIDE, 20), (SUBJECT_SIDE, 130))
    )
    size = np.array([2 * round(FRAME_HEIGHT * camera.aspect / 2), FRAME_HEIGHT])
    area, subject_center = np.array([1, 0.7]) * FRAME_HEIGHT, np.full(2, SUBJECT_SIDE / 2)
    for index in range(round(segments[-1].end * camera.rate)):
        time = index / camera.rate
        pose = sum(
            np.array(VELOCITIES[segment.label]) * np.clip(time - segment.start, 0, segment.end - segment.start)
            for segment in segments
        )
        assert isinstance(pose, np.ndarray)
        shake = camera.shake * FRAME_HEIGHT * (np.sin(time * np.array([2.3, 1.7])) + np.sin(time * 7.1) / 3)
        scene_matrix = np.c_[np.eye(2), (size - SCENE_SIDE) / 2 + shake]
        image = cv2.warpAffine(scene, scene_matrix, size.tolist())
        matrix = cv2.getRotationMatrix2D(subject_center.tolist(), pose[2], 1)
        matrix[:, 2] += (pose[:2] * FRAME_HEIGHT + area / 2) % area + (size - area) / 2 - subject_center + shake
        yield time, cv2.warpAffine(subject, matrix, size.tolist(), image, borderMode=cv2.BORDER_TRANSPARENT)  # type: ignore[misc]
