"""Speed of a study's report and annotated video.

python -m benchmarks.study [report] [scaling] [render]

`report` runs `brdemo recognize --report` on 200 cached videos. `scaling` writes reports on 200 and 2,000 synthetic
results. `render` compares the annotated video with FFmpeg's transcode at the same encoder settings, and needs `ffmpeg`
on the PATH. CPU seconds include the worker processes, and depend less on the machine's load than wall seconds do.
"""

import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import av
import psutil

from benchmarks.timing import run_command
from brdemo.actions.results import Action, Recognition
from brdemo.study.annotated_video import ANNOTATED_QUALITY, write_annotated_video
from brdemo.study.report import write_report

LABELS = ["grooming", "rearing", "walking", "resting", "eating"]
CACHED_VIDEO_COUNT, RENDER_SECONDS = 200, 10
REGIONS = ["a=0,0,0.5,0.5", "b=0.5,0,0.5,0.5", "c=0,0.5,0.5,0.5", "d=0.5,0.5,0.5,0.5"]


def get_cpu_seconds() -> float:
    """Return the CPU time of this process and of its finished and running children."""
    process = psutil.Process()
    return sum(sum(member.cpu_times()[:4]) for member in (process, *process.children(recursive=True)))


def measure_seconds(name: str, job: Callable[[], object]) -> tuple[float, float]:
    """Run `job`, then print and return its wall and CPU seconds."""
    start_time, start_cpu_seconds = time.perf_counter(), get_cpu_seconds()
    job()
    wall_seconds, cpu_seconds = time.perf_counter() - start_time, get_cpu_seconds() - start_cpu_seconds
    print(f"{name:44} {wall_seconds:6.1f} s wall {cpu_seconds:6.1f} s CPU", flush=True)
    return wall_seconds, cpu_seconds


def make_result(index: int, duration: float, mean_bout_seconds: float, region: str | None = None) -> Recognition:
    rng, actions, start = random.Random(index), [], 0.0
    while start < duration:
        end = min(start + rng.uniform(0.2, 1.8) * mean_bout_seconds, duration)
        actions.append(Action(rng.choice(LABELS), start, end, rng.uniform(0.6, 0.99)))
        start = end + rng.choice([0, mean_bout_seconds / 2])
    return Recognition(f"{index}.mp4", duration, actions, region=region)


def run_ffmpeg(*arguments: object) -> None:
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-y", *map(str, arguments)], check=True)


def write_rotated_copy(source: Path, output_path: Path) -> None:
    """Remux `source` with a display rotation, as a phone records. FFmpeg's option for that depends on its version."""
    with av.open(source) as reader, av.open(output_path, "w") as writer:
        streams = [writer.add_stream_from_template(stream) for stream in reader.streams]
        writer.streams.video[0].set_display_rotation(90)
        for packet in reader.demux():
            if packet.size:
                packet.stream = streams[packet.stream_index]
                writer.mux(packet)


def benchmark_report(directory: Path) -> None:
    """The videos are copies of one, so that filling the cache takes one encoding. The head still runs on each."""
    from tests import demo_videos

    os.environ["BRDEMO_VECTOR_CACHE"] = str(directory / "cache")
    source, labels = demo_videos.get_action_examples()[0]
    (videos := directory / "videos").mkdir()
    (labels_path := directory / "labels.txt").write_text(labels, encoding="utf-8")
    run_command("recognize", source, "--labels", labels_path)
    for index in range(CACHED_VIDEO_COUNT):
        shutil.copy(source, videos / f"{index}.mp4")
    command = partial(run_command, "recognize", videos, "--labels", labels_path)
    measure_seconds(f"recognize, {CACHED_VIDEO_COUNT} cached videos", command)
    measure_seconds("the same with --report", partial(command, "--report", directory / "report"))


def benchmark_scaling(directory: Path) -> None:
    for count in (200, 2000):
        results = [make_result(index, 600, 12) for index in range(count)]
        groups = {result.video: f"group {index % 3}" for index, result in enumerate(results)}
        measure_seconds(f"write_report, {count:,} results", partial(write_report, results, directory, groups=groups))
        print(f"  report.html: {(directory / 'report.html').stat().st_size / 1e6:.1f} MB")


def benchmark_render(directory: Path) -> None:
    upright, rotated = directory / "upright.mp4", directory / "rotated.mp4"
    inputs = ("-f", "lavfi", "-i", "testsrc2=1920x1080:30", "-f", "lavfi", "-i", "sine")
    run_ffmpeg(*inputs, "-t", RENDER_SECONDS, "-preset", "veryfast", upright)
    write_rotated_copy(upright, rotated)
    options, result = ANNOTATED_QUALITY.encoder_options, make_result(0, RENDER_SECONDS, 3, "a")
    for source in (upright, rotated):
        arguments = "-i", source, "-preset", options.preset, "-crf", options.crf, directory / "plain.mp4"
        plain = measure_seconds(f"ffmpeg, {source.stem} 1080p", partial(run_ffmpeg, *arguments))
        render = partial(write_annotated_video, result, source, directory, regions=REGIONS)
        annotated = measure_seconds("annotated, with four regions", render)
        print(f"  relative speed: {plain[0] / annotated[0]:.2f} wall, {plain[1] / annotated[1]:.2f} CPU")


BENCHMARKS = {"report": benchmark_report, "scaling": benchmark_scaling, "render": benchmark_render}

if __name__ == "__main__":
    for benchmark_name in sys.argv[1:] or BENCHMARKS:
        with tempfile.TemporaryDirectory() as temp_directory:
            BENCHMARKS[benchmark_name](Path(temp_directory))
