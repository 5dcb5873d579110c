"""Scores a supervised model on held-out data: whole videos, temporal crops, and with the fusion's weights shuffled.

python -m benchmarks.supervised MODEL FOLDER

The crops are cut from the videos' cached features.
"""

import copy
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

import brdemo
from brdemo.actions.inference import predict_actions
from brdemo.datasets.action_dataset import load_action_dataset
from brdemo.datasets.encoded_dataset import NO_ACTION, LabelledFeatures
from brdemo.evaluation.segmentation_metrics import actions_to_segments, compute_action_metrics, is_correct
from brdemo.models.bridge_prompt.base import ActionsHead
from brdemo.training.actions.supervised import extract_supervised_features
from brdemo.utils.progress import no_progress
from brdemo.utils.viterbi import find_runs

PER_FRAME_FIELDS = ("embeddings", "blank", "norms", "motion", "brightness", "flow")


def print_scores(name: str, scores: dict[str, float]) -> None:
    print(f"{name:30}", *(f"{key} {scores[key]:5.1f}" for key in ("edit", "f1@50", "calibration_error")))


def shuffle_fusion_weights(head: ActionsHead, seed: int) -> ActionsHead:
    """Return a copy of `head` in which the elements of each fusion tensor are permuted."""
    head, generator = copy.deepcopy(head), torch.Generator().manual_seed(seed)
    for name, tensor in head.state_dict().items():
        if "fusion" in name:
            tensor.copy_(tensor.flatten()[torch.randperm(tensor.numel(), generator=generator)].view_as(tensor))
    return head


def concatenate_runs(video: LabelledFeatures, runs: Sequence[tuple[int, int, int]]) -> LabelledFeatures:
    """Return the concatenation of the frames of `runs`, which are (label, start, end) triples."""
    rows, features = np.concatenate([np.arange(start, end) for _, start, end in runs]), video.features
    fields = {name: getattr(features, name)[rows] for name in PER_FRAME_FIELDS}
    return LabelledFeatures(
        replace(features, duration=len(rows) * features.step_seconds, cuts={}, **fields), video.labels[rows]
    )


def generate_crops(video: LabelledFeatures) -> Iterator[LabelledFeatures]:
    """Yield every crop of one to four consecutive actions."""
    runs = [run for run in find_runs(video.labels) if run[0] != NO_ACTION]
    for count in range(1, 5):
        for first, last in zip(runs, runs[count - 1 :], strict=False):
            yield concatenate_runs(video, [(NO_ACTION, first[1], last[2])])


def main(model: str, directory: str) -> None:
    for method, scores in brdemo.evaluate_actions(directory, model).items():
        print_scores(method, scores)
    data, recognizer = load_action_dataset(Path(directory), "test"), brdemo.Recognizer(model)
    videos, targets = extract_supervised_features(recognizer.backbone, data, no_progress), list(data.videos.values())

    def predict_videos(head: ActionsHead, crops: Sequence[LabelledFeatures]) -> list[list[brdemo.Action]]:
        return [predict_actions(head, "", crop.features, data.labels).actions for crop in crops]

    for seed in range(3):
        predictions = predict_videos(shuffle_fusion_weights(recognizer.head, seed), videos)
        print_scores(
            f"fusion shuffled, seed {seed}", compute_action_metrics(list(zip(predictions, targets, strict=True)))
        )
    crops = [crop for video in videos for crop in generate_crops(video)]
    crop_targets = [crop.to_segments(data.labels) for crop in crops]
    print_scores(
        f"{len(crops)} temporal crops",
        compute_action_metrics(list(zip(predict_videos(recognizer.head, crops), crop_targets, strict=True))),
    )
    is_confident_correct = [
        is_correct(segment, target_segments)
        for actions, target_segments in zip(predict_videos(recognizer.head, videos), targets, strict=True)
        for segment in actions_to_segments([action for action in actions if action.confidence >= 0.9])
    ]
    print(f"at confidence >= 0.9, {is_confident_correct.count(False)} of {len(is_confident_correct)} are wrong")


if __name__ == "__main__":
    main(*sys.argv[1:])
