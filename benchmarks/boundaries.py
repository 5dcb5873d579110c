"""Measures how precisely a flow model places boundaries, and whether it finds actions of half a second.

python -m benchmarks.boundaries

It trains once on drawn videos, and tests on others at several frame rates and aspect ratios and with a shaking camera.
"""

import tempfile
from pathlib import Path

import numpy as np

import brdemo
from benchmarks.motion_videos import BRIEF_LABEL, Camera, write_motion_dataset
from brdemo.evaluation.segmentation_metrics import actions_to_segments, count_true_positives
from brdemo.segments import LabelledVideos

TOLERANCE_SECONDS = 0.2
CAMERAS = {
    "as in training": Camera(),
    "5 frames a second": Camera(rate=5),
    "60 frames a second": Camera(rate=60),
    "16:9": Camera(aspect=16 / 9),
    "shaking camera": Camera(shake=0.05),
}


def measure_boundaries(recognizer: brdemo.Recognizer, dataset: LabelledVideos) -> dict[str, float]:
    """Return the fractions of true starts within the tolerance and of brief actions found, and the count's error."""
    start_errors, count_errors, found_count, brief_count = [], [], 0, 0
    for path, targets in dataset.videos.items():
        predictions = actions_to_segments(recognizer.recognize(path).actions)
        for target in targets[1:]:
            errors = [abs(segment.start - target.start) for segment in predictions if segment.label == target.label]
            start_errors.append(min(errors, default=np.inf))
        brief_targets = [target for target in targets if target.label == BRIEF_LABEL]
        found_count += count_true_positives(predictions, brief_targets, min_iou=0.3)
        brief_count += len(brief_targets)
        count_errors.append(abs(len(predictions) - len(targets)))
    return {
        "starts_within_tolerance": float(np.mean(np.round(start_errors, 2) <= TOLERANCE_SECONDS)),
        "median_error_seconds": float(np.median(start_errors)),
        "brief_actions_found": found_count / brief_count,
        "count_error": float(np.mean(count_errors)),
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as temp_directory:
        directory = Path(temp_directory)
        dataset = write_motion_dataset(directory / "train", range(4), action_count=20)
        recognizer = brdemo.Recognizer(brdemo.train_actions(dataset, directory / "model", "fast").folder)
        for index, (name, camera) in enumerate(CAMERAS.items()):
            scores = measure_boundaries(
                recognizer, write_motion_dataset(directory / str(index), [10, 11, 12], 20, camera)
            )
            print(f"{name:20}", *(f"{key} {value:.2f}" for key, value in scores.items()), flush=True)


if __name__ == "__main__":
    main()
