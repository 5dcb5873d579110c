"""Times secondary features at one input size and ten times that. A ratio far above 10 is superlinear growth.

python -m benchmarks.features DATA
"""

import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from typing import Any

import brdemo
from benchmarks.synthetic_videos import generate_research_shots, take_shots, write_benchmark_video
from brdemo.actions.export import write_exports
from brdemo.datasets.action_dataset import load_action_dataset
from brdemo.segments import LabelledVideos
from brdemo.ui.actions.views import assign_label_colors, render_action_list
from brdemo.video.preview import extract_thumbnails, write_preview


def print_scaling(name: str, base_size: int, prepare: Callable[[int], Any], run: Callable[[Any], object]) -> None:
    seconds = []
    for size in (base_size, base_size, 10 * base_size):  # The first run is a warm-up.
        prepared, start_time = prepare(size), time.perf_counter()
        run(prepared)
        seconds.append(time.perf_counter() - start_time)
    _, base_seconds, tenfold_seconds = seconds
    print(
        f"{name:44} {base_size:4}: {base_seconds:6.3f} s  "
        f"{10 * base_size:5}: {tenfold_seconds:6.3f} s  {tenfold_seconds / base_seconds:4.1f}x",
        flush=True,
    )


def main(data: Path, temp_directory: Path) -> None:
    video = write_benchmark_video("1080p-600s", take_shots(generate_research_shots(data), 600)[0], 2)
    recognizer = brdemo.Recognizer()
    result = recognizer.recognize(video)

    def make_result(count: int) -> brdemo.Recognition:
        spans = [(index * 600 / count, (index + 1) * 600 / count) for index in range(count)]
        return replace(result, actions=[replace(result.actions[0], start=start, end=end) for start, end in spans])

    def make_time_ranges(count: int) -> list[tuple[float, float]]:
        return [(11.3 * index, 11.3 * index + 6) for index in range(count)]

    def make_uncached_labels(count: int) -> list[str]:
        return [f"doing job {time.time()} {index}" for index in range(count)]

    def make_gallery(count: int) -> brdemo.Gallery:
        gallery = brdemo.Gallery(tempfile.mkdtemp(dir=temp_directory))
        gallery.index(*sorted((data / "msrvtt-val").glob("*.mp4"))[:count])
        return gallery

    def make_dataset(count: int) -> LabelledVideos:
        washes, directory = (
            load_action_dataset(data / "handwash-train", "train"),
            Path(tempfile.mkdtemp(dir=temp_directory)),
        )
        selected = zip(range(count), cycle(washes.videos.items()))
        return LabelledVideos(
            washes.labels, {Path(shutil.copy(v, directory / f"{i}.mp4")): s for i, (v, s) in selected}
        )

    def train_model(videos: LabelledVideos) -> None:
        brdemo.train_actions(videos, tempfile.mkdtemp(dir=temp_directory))

    print_scaling(
        "10 minutes again, with new labels",
        10,
        make_uncached_labels,
        lambda labels: recognizer.recognize(video, labels),
    )
    print_scaling(
        "1080p preview, by seconds", 6, float, lambda end: write_preview(video, temp_directory / "preview.mp4", 0, end)
    )
    print_scaling(
        "1080p thumbnails, by actions",
        10,
        make_result,
        lambda recognition: render_action_list(recognition, video, assign_label_colors([recognition])),
    )
    print_scaling(
        "1080p thumbnails, by hits",
        5,
        make_time_ranges,
        lambda spans: [extract_thumbnails(video, [span]) for span in spans],
    )
    print_scaling(
        "exports, by actions", 100, make_result, lambda recognition: write_exports(recognition, temp_directory)
    )
    print_scaling(
        "an ordered query, by videos in the gallery", 50, make_gallery, lambda g: g.search("a man cooks, then eats")
    )
    print_scaling("training on cached features, by videos", 3, make_dataset, train_model)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(Path(sys.argv[1]), Path(directory))
