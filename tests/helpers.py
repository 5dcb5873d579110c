"""Synthetic test videos, and the location of the research data."""

import csv
import json
import os
from pathlib import Path

import numpy as np
import pytest

from brdemo.cli.main import main
from brdemo.video.writer import write_video

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("BRDEMO_TEST_DATA", ROOT.parent / "shared" / "data"))
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the research videos are absent; see docs/development.md")

RATE = 6
COLOURS = {"red": (210, 30, 30), "green": (30, 210, 30), "blue": (30, 30, 210), "yellow": (210, 210, 30)}


def write_images(path, images, rate=RATE):
    path.parent.mkdir(parents=True, exist_ok=True)
    write_video(path, ((index / rate, image) for index, image in enumerate(images)), rate)
    return path


def write_colour_video(path, script, seed=0):
    """Write a video of noisy colours from (colour, seconds) pairs. The colour None is uniform black."""
    rng = np.random.default_rng(seed)

    def render_frame(colour):
        if colour is None:
            return np.zeros((48, 64, 3), np.uint8)
        return (rng.integers(-25, 25, (6, 8, 3)).repeat(8, 0).repeat(8, 1) + COLOURS[colour]).astype(np.uint8)

    return write_images(
        path, [render_frame(colour) for colour, seconds in script for _ in range(round(seconds * RATE))]
    )


def write_csv(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])


def write_labelled_dataset(directory, scripts):
    rows = []
    for index, script in enumerate(scripts):
        write_colour_video(directory / f"v{index}.mp4", script, index)
        ends = np.cumsum([seconds for _, seconds in script]).tolist()
        rows += [(f"v{index}.mp4", end - seconds, end, c) for (c, seconds), end in zip(script, ends, strict=True) if c]
    write_csv(directory / "segments.csv", ["video", "start", "end", "label"], rows)
    return directory


def run_cli(capsys, *arguments):
    """Run the command line in this process, and return its exit status, standard output and standard error."""
    capsys.readouterr()
    with pytest.raises(SystemExit) as exit_info:
        main([str(argument) for argument in arguments])
    return exit_info.value.code, *capsys.readouterr()


def parse_json_lines(text):
    return [json.loads(line) for line in text.splitlines()]
