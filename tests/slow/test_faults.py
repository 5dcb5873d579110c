"""Killed processes and full disks."""

import os
import random
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

import pytest

import brdemo
from brdemo.checkpoints.serialization import WEIGHTS_FILE
from tests.helpers import COLOURS, ROOT, run_cli, write_colour_video
from tests.ui.server import wait_until

pytestmark = pytest.mark.slow

KILLS = 20
SMALL_DISK = os.environ.get("BRDEMO_TEST_SMALL_DISK")
# Forks a job for each line that it reads, so that no kill is wasted on imports. Commits come after every video.
SERVER = """
import os, sys, open_clip, brdemo.gallery.gallery, brdemo.training.actions.train, brdemo.training.retrieval.train
from brdemo.cli.main import main
from brdemo.gallery import indexer
from brdemo.training import loop
indexer.COMMIT_SECONDS, loop.CHECKPOINT_SECONDS = -1, 0.3
for line in sys.stdin:
    if (job := os.fork()) == 0:
        os.dup2(2, 1)
        main(line.rstrip("\\n").split("\\t"))
    print(job, flush=True)
    print(os.waitpid(job, 0)[1], flush=True)
"""


@pytest.fixture
def run():
    """Yield a function that runs a command, kills it `seconds` after `once()` is true, and returns its success."""
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": ROOT}
    with subprocess.Popen([sys.executable, "-c", SERVER], **options) as server:

        def run(*arguments, seconds=None, once=lambda: True):
            print(*arguments, sep="\t", file=server.stdin, flush=True)
            job = int(server.stdout.readline())
            wait_until(once)
            if seconds is not None and not select.select([server.stdout], [], [], seconds)[0]:
                os.kill(job, signal.SIGKILL)
            return int(server.stdout.readline()) == 0

        yield run


def write_many_videos(directory, count):
    for index, colour in zip(range(count), cycle(COLOURS)):
        write_colour_video(directory / f"{index:03}.mp4", [(colour, 2), ("blue", 2)], seed=2000 + count + index)
    return directory


def read_span_rows(gallery):
    rows = gallery._connection.open().spans.table.to_arrow().select(["video", "first", "is_scene"]).to_pylist()
    return sorted(map(str, rows))


def test_indexing_survives_twenty_kills(run, tmp_path, tiny_retrieval):
    video_directory, rng, indexed = write_many_videos(tmp_path / "videos", 500), random.Random(0), set()
    command = ["index", video_directory, "--gallery", tmp_path / "gallery", "--model", tiny_retrieval]
    counts = []

    def count_data_files():
        return len(list((tmp_path / "gallery").glob("tables/*/data/*")))

    for kill in range(KILLS):
        # Every fourth kill falls anywhere from the start, and the others while videos are being written.
        before = count_data_files() if kill % 4 else -1
        assert not run(
            *command, seconds=rng.uniform(0, 0.2 if kill % 4 else 2), once=lambda b=before: count_data_files() > b
        )
        gallery = brdemo.Gallery(tmp_path / "gallery")
        names = [video.name for video in gallery.videos()]
        assert len(set(names)) == len(names) and indexed <= set(names)
        counts.append(len(indexed := set(names)))
        assert not indexed or {hit.video for hit in gallery.search("red", 1000, keep_all=True).results} == indexed
    print("videos after each kill:", counts)
    assert len(set(counts)) > 5
    assert run(*command)
    clean = brdemo.Gallery(tmp_path / "clean", tiny_retrieval)
    clean.index(video_directory)
    assert (gallery.videos(), read_span_rows(gallery)) == (clean.videos(), read_span_rows(clean))


def test_two_processes_write_one_gallery(tmp_path, tiny_retrieval):
    first, second = write_many_videos(tmp_path / "first", 20), write_many_videos(tmp_path / "second", 60)
    options = ["--gallery", tmp_path / "gallery", "--model", tiny_retrieval]
    jobs = [
        subprocess.Popen([sys.executable, "-m", "brdemo", "index", first, second_directory, *options], cwd=ROOT)
        for second_directory in (first, second)
    ]
    assert [job.wait() for job in jobs] == [0, 0]
    gallery = brdemo.Gallery(tmp_path / "gallery")
    assert len(gallery.videos()) == 80 and len(set(read_span_rows(gallery))) == len(read_span_rows(gallery))


def test_training_survives_twenty_kills(run, tmp_path, colour_actions, tiny_backbone_directory):
    command = [
        "train",
        "actions",
        colour_actions,
        "--model",
        tiny_backbone_directory,
        "--tune-backbone",
        "--batch",
        2,
        "--steps",
        250,
    ]
    start_time = time.monotonic()
    assert run(*command, "--out", tmp_path / "uninterrupted")
    seconds, rng = time.monotonic() - start_time, random.Random(0)
    for _ in range(KILLS):
        assert not run(*command, "--out", tmp_path / "model", seconds=rng.uniform(0.2, 1) + seconds / KILLS / 2)
        assert not (tmp_path / "model").exists()
    assert list(tmp_path.glob(".model-in-progress/*.safetensors"))
    assert run(*command, "--out", tmp_path / "model")
    assert (tmp_path / "model" / WEIGHTS_FILE).read_bytes() == (tmp_path / "uninterrupted" / WEIGHTS_FILE).read_bytes()


@pytest.fixture
def small_disk():
    """A directory on a small file system, which the test may fill."""
    if not SMALL_DISK:
        pytest.skip("BRDEMO_TEST_SMALL_DISK does not name a small file system; see docs/development.md")
    assert shutil.disk_usage(SMALL_DISK).total < 1 << 30
    with tempfile.TemporaryDirectory(dir=SMALL_DISK) as directory:
        yield Path(directory)


@pytest.mark.parametrize("kilobytes_left", [0, 20, 60, 150])
def test_a_full_disk_loses_nothing(
    small_disk,
    tmp_path,
    colour_captions,
    colour_actions,
    tiny_retrieval,
    tiny_actions,
    capsys,
    monkeypatch,
    kilobytes_left,
):
    monkeypatch.setattr("brdemo.gallery.indexer.COMMIT_SECONDS", -1)
    gallery, video_directory = brdemo.Gallery(small_disk / "gallery", tiny_retrieval), write_many_videos(tmp_path, 30)
    gallery.index(colour_captions)
    (small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free - 1024 * kilobytes_left))
    commands = [
        ["index", video_directory, "--gallery", gallery.folder],
        ["train", "actions", colour_actions, "--model", tiny_actions, "--steps", 2, "--out", small_disk / "model"],
    ]
    for command in commands:
        status, _, message = run_cli(capsys, *command)
        assert status == 1 and "space" in message
    assert "red.mp4" in [hit.video for hit in brdemo.Gallery(gallery.folder).search("red", 50, keep_all=True).results]
    assert not (small_disk / "model").exists()
    (small_disk / "filler").unlink()
    assert [run_cli(capsys, *command)[0] for command in commands] == [0, 0]
    assert len(gallery.videos()) == 34 and len(set(read_span_rows(gallery))) == len(read_span_rows(gallery))
