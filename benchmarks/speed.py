"""Compares brdemo with the stock pipeline: whole processes, run in sequence, each with a cold embedding cache.

python -m benchmarks.speed DATA [CASE...] [--model M] [--clips N] [--seconds N] [--rounds N]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from safetensors.torch import load_file

import brdemo
from benchmarks.synthetic_videos import generate_research_shots, take_shots, write_benchmark_video
from benchmarks.timing import run_measured
from brdemo import settings
from brdemo.datasets.action_dataset import load_action_dataset
from brdemo.datasets.captions import load_caption_dataset
from brdemo.evaluation.segmentation_metrics import compute_segmentation_metrics
from brdemo.features.video_features import VideoFeatures
from brdemo.segments import Segment

CASES = ("chains", "1080p-key2", "1080p-key10", "msrvtt-val", "room-val", "room-val-flow")


@dataclass(frozen=True)
class Case:
    videos: dict[Path, list[Segment]]
    commands: tuple[str, ...]
    train_directory: Path | None = None
    train_model: str = "accurate"

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(segment.label for targets in self.videos.values() for segment in targets))


def make_case(name: str, data: Path, clips: int, seconds: int) -> Case:
    if name.startswith("room-val"):
        videos = dict(list(load_action_dataset(data / "room-val", "test").videos.items())[:clips])
        return Case(videos, ("recognize",), data / "room-train", "fast" if name.endswith("flow") else "accurate")
    if name == "chains":
        return Case(dict(list(load_action_dataset(data / name, "test").videos.items())[:clips]), ("recognize",))
    if name == "msrvtt-val":
        captioned = load_caption_dataset(data / name, "test")[:clips]
        return Case({clip.path: [Segment(clip.captions[0], 0, 0)] for clip in captioned if clip.path}, ("index",))
    shots, targets = take_shots(generate_research_shots(data), seconds)
    return Case(
        {write_benchmark_video(f"1080p-{seconds}s", shots, int(name.rpartition("key")[2])): targets},
        ("recognize", "index"),
    )


def get_supervised_model(train_directory: Path, model: str) -> Path:
    """Return the directory of a cached `model` for `train_directory`. If there is none, time its training."""
    directory = settings.get_cache_directory("benchmark-models") / f"{train_directory.name}-{model}"
    if not directory.exists():
        command = [sys.executable, "-m", "brdemo", "train", "actions", train_directory, "--model", model]
        with tempfile.TemporaryDirectory() as cache_directory:
            environment = os.environ | {"BRDEMO_VECTOR_CACHE": cache_directory}
            seconds, _ = run_measured([*command, "--out", directory], env=environment, stdout=subprocess.DEVNULL)
        print(f"Training {model} on {train_directory.name} from the files took {seconds:.1f} s.")
    return directory


def run_pipeline(pipeline: str, case: Case, model: str, home: Path) -> tuple[float, float]:
    """Run one pipeline as a process, and return its seconds and peak memory in GB."""
    (home / "labels.txt").write_text("\n".join(case.labels), encoding="utf-8")
    options: dict[str, list[object]] = {
        "stock": [model],
        "recognize": [
            "--model",
            get_supervised_model(case.train_directory, case.train_model) if case.train_directory else model,
            "--json",
        ],
        "index": ["--model", model, "--gallery", home / "gallery"],
    }
    if not case.train_directory:
        options["recognize"] += ["--labels", home / "labels.txt"]
    command = [sys.executable, "-m", "benchmarks.pipeline_runner", home, pipeline, *options[pipeline], *case.videos]
    with (home / "output").open("w") as output:
        environment = os.environ | {"BRDEMO_VECTOR_CACHE": str(home / "cache")}
        return run_measured(command, env=environment, stdout=output, stderr=subprocess.DEVNULL)


def format_accuracy(pipeline: str, case: Case, model: str, home: Path) -> str:
    """Return a pipeline's scores as text. brdemo's head is applied, untimed, to the stock pipeline's embeddings."""
    if "recognize" not in case.commands:
        if pipeline == "stock":
            return ""
        gallery = brdemo.Gallery(home / "gallery")
        is_top_hit = [
            gallery.search(s.label, 1, keep_all=True).results[0].path == v.resolve() for v, (s,) in case.videos.items()
        ]
        return f"R@1 {100 * sum(is_top_hit) / len(is_top_hit):.1f} among {len(is_top_hit)}"
    if pipeline == "index" or (pipeline == "stock" and case.train_directory):
        return ""
    if pipeline == "stock":
        recognizer, embeddings = brdemo.Recognizer(model), load_file(home / "embeddings")
        stock_embeddings = (embeddings[str(video)] for video in case.videos)
        features = map(VideoFeatures.from_embeddings, stock_embeddings)
        results = [recognizer.predict("", video, case.labels).to_dict() for video in features]
    else:
        results = [json.loads(line) for line in (home / "output").read_text().splitlines()]
    predicted = [[Segment(a["label"], a["start"], a["end"]) for a in result["actions"]] for result in results]
    scores = compute_segmentation_metrics(list(zip(predicted, case.videos.values(), strict=True)))
    return f"edit {scores['edit']:.1f}, F1@50 {scores['f1@50']:.1f}"


def compare_pipelines(name: str, case: Case, model: str) -> None:
    seconds = {}
    for pipeline in ("stock", *case.commands):
        with tempfile.TemporaryDirectory() as temp_directory:
            seconds[pipeline], memory = run_pipeline(pipeline, case, model, home := Path(temp_directory))
            stages = json.loads((home / "stages.json").read_text())
            ratio = seconds["stock"] / seconds[pipeline]
            print(
                f"{name:12} {pipeline:10} {ratio:5.1f}x {seconds[pipeline]:6.1f} s "
                f"{memory:4.1f} GB  {format_accuracy(pipeline, case, model, home)}\n{'':24}"
                + ", ".join(f"{stage} {elapsed:.1f}" for stage, elapsed in stages.items()),
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("cases", nargs="*", default=CASES, help=", ".join(CASES))
    parser.add_argument("--model", default="accurate")
    parser.add_argument("--clips", type=int, default=500, help="Use only the first videos of a set.")
    parser.add_argument("--seconds", type=int, default=600, help="The length of the 1080p videos.")
    parser.add_argument("--rounds", type=int, default=1)
    arguments = parser.parse_args()
    brdemo.Recognizer(arguments.model).backbone.warm_up()  # Keeps the download out of the timing.
    for case_name in list(arguments.cases) * arguments.rounds:
        compare_pipelines(
            case_name, make_case(case_name, arguments.data, arguments.clips, arguments.seconds), arguments.model
        )
