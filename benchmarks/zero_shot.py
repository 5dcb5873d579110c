"""Scores a pretrained zero-shot head on every dataset, with its calibration and an ablation of each component.

python -m benchmarks.zero_shot MODEL DATA
"""

import copy
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import brdemo
from benchmarks.brief_actions import generate_brief_action_videos
from benchmarks.supervised import shuffle_fusion_weights
from brdemo.actions.inference import predict_actions
from brdemo.datasets.action_dataset import load_action_dataset
from brdemo.evaluation.actions import ViterbiBaseline
from brdemo.evaluation.segmentation_metrics import (
    actions_to_segments,
    compute_action_metrics,
    expected_calibration_error,
    is_correct,
)
from brdemo.features.local_backend import extract_video_features
from brdemo.features.video_features import VideoFeatures
from brdemo.models.bridge_prompt.base import ActionsHead
from brdemo.segments import Segment

DATASETS = ("chains", "home", "home-train", "room-val", "handwash-val")
UNLISTED, BRIEF = "chains, 2/3 unlisted", "brief actions"
BUILT_IN = "chains, no labels"
# The built-in label for each of `chains` that has another wording. This list is model-written.
BUILT_IN_NAMES = {
    "applying eye makeup": "putting on eye makeup",
    "applying lipstick": "putting on lipstick",
    "shooting a bow and arrow": "shooting arrows with a bow",
    "crawling as a baby": "crawling",
    "performing on a balance beam": "doing gymnastics on a balance beam",
    "pitching a baseball": "playing baseball",
    "shooting a basketball": "playing basketball",
    "dunking a basketball": "playing basketball",
    "blow-drying hair": "drying hair",
    "punching a heavy bag": "hitting a punching bag",
    "punching a speed bag": "hitting a punching bag",
    "swimming breaststroke": "swimming",
}
HIGH_CONFIDENCE, MEDIUM_CONFIDENCE = 0.9, 0.8
# Each disables one heuristic: the config section, and the values to override in it.
ABLATIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "no motion prior": ("motion", {"weight": 0}),
    "no hard negatives": ("negative_labels", {"num_hard_negatives": 0}),
    "no negative labels": ("negative_labels", {"num_hard_negatives": 0, "margin": 1000}),
}


@dataclass(frozen=True)
class Case:
    video: VideoFeatures
    labels: list[str]
    targets: list[Segment]


def load_cases(recognizer: brdemo.Recognizer, directory: Path) -> list[Case]:
    labelled = load_action_dataset(directory, "test")
    sampling = recognizer.get_sampling_options(labelled.labels)
    return [
        Case(extract_video_features(recognizer.backbone, path, sampling), labelled.labels, truth)
        for path, truth in labelled.videos.items()
    ]


def load_all_cases(recognizer: brdemo.Recognizer, data: Path) -> dict[str, list[Case]]:
    """Return the cases of each dataset, of `chains` with a third of its labels or none, and of brief actions."""
    sets = {name: load_cases(recognizer, data / name) for name in DATASETS}
    labels = sets["chains"][0].labels
    sampling = recognizer.get_sampling_options(labels)
    brief = [
        Case(extract_video_features(recognizer.backbone, path, sampling), labels, t)
        for path, t in generate_brief_action_videos(data)
    ]
    built_in = [use_built_in_labels(case, recognizer.labels) for case in sets["chains"]]
    return sets | {UNLISTED: list(split_labels_into_thirds(sets["chains"])), BRIEF: brief, BUILT_IN: built_in}


def use_built_in_labels(case: Case, labels: Sequence[str]) -> Case:
    truth = [replace(segment, label=BUILT_IN_NAMES.get(segment.label, segment.label)) for segment in case.targets]
    return Case(case.video, list(labels), truth)


def split_labels_into_thirds(cases: Sequence[Case]) -> Iterator[Case]:
    for case in cases:
        for offset in range(3):
            labels = case.labels[offset::3]
            yield Case(case.video, labels, [segment for segment in case.targets if segment.label in labels])


def format_calibration(confidences: Sequence[float], correct: Sequence[bool]) -> str:
    high_confidence_correct = [
        is_hit for confidence, is_hit in zip(confidences, correct, strict=True) if confidence >= HIGH_CONFIDENCE
    ]
    correct_confidences = [confidence for confidence, is_hit in zip(confidences, correct, strict=True) if is_hit]
    medium_count = sum(confidence >= MEDIUM_CONFIDENCE for confidence in correct_confidences)
    return (
        f"{high_confidence_correct.count(False)} of {len(high_confidence_correct)} wrong "
        f"at confidence >= {HIGH_CONFIDENCE}; "
        f"{medium_count} of {len(correct_confidences)} correct reach {MEDIUM_CONFIDENCE}; "
        f"calibration error {expected_calibration_error(confidences, correct):.0f}"
    )


def generate_ablations(head: ActionsHead) -> Iterator[tuple[str, ActionsHead]]:
    yield "full model", head
    yield "fusion shuffled", shuffle_fusion_weights(head, 0)
    for name, (section, settings) in ABLATIONS.items():
        ablated = copy.deepcopy(head)
        ablated.config = head.config.model_copy(
            update={section: getattr(head.config, section).model_copy(update=settings)}
        )
        yield name, ablated


def predict_cases(head: ActionsHead, cases: Sequence[Case]) -> list[tuple[list[brdemo.Action], list[Segment]]]:
    return [(predict_actions(head, "", case.video, case.labels).actions, case.targets) for case in cases]


def print_report(head: ActionsHead, sets: dict[str, list[Case]]) -> None:
    for name, cases in sets.items():
        predictions = predict_cases(head, cases)
        correct = [
            is_correct(segment, truth) for actions, truth in predictions for segment in actions_to_segments(actions)
        ]
        print(
            f"{name}:",
            format_calibration([action.confidence for actions, _ in predictions for action in actions], correct),
        )
        by_method = {
            method: compute_action_metrics(predict_cases(variant, cases))
            for method, variant in generate_ablations(head)
        }
        baseline = ViterbiBaseline(head)
        for case in cases:
            baseline.add_video(case.video, case.labels, case.targets)
        by_method["without the fusion"] = baseline.compute_best_metrics()
        for method, scores in by_method.items():
            print(f"  {method:20} {scores['edit']:.1f} / {scores['f1@50']:.1f}")


def main(model: str, data: str) -> None:
    recognizer = brdemo.Recognizer(model)
    print_report(recognizer.head, load_all_cases(recognizer, Path(data)))


if __name__ == "__main__":
    main(*sys.argv[1:])
