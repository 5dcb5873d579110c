"""The number of edits that each video's proposal needs in an active learning loop, with the targets as annotator.

python -m benchmarks.corrections DATA [SET...]
"""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import brdemo
from brdemo.actions.results import Action
from brdemo.annotation.active_learning import propose_actions
from brdemo.datasets.action_dataset import load_action_dataset
from brdemo.segments import LabelledVideos, Segment
from brdemo.video.probe import probe_video

DATASETS = ("handwash-train", "room-train")
# Seconds by which a proposed boundary may be off before a person would move it.
TOLERANCES = (1.0, 0.5)
# Shorter gaps between segments are not annotated.
MIN_GAP_SECONDS = 0.25

Boundary = tuple[float, str | None]
"""A time, and the label that starts there. None is no action."""


def get_boundaries(segments: Sequence[Segment | Action], duration: float) -> list[Boundary]:
    """Return the label changes of `segments`. Each is one key press in the editor."""
    boundaries: list[Boundary] = []
    next_starts = [segment.start for segment in segments[1:]] + [duration]
    for segment, next_start in zip(segments, next_starts, strict=False):
        boundaries.append((segment.start, segment.label))
        if next_start - segment.end >= MIN_GAP_SECONDS:
            boundaries.append((segment.end, None))
    return boundaries


def count_edits(proposed: Sequence[Boundary], targets: Sequence[Boundary], tolerance: float) -> int:
    """Return the edit distance: inserting, deleting, moving and relabelling a boundary each cost 1."""
    costs = list(range(len(targets) + 1))
    for count, (time, label) in enumerate(proposed, 1):
        previous_costs, costs = costs, [count]
        for index, (target_time, target_label) in enumerate(targets):
            corrections = int(abs(time - target_time) > tolerance) + int(label != target_label)
            costs.append(min(previous_costs[index] + corrections, previous_costs[index + 1] + 1, costs[index] + 1))
    return costs[-1]


def simulate_rounds(data: LabelledVideos, temp_directory: Path) -> Iterator[tuple[Path, list[Action]]]:
    """Yield each video with the proposal of a model trained on the earlier videos. The first has no proposal."""
    labelled_videos: dict[Path, list[Segment]] = {}
    for video, targets in data.videos.items():
        proposal = []
        if labelled_videos:
            present_labels = {segment.label for segments in labelled_videos.values() for segment in segments}
            examples = LabelledVideos(
                [label for label in data.labels if label in present_labels], dict(labelled_videos)
            )
            model = brdemo.Recognizer(brdemo.train_actions(examples, tempfile.mkdtemp(dir=temp_directory)).folder)
            (proposal,) = propose_actions(model, [video], data.labels)
        yield video, proposal
        labelled_videos[video] = targets


def main(data: Path, dataset_names: Sequence[str], temp_directory: Path) -> None:
    print("| Video | From nothing | " + " | ".join(f"Correcting, to {seconds:g} s" for seconds in TOLERANCES) + " |")
    for name in dataset_names:
        labelled = load_action_dataset(data / name, "train")
        for video, proposal in simulate_rounds(labelled, temp_directory):
            duration = probe_video(video).duration
            targets, proposed = get_boundaries(labelled.videos[video], duration), get_boundaries(proposal, duration)
            counts = [len(targets), *(count_edits(proposed, targets, seconds) for seconds in TOLERANCES)]
            print(f"| {video.name} | " + " | ".join(map(str, counts)) + " |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(Path(sys.argv[1]), sys.argv[2:] or DATASETS, Path(directory))
