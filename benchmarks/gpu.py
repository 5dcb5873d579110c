"""GPU speed against the stock pipeline, agreement with the CPU, and a training smoke test, with the models loaded.

python -m benchmarks.gpu [--random-weights] [--data DATA] [--seconds N]

With --random-weights it needs no network. Random weights do not trigger the sampler's refinement, so the adaptive
times are then lower bounds, and the dense ones are upper bounds.
"""

import argparse
import json
import os
import shutil
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median

import open_clip
import torch

import brdemo
from benchmarks.stock import StockPipeline
from benchmarks.synthetic_videos import generate_demo_shots, generate_research_shots, take_shots, write_benchmark_video
from brdemo.backbones.image_encoder import ImageEncoder
from brdemo.backbones.open_clip_loader import OPEN_CLIP_CONFIG, OPEN_CLIP_WEIGHTS
from brdemo.checkpoints.serialization import get_pretrained_directory, save_tensors
from brdemo.datasets.examples.packaged_media import load_calibration_images
from brdemo.segments import LabelledVideos, Segment
from tests import demo_videos

ROUNDS = 2
MIXED_SIZES = ((1920, 1080), (1280, 720), (640, 360), (720, 1280))


def write_random_backbone(directory: Path, architecture: str) -> Path:
    directory.mkdir()
    torch.manual_seed(0)
    save_tensors(open_clip.create_model(architecture).state_dict(), directory / OPEN_CLIP_WEIGHTS)
    config = {"model_cfg": open_clip.get_model_config(architecture), "preprocess_cfg": {"resize_mode": "squash"}}
    (directory / OPEN_CLIP_CONFIG).write_text(json.dumps(config))
    return directory


def copy_head_to_backbone(backbone: Path, pretrained_directory: Path) -> str:
    directory = shutil.copytree(pretrained_directory, backbone.with_name(pretrained_directory.name))
    config = json.loads((directory / "config.json").read_text(encoding="utf-8"))
    (directory / "config.json").write_text(
        json.dumps(config | {"backbone": {"repo_id": str(backbone), "revision": "0"}})
    )
    return str(directory)


def encode_all(stock: StockPipeline, videos: list[Path]) -> None:
    for video in videos:
        stock.encode(video)


def measure_median_seconds(run: Callable[[], object]) -> float:
    run()  # To warm up.
    return median(timeit.repeat(run, repeat=ROUNDS, number=1))


def main(temp_directory: Path, random_weights: bool, data: Path | None, seconds: int) -> None:
    os.environ["BRDEMO_VECTOR_CACHE"] = str(temp_directory / "cache")
    actions = "accurate"
    if random_weights:
        actions = copy_head_to_backbone(
            write_random_backbone(temp_directory / "backbone", "ViT-B-16-SigLIP2"),
            get_pretrained_directory("actions", actions),
        )
    recognizer = brdemo.Recognizer(actions)
    backbone, source = recognizer.backbone, "research" if data else "samples"
    print(f"{backbone.device_name}, {backbone.precision}")
    images = load_calibration_images(backbone.transform)
    cpu_embeddings = ImageEncoder(backbone.loader, "", torch.device("cpu"), "fp32").encode(images)
    cosines = torch.cosine_similarity(backbone.encode_images(images), cpu_embeddings)
    print(f"lowest cosine to fp32 on the CPU: {cosines.min():.4f}")

    def make_video(length: float, size: tuple[int, int], skip: int = 0) -> Path:
        shots, _ = take_shots(
            islice(generate_research_shots(data) if data else generate_demo_shots(), skip, None), length
        )
        return write_benchmark_video(f"{source}-{size[0]}x{size[1]}-{length:g}s-{skip}", shots, 2, size)

    video, stock = make_video(seconds, MIXED_SIZES[0]), StockPipeline(backbone.loader.directory)
    mixed = [
        make_video(seconds * fraction, size, index)
        for index, size in enumerate(MIXED_SIZES)
        for fraction in (0.25, 0.5, 2)
    ]

    def recognize_videos(videos: list[Path], is_dense: bool) -> None:
        os.environ["BRDEMO_THOROUGH"] = str(int(is_dense))
        backbone.cache.clear()
        for path in videos:
            os.utime(path)  # Invalidates the cached content hash.
        assert all(isinstance(result, brdemo.Recognition) for result in recognizer.recognize_many(videos))

    for name, videos in ((f"{seconds} s of 1080p", [video]), ("mixed resolutions", mixed)):
        stock_seconds = measure_median_seconds(partial(encode_all, stock, videos))
        for sampling, is_dense in (("adaptive sampling", False), ("dense sampling", True)):
            brdemo_seconds = measure_median_seconds(partial(recognize_videos, videos, is_dense))
            speedup = stock_seconds / brdemo_seconds
            print(f"{name}, {sampling}: stock {stock_seconds:.2f} s, brdemo {brdemo_seconds:.2f} s, {speedup:.1f}x")

    steps = [Segment("first", 0, 4), Segment("second", 4, 7)]
    examples = LabelledVideos(["first", "second"], {Path(demo_videos.get_action_examples()[0][0]): steps})
    tuned = str(write_random_backbone(temp_directory / "clip", "ViT-B-32")) if random_weights else "fast"
    brdemo.train_actions(examples, temp_directory / "tuned", tuned, tune_backbone=True, steps=2, batch=2)
    print("two steps of the paper's training ran")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--random-weights", action="store_true")
    parser.add_argument("--data", type=Path, help="The research datasets. Without them, the demo videos are used.")
    parser.add_argument("--seconds", type=int, default=60)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory_name:
        main(Path(directory_name), arguments.random_weights, arguments.data, arguments.seconds)
