"""Two-minute videos of a static room, into which eight one-second actions are inserted."""

import random
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from benchmarks.synthetic_videos import Shot, load_shots
from brdemo import settings
from brdemo.segments import Segment
from brdemo.utils.filesystem import atomic_write
from brdemo.video.frames import ImageArray
from brdemo.video.seeking import decode_frames_from
from brdemo.video.writer import write_video

# The frame rate is that of `chains`.
SIZE, RATE, SECONDS, ACTIONS = (320, 240), 15, 120, 8
EMPTY_ROOMS = ("val0.mp4", "val1.mp4", "val3.mp4")


def generate_brief_action_videos(data: Path) -> Iterator[tuple[Path, list[Segment]]]:
    """Yield a video and its target segments for each room. The videos are cached."""
    rng, shots = random.Random(0), load_shots(data / "chains")
    for room in EMPTY_ROOMS:
        rng.shuffle(shots)
        selected_shots = list({shot.label: (path, shot) for path, shot in shots}.values())[:ACTIONS]
        spacing = SECONDS * RATE // (ACTIONS + 1)
        start_frames = [spacing * index + rng.randrange(2 * RATE) for index in range(1, ACTIONS + 1)]
        output_path = settings.get_cache_directory("benchmark-videos") / f"brief-actions-{room}"
        if not output_path.exists():
            _write_video(output_path, next(_decode_images(data / "room-val" / room, 0)), selected_shots, start_frames)
        yield (
            output_path,
            [Segment(s.label, n / RATE, n / RATE + 1) for (_, s), n in zip(selected_shots, start_frames, strict=True)],
        )


def _decode_images(path: Path, start: float) -> Iterator[ImageArray]:
    return (frame.to_image(*SIZE) for time, frame in decode_frames_from(path, start) if time >= start)


def _write_video(output_path: Path, room: ImageArray, shots: Sequence[Shot], start_frames: Sequence[int]) -> None:
    images = [room] * (SECONDS * RATE)
    for (path, shot), start_frame in zip(shots, start_frames, strict=True):
        images[start_frame : start_frame + RATE] = islice(_decode_images(path, shot.start + 0.2), RATE)
    with atomic_write(output_path) as temp_path:
        write_video(temp_path, ((index / RATE, image) for index, image in enumerate(images)), RATE)
