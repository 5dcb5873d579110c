"""Fit a pretrained actions head's motion prior on `home-train`, and write it to its config.json.

python -m recipes.motion_prior MODEL DATA

It also prints cross-validated scores on `home-train` and `home` together: each fifth of the videos is scored with the
settings that the other fifths chose.
"""

import json
import sys
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np
import torch

from benchmarks.zero_shot import Case, load_cases
from brdemo import Recognizer
from brdemo.actions.inference import predict_actions
from brdemo.checkpoints.serialization import CONFIG_FILE, resolve_model, serialize_config
from brdemo.evaluation.segmentation_metrics import actions_to_segments, compute_segmentation_metrics
from brdemo.models.bridge_prompt.zero_shot.head import ZeroShotHead
from brdemo.models.bridge_prompt.zero_shot.motion_prior import MotionPriorConfig
from brdemo.segments import Segment

GRID = {"motion_threshold": (0.07, 0.1, 0.14), "steepness": (0.7, 1.0, 2.0), "weight": (1.0, 1.5, 2.0)}
FOLD_COUNT = 5

type Result = tuple[list[Segment], list[Segment]]
"""One video's predictions and targets."""


@torch.no_grad()
def predict_cases(head: ZeroShotHead, motion: MotionPriorConfig, cases: Sequence[Case]) -> list[Result]:
    """Return the result of each case, after setting the motion prior of `head` to `motion`."""
    head.config = head.config.model_copy(update={"motion": motion})
    return [
        (actions_to_segments(predict_actions(head, "", case.video, case.labels).actions), case.targets)
        for case in cases
    ]


def score_results(results: Sequence[Result]) -> tuple[float, float]:
    """Return the edit score and F1@50."""
    metrics = compute_segmentation_metrics(results)
    return metrics["edit"], metrics["f1@50"]


def select_candidate(results: Sequence[Sequence[Result]], video_indices: Sequence[int]) -> int:
    """Return the index of the candidate whose `results` score best on `video_indices`."""
    return int(np.argmax([sum(score_results([row[index] for index in video_indices])) for row in results]))


def main(model: str, data_directory: str) -> None:
    recognizer = Recognizer(model)
    head = recognizer.head
    assert isinstance(head, ZeroShotHead)
    train_cases, test_cases = (load_cases(recognizer, Path(data_directory, name)) for name in ("home-train", "home"))
    cases, default = [*train_cases, *test_cases], head.config.motion
    print("Without the prior:", score_results(predict_cases(head, default.model_copy(update={"weight": 0}), cases)))
    candidates = [default.model_copy(update=dict(zip(GRID, values, strict=True))) for values in product(*GRID.values())]
    results = [predict_cases(head, candidate, cases) for candidate in candidates]
    held_out = []
    for fold in range(FOLD_COUNT):
        best = select_candidate(results, [index for index in range(len(cases)) if index % FOLD_COUNT != fold])
        held_out += results[best][fold::FOLD_COUNT]
    print(f"Cross-validated on {len(cases)} videos:", score_results(held_out))
    best = select_candidate(results, range(len(train_cases)))
    print(candidates[best], "on home:", score_results(results[best][len(train_cases) :]))
    path = resolve_model(model, "actions")[0] / CONFIG_FILE
    path.write_bytes(serialize_config(json.loads(path.read_bytes()) | {"motion": candidates[best].model_dump()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
