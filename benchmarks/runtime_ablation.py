"""What each of the runtime's optimisations is worth. One that is worth less than 10% should be deleted.

python -m benchmarks.runtime_ablation DATA [ROUNDS]
"""

import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmarks.timing import run_measured

CLIP_COUNT = 8
SCRIPT = """
import contextlib, brdemo.cli.main as cli
cli.configure_process()
import brdemo.backbones.image_encoder as image_encoder
{patch}
cli.run()
"""
# The command that each variant is timed on, and the statement that disables an optimisation.
VARIANTS = {
    "index": ("index", ""),
    "index, one inference stream": (
        "index",
        "image_encoder.map_over_streams = lambda encode, images: [encode(images)]",
    ),
    "index, default mmap threshold": ("index", "image_encoder.raise_mmap_threshold = lambda: None"),
    "cached search": ("search", ""),
    "cached search, full interpreter teardown": ("search", "cli.skip_interpreter_teardown = contextlib.nullcontext"),
}


def time_command(patch: str, home: Path, *arguments: object) -> float:
    """Return the wall time in seconds of one brdemo command, with `patch` executed first."""
    command = [sys.executable, "-c", SCRIPT.format(patch=patch), *arguments]
    environment = os.environ | {"BRDEMO_HOME": str(home)}
    return run_measured(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)[0]


def main(data: Path, round_count: int, temp_directory: Path) -> None:
    clips = sorted((data / "msrvtt-val").glob("*.mp4"))[:CLIP_COUNT]
    arguments: dict[str, list[object]] = {"index": ["index", *clips], "search": ["search", "a man"]}
    cached_home, seconds = temp_directory / "cached", defaultdict(list)
    for warm_up in arguments.values():
        time_command("", cached_home, *warm_up)
    for _ in range(round_count):
        for name, (command, patch) in VARIANTS.items():
            home = cached_home if command == "search" else Path(tempfile.mkdtemp(dir=temp_directory))
            seconds[name].append(time_command(patch, home, *arguments[command]))
    for name, times in seconds.items():
        print(f"{name:44}{median(times):5.1f} s {median(times) / median(seconds[name.partition(',')[0]]):5.2f}x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 3, Path(directory))
