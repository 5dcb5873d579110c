"""Moment retrieval in long videos and for brief events, and false matches for absent subjects.

python -m benchmarks.moments DATA [MODEL]
"""

import math
import sys
import tempfile
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import av
import numpy as np

import brdemo
from benchmarks.synthetic_videos import load_shots, take_shots, write_benchmark_video
from brdemo import settings
from brdemo.datasets.captions import load_caption_dataset
from brdemo.evaluation.moment_metrics import compute_moment_metrics
from brdemo.segments import Segment
from brdemo.video.writer import write_video

SIZE = (320, 240)
SHOTS = 87
EVENTS, ROOM_SECONDS, RATE = 8, 120, 15
# Model-written, and checked against the captions of msrvtt-val and its nearest clips. Not used for tuning.
ABSENT_SUBJECTS = (Path(__file__).parent / "absent.txt").read_text(encoding="utf-8").splitlines()


def make_long_video(data: Path, shots: slice) -> tuple[Path, list[Segment]]:
    selected_shots, targets = take_shots(load_shots(data / "chains")[shots], math.inf)
    return write_benchmark_video(f"shots-{shots.start}-{shots.stop}", selected_shots, 2, SIZE), targets


def make_static_room_video(data: Path, width_fraction: float, first_event: int = 0) -> tuple[Path, list[Segment]]:
    """Return a noisy static video with eight one-second actions that cover `width_fraction` of its width."""
    shots_by_label = list({shot.label: (path, shot) for path, shot in load_shots(data / "chains")}.values())
    rng, (width, height) = np.random.default_rng(0), (round(width_fraction * side) for side in SIZE)
    (room,) = _decode_images(data / "room-val" / "val1.mp4", 0, 1, SIZE)
    event_images: dict[int, np.ndarray] = {}
    targets = []
    for index, (path, shot) in enumerate(shots_by_label[first_event : first_event + EVENTS]):
        start = round(RATE * ROOM_SECONDS * (index + rng.uniform(0.2, 0.8)) / EVENTS)
        event_images |= dict(enumerate(_decode_images(path, shot.start + 1, RATE, (width, height)), start))
        targets.append(Segment(shot.label, start / RATE, start / RATE + 1))

    def render_frame(index: int) -> np.ndarray:
        pixels = (room + rng.integers(-2, 3, room.shape[:2])[..., None]).clip(0, 255).astype(np.uint8)
        if index in event_images:
            pixels[-height:, -width:] = event_images[index]
        return pixels

    if not (
        output_path := settings.get_cache_directory("benchmark-videos") / f"room-{width_fraction}-{first_event}.mp4"
    ).exists():
        write_video(output_path, ((index / RATE, render_frame(index)) for index in range(RATE * ROOM_SECONDS)), RATE)
    return output_path, targets


def _decode_images(path: Path, start: float, count: int, size: tuple[int, int]) -> list[np.ndarray]:
    with av.open(str(path)) as container:
        frames = (frame for frame in container.decode(video=0) if (frame.time or 0) >= start)
        return [frame.reformat(*size, "rgb24").to_ndarray() for frame in islice(frames, count)]


def score_labels(gallery: brdemo.Gallery, video: Path, targets: Sequence[Segment]) -> dict[str, float]:
    """Return moment precision, recall and F1, with each label as a query."""
    gallery.index(video, speech=False)
    cases = []
    for label in {segment.label for segment in targets}:
        predicted = [(moment.start, moment.end) for moment in gallery.search(label, within=video, names=False).picks()]
        cases.append((predicted, [(segment.start, segment.end) for segment in targets if segment.label == label]))
    return compute_moment_metrics(cases)


def count_false_matches(gallery: brdemo.Gallery, data: Path) -> dict[str, int]:
    """Count the absent subjects that get a hit, and those that get times as the second of two steps."""
    clips = load_caption_dataset(data / "msrvtt-val", "test")
    gallery.index(data / "msrvtt-val", speech=False)
    hits = step_matches = 0
    for subject, clip in zip(ABSENT_SUBJECTS, clips, strict=False):
        hits += bool(gallery.search(subject).results)
        ordered = gallery.search(f"{clip.captions[0]}, then {subject}").results
        step_matches += any(hit.parts[-1].start is not None for hit in ordered)
    return {"subjects": len(ABSENT_SUBJECTS), "with a hit": hits, "with times as a second step": step_matches}


def main(data: Path, model: str) -> None:
    with tempfile.TemporaryDirectory() as temp_directory:
        gallery = brdemo.Gallery(Path(temp_directory) / "long", model)
        print(f"the first {SHOTS} actions, joined", score_labels(gallery, *make_long_video(data, slice(0, SHOTS))))
        print("the other actions, joined", score_labels(gallery, *make_long_video(data, slice(SHOTS, None))))
        for width_fraction in (1, 0.5):
            print(
                f"events over {width_fraction:.0%} of a static room's width",
                score_labels(gallery, *make_static_room_video(data, width_fraction)),
            )
        print("absent subjects", count_false_matches(brdemo.Gallery(Path(temp_directory) / "clips", model), data))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2] if sys.argv[2:] else settings.DEFAULT_MODEL)
