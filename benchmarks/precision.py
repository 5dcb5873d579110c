"""Accuracy on every dataset, to compare the default settings with fp32 and dense sampling.

python -m benchmarks.precision DATA [MODEL]
BRDEMO_PRECISION=fp32 BRDEMO_THOROUGH=1 python -m benchmarks.precision DATA [MODEL]
"""

import math
import sys
import tempfile
from pathlib import Path

import brdemo
from benchmarks.synthetic_videos import generate_research_shots, load_shots, take_shots, write_benchmark_video
from brdemo.evaluation.segmentation_metrics import compute_action_metrics
from brdemo.segments import Segment


def print_scores(name: str, scores: dict[str, float]) -> None:
    print(f"{name:24}", *(f"{key} {scores[key]:5.1f}" for key in ("edit", "f1@50", "r@1") if key in scores), flush=True)


def score_long_video(model: str, video: Path, targets: list[Segment]) -> dict[str, float]:
    return compute_action_metrics(
        [(brdemo.Recognizer(model).recognize(video, [s.label for s in targets]).actions, targets)]
    )


def main(data_directory: str, model: str = "accurate") -> None:
    data = Path(data_directory)
    for name in ("chains", "home"):
        print_scores(name, brdemo.evaluate_actions(data / name, model)["full model"])
    with tempfile.TemporaryDirectory() as model_directory:
        brdemo.train_actions(data / "handwash-train", model_directory, model)
        print_scores(
            "handwash, supervised", brdemo.evaluate_actions(data / "handwash-val", model_directory)["full model"]
        )
    for name, size in (("chains", (320, 240)), ("home", (480, 360))):
        shots, targets = take_shots(load_shots(data / name), math.inf)
        print_scores(
            f"{name}, joined", score_long_video(model, write_benchmark_video(f"joined-{name}", shots, 2, size), targets)
        )
    shots, targets = take_shots(generate_research_shots(data), 600)
    print_scores("1080p, 10 minutes", score_long_video(model, write_benchmark_video("1080p-600s", shots, 2), targets))
    print_scores("msrvtt-val", brdemo.evaluate_retrieval(data / "msrvtt-val", model)["full model"])


if __name__ == "__main__":
    main(*sys.argv[1:])
