"""Gesture segmentation on JIGSAWS under the published protocol, which leaves one subject out at a time.

python -m benchmarks.jigsaws [DIRECTORY] [--model accurate|fast]... [--subjects LETTERS]

DIRECTORY holds one task's videos with a segments.csv. A name such as B001.mp4 begins with its subject's letter. Each
fold trains with the defaults, with the subjects as groups. Scores are means over the folds.
"""

import argparse
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from brdemo.actions.inference import predict_actions
from brdemo.datasets.action_dataset import load_action_dataset
from brdemo.evaluation.actions import BASELINE_PENALTIES, ViterbiBaseline
from brdemo.evaluation.segmentation_metrics import compute_action_metrics
from brdemo.features.subsampling import simulate_subsampling
from brdemo.segments import LabelledVideos
from brdemo.training.actions.supervised import extract_supervised_features, train_supervised_head
from brdemo.training.actions.train import get_supervised_encoder
from brdemo.utils.progress import no_progress

COLUMNS = {"frame_accuracy": "Accuracy", "edit": "Edit", "f1@10": "F1@10", "f1@50": "F1@50", "count_error": "Count MAE"}
# Frame accuracy on Suturing, from video alone, under the same protocol.
PUBLISHED = {
    "ED-TCN (Lea et al., 2017)": "81.2",
    "3D CNN (arXiv 1907.11454)": "over 84",
    "symmetric dilation (arXiv 2007.06373)": "about 90",
}

type Scores = dict[str, float]


def print_row(name: str, cells: Sequence[str]) -> None:
    print(f"{name:44}", *(f"{cell:>9}" for cell in cells), flush=True)


def print_scores(name: str, fold_scores: Sequence[Scores]) -> None:
    print_row(name, [f"{fmean(scores[key] for scores in fold_scores):.1f}" for key in COLUMNS])


def run_folds(dataset: LabelledVideos, model: str, subjects: Sequence[str]) -> dict[str, list[Scores]]:
    """Return the scores of each held-out subject, for the model and for its control without the fusion.

    The control gets the transition penalty that does best on the held-out videos of all folds.
    """
    encoder = get_supervised_encoder(model)
    videos = dict(zip(dataset.videos, extract_supervised_features(encoder, dataset, no_progress), strict=True))
    model_scores, control_scores = [], defaultdict(list)
    for subject in subjects:
        train_videos = [video for video in videos.values() if video.group != subject]
        head = train_supervised_head(encoder, dataset.labels, train_videos, None, no_progress).head
        config, baseline, results = head.config, ViterbiBaseline(head), []
        for path in (path for path, video in videos.items() if video.group == subject):
            features = simulate_subsampling(videos[path].features, config.appearance_interval)
            results.append((predict_actions(head, path.name, features, config.labels).actions, dataset.videos[path]))
            baseline.add_video(features, config.labels, dataset.videos[path])
        model_scores.append(compute_action_metrics(results))
        for penalty in BASELINE_PENALTIES:
            control_scores[penalty].append(baseline.compute_metrics(penalty))
        streams = f"DINOv2 on 1 of {config.appearance_interval}" if config.uses_appearance else "flow alone"
        print_scores(f"  {model}, subject {subject} ({streams})", model_scores[-1:])
    best_control = max(control_scores.values(), key=lambda folds: sum(fold["edit"] + fold["f1@50"] for fold in folds))
    return {model: model_scores, f"{model}, control without the fusion": best_control}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    default_directory = Path(os.environ.get("BRDEMO_TEST_DATA", "../shared/data")) / "suturing"
    parser.add_argument("directory", nargs="?", type=Path, default=default_directory)
    parser.add_argument("--model", action="append", choices=["accurate", "fast"])
    parser.add_argument("--subjects", help="Hold out only these subjects, such as BC.")
    arguments = parser.parse_args()
    dataset = load_action_dataset(arguments.directory, "train")
    groups = dataset.groups or {path: re.sub(r".*?([A-Z])\d{3}.*", r"\1", path.name) for path in dataset.videos}
    subjects = arguments.subjects or sorted(set(groups.values()))
    print_row("", list(COLUMNS.values()))
    results: dict[str, list[Scores]] = {}
    for model in arguments.model or ["fast", "accurate"]:
        results |= run_folds(replace(dataset, groups=groups), model, subjects)
    for name, fold_scores in results.items():
        print_scores(name, fold_scores)
    print("Published on Suturing:")
    for name, accuracy in PUBLISHED.items():
        print_row(name, [accuracy])


if __name__ == "__main__":
    main()
