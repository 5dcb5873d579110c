"""Concurrent users, long videos and large galleries. Run with `-s` to see the times, which are not asserted."""

import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from statistics import median

import numpy as np
import pyarrow as pa
import pytest
import torch
from gradio_client import Client, handle_file
from torch.nn.functional import normalize

import brdemo
from benchmarks.timing import get_resident_gigabytes, run_measured
from brdemo.gallery.storage.file_table import VideoFile
from brdemo.gallery.storage.span_table import IndexedVideo, to_rows
from brdemo.retrieval.span_proposals import Span
from brdemo.retrieval.video_embeddings import VideoEmbeddings
from brdemo.video.writer import write_video
from tests import demo_videos
from tests.helpers import ROOT, write_colour_video, write_images
from tests.ui.server import FAST_MODEL_VARIABLES, run_app, wait_until

pytestmark = pytest.mark.slow

USERS, CALLS = 8, 200
QUERIES = {"a cyclist": "street.mp4", "a cartoon rabbit": "meadow.mp4", "our planet from space": "earth.mp4"}


def write_noise_video(path, seconds, size=(16, 16)):
    rng = np.random.default_rng(seconds)
    return write_images(path, (rng.integers(0, 255, (*size, 3), np.uint8) for _ in range(seconds)), rate=1)


def test_concurrent_users_get_isolated_results_in_constant_memory(tmp_path):
    example, labels = demo_videos.get_action_examples()[0]
    user_videos = [
        write_colour_video(tmp_path / f"user-{user}.mp4", [("red", 1 + user)], seed=user) for user in range(USERS)
    ]

    def make_calls(user, client, count):
        rng, video = random.Random(user + count), handle_file(user_videos[user])
        for _ in range(count):
            match rng.choice(["example", "own", "search", "search", "list"]):
                case "example":
                    user_labels = labels.replace("riding a bike", f"riding a bike ({user})")
                    actions = client.predict(handle_file(example), user_labels, api_name="/recognize")["actions"]
                    assert actions[1]["label"] == f"riding a bike ({user})"
                case "own":
                    result = client.predict(video, api_name="/recognize")
                    assert (result["video"], result["duration"]) == (user_videos[user].name, 1 + user)
                case "search":
                    result = client.predict(query := rng.choice(list(QUERIES)), keep_all=True, api_name="/search")
                    assert result["query"] == query
                    assert result["results"][0]["video"] == (user_videos[user].name if user % 2 else QUERIES[query])
                case "list":
                    videos = client.predict(api_name="/list_videos")["videos"]
                    assert [video["video"] for video in videos] == [user_videos[user].name] * (user % 2)

    with (
        run_app(tmp_path / "home", BRDEMO_PUBLIC="1", **FAST_MODEL_VARIABLES) as url,
        ThreadPoolExecutor(USERS) as pool,
    ):
        clients = [Client(url, verbose=False) for _ in range(USERS)]
        for user in range(1, USERS, 2):
            clients[user].predict([handle_file(user_videos[user])], api_name="/add_videos")
        memory = []
        for _ in range(3):
            list(pool.map(make_calls, range(USERS), clients, [CALLS // USERS] * USERS))
            memory.append(round(get_resident_gigabytes(url.process), 2))
        print(f"gigabytes after each {CALLS} calls:", memory)
        assert memory[-1] < 1.1 * memory[0]

        long = clients[0].submit(handle_file(write_noise_video(tmp_path / "long.mp4", 6000)), api_name="/recognize")
        wait_until(lambda: any(unit.progress for unit in long.status().progress_data or ()))
        start_time = time.perf_counter()
        assert clients[2].predict("a rabbit on grass", api_name="/search")["results"][0]["video"] == "meadow.mp4"
        print(f"a search during a long recognition: {time.perf_counter() - start_time:.2f} s")
        assert clients[2].predict(handle_file(example), "swimming", api_name="/recognize")["video"]
        assert not long.done()
        long.cancel()


@pytest.mark.parametrize("command", ["recognize", "index"])
def test_memory_is_nearly_constant_in_video_length(tmp_path, command):
    peaks = {}
    for minutes in (6, 60):
        # A new image every 30 seconds. The anchors between are still scaled and encoded.
        rng = np.random.default_rng(0)
        images = (
            (second, rng.integers(0, 255, (9, 16, 3), np.uint8).repeat(40, 0).repeat(40, 1))
            for second in range(0, 60 * minutes + 1, 30)
        )
        write_video(video := tmp_path / f"{minutes}.mp4", images, 1)
        environment = os.environ | {"BRDEMO_HOME": str(tmp_path / str(minutes))}
        arguments = [sys.executable, "-m", "brdemo", command, video, "--model", "fast"]
        _, peaks[minutes] = run_measured(arguments, env=environment, cwd=ROOT, stdout=subprocess.DEVNULL)
    print(command, "peak gigabytes by minutes:", peaks)
    assert peaks[60] < peaks[6] + 0.25


def test_app_with_ten_thousand_spans(tmp_path):
    gallery = brdemo.Gallery(tmp_path / "gallery")
    gallery.index(demo_videos.get_demo_gallery_directory())
    store = gallery._connection.open()
    torch.manual_seed(0)
    ids, retriever = [f"{video:032x}" for video in range(1000)], store.retriever
    frames = normalize(retriever.head.frame_mean + 0.02 * torch.randn(160, 768), dim=1)
    video_embeddings = VideoEmbeddings.from_frames(frames, 160)
    spans = [Span.from_video(video_embeddings, start, start + 16) for start in range(0, 160, 16)]
    encoded = retriever.encode_spans(spans)
    for start in range(0, len(ids), 250):
        rows = []
        for video in ids[start : start + 250]:
            latents = normalize(encoded.latents + 0.01 * torch.randn_like(encoded.latents), dim=2)
            rows += to_rows(IndexedVideo(video, video_embeddings, spans, replace(encoded, latents=latents)))
            (tmp_path / video).touch()
        store.spans.table.add(pa.Table.from_pylist(rows, store.spans.table.schema))
    store.files.upsert_files([VideoFile(tmp_path / video, video, 0, 0, video, 160) for video in ids])
    store.tidy()
    start_time = time.perf_counter()
    subprocess.run([sys.executable, "-m", "brdemo", "--help"], check=True, capture_output=True, cwd=ROOT)
    print(f"--help: {time.perf_counter() - start_time:.2f} s")
    start_time = time.perf_counter()
    with run_app(tmp_path) as url:
        print(f"the page is up after {time.perf_counter() - start_time:.1f} s")
        client = Client(url, verbose=False)
        assert client.predict(
            handle_file(demo_videos.get_action_examples()[0][0]), "riding a bike", api_name="/recognize"
        )["count"]
        seconds = []
        for index in range(41):
            start_time = time.perf_counter()
            hits = client.predict(f"a cheetah, number {index}", keep_all=True, api_name="/search")["results"]
            seconds.append(time.perf_counter() - start_time)
            assert (len(hits), hits[0]["video"]) == (10, "safari.mp4")
        memory = get_resident_gigabytes(url.process)
    print(f"a new query through gradio_client: median {1000 * median(seconds):.0f} ms; the app holds {memory:.2f} GB")
    assert memory < 3
