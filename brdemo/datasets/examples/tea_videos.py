"""The drawn recordings of making tea, and the annotation project made of them. They are rendered on first use."""

import csv
import random
import threading
from dataclasses import dataclass, replace
from pathlib import Path

from brdemo import settings
from brdemo.datasets.examples.tea_animation import ENTRY_SECONDS, STEP_RENDERERS, SUGAR, render_frames
from brdemo.datasets.examples.tea_props import Palette
from brdemo.segments import Segment
from brdemo.utils.filesystem import atomic_write
from brdemo.video.writer import write_video

PROJECT_NAME = "making tea"
STEPS = tuple(STEP_RENDERERS)
FRAME_RATE = 12
CACHE_NAME = "examples/tea-2"
"""Raise the number after a change to the drawing, so that cached videos are rendered again."""

_render_lock = threading.Lock()


@dataclass(frozen=True)
class TeaRecording:
    """One video. `name` is its path in the cache, and seeds its timing and the cup's position."""

    name: str
    palette: Palette
    steps: tuple[str, ...] = STEPS
    idle_seconds: float = 1.0
    """The unlabelled time at each end. With 0, the video begins and ends with a hand at work."""

    def get_segments(self) -> list[Segment]:
        """Return the times of the steps, which are the video's exact labels."""
        rng, segments, start = random.Random(self.name), [], self.idle_seconds
        for step in self.steps:
            end = start + rng.choice((3.5, 4.0, 4.5, 5.0))
            segments.append(Segment(step, start, end))
            start = end
        return segments

    def get_path(self) -> Path:
        """Return the video's path, rendering it if it is not cached."""
        path = settings.get_cache_directory(CACHE_NAME) / self.name
        if not path.exists():
            with _render_lock:
                if not path.exists():
                    self._write_video(path)
        return path

    def _write_video(self, path: Path) -> None:
        segments = self.get_segments()
        times = [index / FRAME_RATE for index in range(round((segments[-1].end + self.idle_seconds) * FRAME_RATE))]
        if not self.idle_seconds:
            segments[0] = replace(segments[0], start=-ENTRY_SECONDS)
            segments[-1] = replace(segments[-1], end=segments[-1].end + ENTRY_SECONDS)
        images = render_frames(segments, times, self.palette, cup_x=random.Random(self.name).uniform(305, 335))
        with atomic_write(path) as temp_path:
            write_video(temp_path, zip(times, images, strict=True), FRAME_RATE)


COMPLETE_RECORDING = TeaRecording("making-tea.mp4", Palette("#cfe5df", "#d9483b", "#35558a", "#efbd98"), idle_seconds=0)
MISSED_STEP_RECORDING = TeaRecording(
    "tea-without-sugar.mp4",
    Palette("#d6e2ee", "#e0843a", "#4c8060", "#c98f66"),
    tuple(step for step in STEPS if step != SUGAR),
    idle_seconds=0,
)
TRAINING_RECORDINGS = (
    TeaRecording("project/monday.mp4", Palette("#d3e6dc", "#d9483b", "#7a4f8f", "#e8b48c")),
    TeaRecording("project/tuesday.mp4", Palette("#d4e0f0", "#e6a532", "#3f7a62", "#a9714b")),
    TeaRecording("project/wednesday.mp4", Palette("#e9e0d0", "#2f8f8a", "#b5484d", "#f1c6a4")),
    TeaRecording("project/thursday.mp4", Palette("#d5e4e8", "#c9563c", "#3c4f7d", "#c48a60")),
)


def get_project_directory() -> Path:
    """Return a directory with `TRAINING_RECORDINGS`, their `segments.csv` and `labels.txt`."""
    paths = [recording.get_path() for recording in TRAINING_RECORDINGS]
    directory = paths[0].parent
    with atomic_write(directory / "labels.txt") as temp_path:
        temp_path.write_text("".join(f"{step}\n" for step in STEPS), encoding="utf-8")
    with atomic_write(directory / "segments.csv") as temp_path, temp_path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["video", "start", "end", "label"])
        for path, recording in zip(paths, TRAINING_RECORDINGS, strict=True):
            writer.writerows([path.name, s.start, s.end, s.label] for s in recording.get_segments())
    return directory
